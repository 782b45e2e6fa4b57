"""Markdown for a pull request, with the calls of `display`.

Styled text is our own. Any other goes into a code span, which is the only place where a forge
makes no mention, link or emoji of it.
"""

import re
from collections.abc import Iterable, Sequence

import click

from fleetcrew.cli.display import Styled
from fleetcrew.cli.terminal import plain

_MARKUP = re.compile(r"[\\`*_~<\[\]&]")


def line(*parts: object) -> None:
    """A paragraph. It ends with a blank line, so a call without parts has nothing to add."""
    if parts:
        click.echo("".join(map(_inline, parts)) + "\n")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    _row(heading.removeprefix(">") for heading in headings)
    _row("---:" if heading.startswith(">") else "---" for heading in headings)
    for row in rows:
        _row(_inline(cell).replace("|", r"\|") for cell in row)
    click.echo()


def _row(cells: Iterable[str]) -> None:
    click.echo(f"| {' | '.join(cells)} |")


def _inline(part: object) -> str:
    text = plain(part)
    if isinstance(part, Styled):
        escaped = _MARKUP.sub(r"\\\g<0>", text)
        return f"**{escaped}**" if "bold" in part.style else escaped
    if not text:
        return ""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"

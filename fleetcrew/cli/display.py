"""Results for people and for programs. A cell is plain text, whatever a cluster calls things."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

import click

from fleetcrew.cli.terminal import plain
from fleetcrew.kube import readable

if TYPE_CHECKING:
    from rich.console import Console

_BAR_CELLS = 20
_LEVEL_STYLES = {"calm": "green", "warn": "yellow", "bad": "red"}
# Piped output is never wrapped.
_PIPE_COLUMNS = 10_000


class Styled(str):
    """Text with one of rich's styles."""

    style: str


def styled(text: object, style: str) -> Styled:
    marked = Styled(text)
    marked.style = style
    return marked


def emit(data: Any, output: str, for_people: Callable[[], None] | None = None) -> None:
    if output == "table" and for_people:
        for_people()
    elif output == "yaml":
        from fleetcrew.documents import yaml_text

        click.echo(yaml_text.encode(data), nl=False)
    else:
        click.echo(json.dumps(data, indent=2))


def console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(
        file=stream,
        highlight=False,
        width=None if stream.isatty() else _PIPE_COLUMNS,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
    )


def _text(*parts: object) -> Any:
    from rich.text import Text

    return Text.assemble(*((plain(part), getattr(part, "style", "")) for part in parts))


def line(*parts: object) -> None:
    console(sys.stdout).print(_text(*parts))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, folds: bool = True) -> None:
    """A heading that starts with `>` marks numbers. Without `folds`, every cell stays whole."""
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        justify: Any = "right" if heading.startswith(">") else "left"
        grid.add_column(heading.removeprefix(">"), justify=justify, overflow="fold")
    for row in rows:
        grid.add_row(*map(_text, row))
    screen = console(sys.stdout)
    screen.width = screen.width if folds else _PIPE_COLUMNS
    with screen.capture() as drawn:
        screen.print(grid)
    sys.stdout.writelines(f"{text.rstrip()}\n" for text in drawn.get().splitlines())


def sparse_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """None shows as a dash, and a column of nothing else is left out. Every cell stays whole."""
    kept = [n for n in range(len(headings)) if any(row[n] is not None for row in rows)]
    cells = ([styled("-", "dim") if row[n] is None else row[n] for n in kept] for row in rows)
    table([headings[n] for n in kept], cells, folds=False)


def first_rows(headings: Sequence[str], rows: Sequence[Sequence[object]], most: int) -> None:
    table(headings, rows[:most])
    if len(rows) > most:
        line(styled(f"-o json also has the other {len(rows) - most:,}.", "dim"))


def groups(headings: Sequence[str], names_by_label: Mapping[str, Sequence[str]]) -> None:
    """Each label with its count and its first few names."""
    rows = [
        [label, len(names), readable.first_few(names)]
        for label, names in sorted(names_by_label.items())
    ]
    if rows:
        table(headings, rows)


def bar(
    share: float, style: str = "cyan", *, track: bool = False, cells: int = _BAR_CELLS
) -> Styled:
    full, empty = "█░" if (sys.stdout.encoding or "").lower().startswith("utf") else "#."
    least = 1 if share > 0 else 0
    filled = full * min(max(round(share * cells), least), cells)
    return styled(filled.ljust(cells, empty) if track else filled, style)


def usage_bar(share: float, cells: int = _BAR_CELLS) -> Styled:
    return bar(share, _LEVEL_STYLES[readable.level(share)], track=True, cells=cells)

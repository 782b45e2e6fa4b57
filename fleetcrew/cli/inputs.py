"""The files that flags name. `-` is standard input."""

import re
import sys
import unicodedata
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import click

from fleetcrew.cli import terminal
from fleetcrew.documents import files
from fleetcrew.errors import within
from fleetcrew.kube import object_lists
from fleetcrew.runs import catalog_files, kinds
from fleetcrew.settings import Settings


def title(name: str) -> str:
    return "standard input" if name == "-" else name


def reading(name: str) -> AbstractContextManager[None]:
    """Names the file in the errors about its content."""
    return within(title(name))


def documents(name: str, settings: Settings) -> list[Any]:
    if name != "-":
        return files.read(Path(name), settings.document_limits)
    with reading(name):
        return files.decode(sys.stdin.buffer.read(), settings.document_limits)


def catalog(name: str | None, settings: Settings) -> list[Any] | None:
    if not name:
        return None
    if name != "-":
        return catalog_files.read(Path(name), settings)
    with reading(name):
        return catalog_files.decode(sys.stdin.buffer.read(), settings)


def saved_objects(name: str, settings: Settings) -> list[dict[str, Any]]:
    found = documents(name, settings)
    with reading(name):
        objects = object_lists.of_saved(found)
    _warn_of_misspelt_kinds({item["kind"] for item in objects})
    return objects


def _warn_of_misspelt_kinds(found: set[str]) -> None:
    """A job ignores the types that it does not read, and `node` would be one of them."""
    command = click.get_current_context().command.name
    # Not every kind's, since loading them all would slow each command's start.
    types = kinds.named(command).reads if command in kinds.NAMES else kinds.everything_read()
    read = {api_type.kind.lower(): api_type.kind for api_type in types}
    for kind in sorted(found - set(read.values())):
        if meant := read.get(re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()):
            terminal.complain(f"warning: the kind {kind!r} is ignored; did you mean {meant!r}?")

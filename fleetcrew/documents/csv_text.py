"""Tables as spreadsheets save them: any usual separator, and perhaps a title above the header."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from fleetcrew.errors import invalid

_SEPARATORS = ",;\t|"
_ROWS_SEARCHED = 30


class Row(NamedTuple):
    number: int
    """As a spreadsheet numbers it."""
    cells: list[str]


class Table(NamedTuple):
    separator: str
    titles: list[Row]
    header: Row
    rows: list[Row]


def read(text: str, is_known: Callable[[str], bool]) -> Table:
    """The header is the first of the rows that name the most known columns."""
    starts = [
        (sum(map(is_known, cells)), separator, Row(number, cells))
        for separator in _SEPARATORS
        for number, cells in islice(_rows(text, separator, strict=False), _ROWS_SEARCHED)
    ]
    if not starts:
        raise invalid("is empty")
    _, separator, header = max(starts, key=lambda start: start[0])
    rows = list(_rows(text, separator, strict=True))
    titles = [row for row in rows if row.number < header.number]
    # Files that were joined repeat the header.
    body = [row for row in rows if row.number > header.number and row.cells != header.cells]
    return Table(separator, titles, header, body)


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    """Without blank rows and comments."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, written in enumerate(reader, 1):
            cells = [cell.strip() for cell in written]
            if any(cells) and not cells[0].startswith("# "):
                yield Row(number, cells)
    except csv.Error as error:
        if strict:
            raise invalid(f"row {number + 1}: not CSV ({error}); check its quotes") from None

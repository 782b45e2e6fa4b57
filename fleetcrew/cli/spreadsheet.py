"""CSV that is safe to open: no text from a cluster can become a formula, a row or a cell."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal

from fleetcrew.cli.terminal import plain

# Also after a semicolon, at which a spreadsheet in many locales splits whatever the quotes say.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[-=+@\uff0b\uff0d\uff1d\uff20])")


def write(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(headings)
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | Decimal):
        return f"{Decimal(str(value)):f}"
    return _FORMULA_START.sub(r"\1'", plain(value))

"""Numbers as spreadsheets show them, with either decimal mark and with grouped thousands."""

import re
from collections.abc import Iterable
from decimal import Decimal

from fleetcrew.errors import invalid, quoted

NUMERAL = r"[.,]?[0-9](?:[0-9.,'\u2019\s]{0,40}[0-9])?\.?(?:[eE][+-]?[0-9]{1,2})?"
_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}'\u2019\s][0-9]{{3}})+)"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


def _readings(numeral: str) -> dict[str, Decimal]:
    return {
        mark: Decimal(
            re.sub(r"\D", "", parts["whole"])
            + f".{parts['fraction'] or ''}{parts['exponent'] or ''}"
        )
        for mark, pattern in _BY_DECIMAL_MARK.items()
        if (parts := pattern.fullmatch(numeral))
    }


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The mark that a file's unambiguous numbers agree on."""
    readings = [_readings(found[0]) for cell in set(cells) if (found := re.search(NUMERAL, cell))]
    marks = {mark for each in readings if len(each) == 1 for mark in each}
    return marks.pop() if len(marks) == 1 else "" if not marks and separator != ";" else None


def parse(numeral: str, mark: str | None, *, may_be_thousands: bool = True) -> Decimal:
    """An empty mark is one that nothing contradicts, so that 1.234 is what it usually is."""
    readings = _readings(numeral)
    if not readings:
        raise invalid(f"{quoted(numeral)} is not a number")
    low, high = min(readings.values()), max(readings.values())
    if low == high or (mark == "" and "." in numeral):
        return low
    if mark and (may_be_thousands or readings[mark] == low):
        return readings[mark]
    raise invalid(f"{quoted(numeral)} may be {low} or {high}; write {numeral}0 or {high}")

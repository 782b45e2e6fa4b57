"""Exact Kubernetes quantities, held as whole numbers of 10^-9."""

import enum
import functools
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from fleetcrew.errors import JobError, invalid, quoted

NANOS_PER_UNIT = 10**9
NANOS_PER_MILLI = 10**6
MAX_UNITS = 2**63 - 1

_DECIMAL_POWERS = dict(zip([*"num", "", *"kMGTPE"], range(-9, 19, 3), strict=True))
_BINARY_POWERS = {f"{letter}i": 10 * step for step, letter in enumerate("KMGTPE", 1)}
_TEXT = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>[0-9]*+)(?:\.(?P<fraction>[0-9]*+))?"
    r"(?:[eE](?P<exponent>[+-]?[0-9]++)|(?P<suffix>[KMGTPE]i|[numkMGTPE]?))"
)
# Below the cap, no multiple of 10^-9 / 2^60 has this many digits, so of the rest it only
# matters whether one is not zero.
_SIGNIFICANT_DIGITS = 100
# Ten to this power is above the cap, and its inverse is below 10^-9 even times 2^60.
_SATURATING_POWER = 40
_SPELLINGS_KEPT = 2048
_USUAL_LENGTH = 32


class Format(enum.IntEnum):
    DECIMAL_SI = enum.auto()
    BINARY_SI = enum.auto()
    DECIMAL_EXPONENT = enum.auto()


class Quantity(NamedTuple):
    nanos: int
    format: Format = Format.DECIMAL_SI

    def __str__(self) -> str:
        """The canonical spelling."""
        return _text(self.nanos, self.format)


def remembered(read: Callable[[object], Quantity]) -> Callable[[object], Quantity]:
    """A cluster repeats a few spellings many thousand times."""
    cached = functools.lru_cache(_SPELLINGS_KEPT)(read)

    @functools.wraps(read)
    def read_once(value: object) -> Quantity:
        is_usual = type(value) is str and len(value) <= _USUAL_LENGTH
        return cached(value) if is_usual else read(value)

    return read_once


@remembered
def parse(value: object) -> Quantity:
    """Read a JSON string or number, rounding its magnitude up and capping it at 2^63-1."""
    if isinstance(value, str):
        return _parse_text(value)
    if isinstance(value, float):
        return Quantity(_parse_text(repr(value)).nanos)
    if isinstance(value, int) and not isinstance(value, bool):
        return Quantity(max(-MAX_UNITS, min(value, MAX_UNITS)) * NANOS_PER_UNIT)
    raise _unreadable(value)


def total(quantities: Iterable[Quantity]) -> Quantity:
    """Add exactly. The first operand that is not zero gives the format."""
    operands = [operand for operand in quantities if operand.nanos]
    if not operands:
        return Quantity(0)
    return Quantity(sum(operand.nanos for operand in operands), operands[0].format)


def divide_up(amount: int, step: int) -> int:
    return -(-amount // step)


def _unreadable(value: object) -> JobError:
    return invalid(f"{quoted(value)} is not a quantity; write one like 500m, 2, 1.5Gi or 129e6")


def _parse_text(text: str) -> Quantity:
    parts = _TEXT.fullmatch(text.strip())
    if not parts or not (parts["whole"] or parts["fraction"]):
        raise _unreadable(text)
    fraction, suffix = parts["fraction"] or "", parts["suffix"]
    if parts["exponent"]:
        form, tens, twos = Format.DECIMAL_EXPONENT, _bounded_integer(parts["exponent"]), 0
    elif suffix in _BINARY_POWERS:
        form, tens, twos = Format.BINARY_SI, 0, _BINARY_POWERS[suffix]
    else:
        form, tens, twos = Format.DECIMAL_SI, _DECIMAL_POWERS[suffix], 0
    nanos = _magnitude(parts["whole"] + fraction, tens - len(fraction), twos)
    if form is Format.BINARY_SI and 0 < nanos < NANOS_PER_UNIT:
        form = Format.DECIMAL_SI
    return Quantity(-nanos if parts["sign"] == "-" else nanos, form)


def _bounded_integer(text: str) -> int:
    """Read an exponent of any length; twelve digits already outweigh any mantissa."""
    magnitude = int(text.lstrip("+-0")[:12] or "0")
    return -magnitude if text.startswith("-") else magnitude


def _magnitude(digits: str, tens: int, twos: int) -> int:
    """digits * 10^tens * 2^twos in nanos, without ever computing a large power."""
    digits = digits.lstrip("0")
    if not digits:
        return 0
    if len(digits) + tens > _SATURATING_POWER:
        return MAX_UNITS * NANOS_PER_UNIT
    if len(digits) + tens < -_SATURATING_POWER:
        return 1
    if dropped := digits[_SIGNIFICANT_DIGITS:]:
        digits = digits[:_SIGNIFICANT_DIGITS] + ("1" if dropped.strip("0") else "0")
        tens += len(dropped) - 1
    scaled, tens = int(digits) << twos, tens + 9
    nanos: int = scaled * 10**tens if tens >= 0 else divide_up(scaled, 10**-tens)
    return min(nanos, MAX_UNITS * NANOS_PER_UNIT)


@functools.lru_cache(_SPELLINGS_KEPT)
def _text(nanos: int, form: Format) -> str:
    if nanos == 0:
        return "0"
    units, rest = divmod(nanos, NANOS_PER_UNIT)
    if form is Format.BINARY_SI and not rest and abs(units) >= 1024:
        return _binary_text(units)
    return _exponent_text(nanos) if form is Format.DECIMAL_EXPONENT else _decimal_text(nanos)


def _binary_text(units: int) -> str:
    for suffix, power in reversed(_BINARY_POWERS.items()):
        if units % (1 << power) == 0:
            return f"{units >> power}{suffix}"
    return str(units)


def _decimal_text(nanos: int) -> str:
    return next(
        f"{nanos // 10 ** (power + 9)}{suffix}"
        for suffix, power in reversed(_DECIMAL_POWERS.items())
        if nanos % 10 ** (power + 9) == 0
    )


def _exponent_text(nanos: int) -> str:
    mantissa, exponent = nanos, -9
    while mantissa % 1000 == 0:
        mantissa, exponent = mantissa // 1000, exponent + 3
    return f"{mantissa}e{exponent}" if exponent else str(mantissa)

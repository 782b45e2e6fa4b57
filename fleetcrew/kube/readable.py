"""Amounts, counts and ages as people read them, the same in a terminal and on the page."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from fleetcrew.kube import resources
from fleetcrew.kube.quantity import NANOS_PER_UNIT

_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_NAMES_SHOWN = 3
_TIME_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))

Level = Literal["calm", "warn", "bad"]


def amount(resource: str, nanos: int) -> str:
    """Counts and cores exactly; bytes rounded, in the largest unit that keeps them above 1."""
    if resources.is_bytes(resource):
        return size(nanos // NANOS_PER_UNIT)
    return f"{(Decimal(nanos) / NANOS_PER_UNIT).normalize():,f}"


def size(size_bytes: int) -> str:
    step = min(max(size_bytes.bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
    return f"{size_bytes / 1024**step:,.1f}".removesuffix(".0") + f" {_BYTE_UNITS[step]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], between: str = ", ") -> str:
    shown = between.join(names[:_NAMES_SHOWN])
    return f"{shown}{between}..." if len(names) > _NAMES_SHOWN else shown


def span(seconds: float, *, is_terse: bool = False) -> str:
    """Rounded down, in the largest unit of which there are at least two: 5 min, or tersely 5m."""
    length, unit = next((each for each in _TIME_UNITS if seconds >= 2 * each[0]), (1, "s"))
    count = int(max(seconds, 0) // length)
    return f"{count}{unit[0]}" if is_terse else f"{count} {unit}"


def level(share_used: float) -> Level:
    if share_used >= 0.9:
        return "bad"
    return "warn" if share_used >= 0.75 else "calm"

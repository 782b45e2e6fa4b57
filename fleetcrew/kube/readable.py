"""Amounts as people read them, the same in a terminal and on the page."""

from decimal import Decimal

from fleetcrew.kube import resources
from fleetcrew.kube.quantity import NANOS_PER_UNIT

_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def amount(resource: str, nanos: int) -> str:
    """Counts and cores exactly; bytes rounded, in the largest unit that keeps them above 1."""
    if resources.is_bytes(resource):
        return size(nanos // NANOS_PER_UNIT)
    return f"{(Decimal(nanos) / NANOS_PER_UNIT).normalize():,f}"


def size(size_bytes: int) -> str:
    step = min(max(size_bytes.bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
    return f"{size_bytes / 1024**step:,.1f}".removesuffix(".0") + f" {_BYTE_UNITS[step]}"

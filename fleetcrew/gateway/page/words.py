"""Counts, spans of time and lists, as short phrases."""

from collections.abc import Sequence

_NAMES_SHOWN = 3
_LONGEST_TEXT = 600
_TIME_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(seconds: float) -> str:
    """Rounded down, in the largest unit of which there are at least two."""
    for length, unit in _TIME_UNITS:
        if seconds >= 2 * length:
            return f"{int(seconds // length)} {unit}"
    return f"{int(max(seconds, 0))} s"


def some(names: Sequence[str]) -> str:
    shown, left_out = ", ".join(names[:_NAMES_SHOWN]), len(names) - _NAMES_SHOWN
    return f"{shown} and {left_out:,} more" if left_out > 0 else shown


def first_lines(lines: Sequence[str], most: int = 6) -> list[str]:
    if len(lines) <= most:
        return list(lines)
    return [*lines[:most], f"… and {len(lines) - most:,} more."]


def clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"

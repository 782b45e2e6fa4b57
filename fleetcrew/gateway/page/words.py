"""Lists and texts, cut short."""

from collections.abc import Sequence

_NAMES_SHOWN = 3
_LONGEST_TEXT = 600


def some(names: Sequence[str]) -> str:
    shown, left_out = ", ".join(names[:_NAMES_SHOWN]), len(names) - _NAMES_SHOWN
    return f"{shown} and {left_out:,} more" if left_out > 0 else shown


def first_lines(lines: Sequence[str], most: int = 6) -> list[str]:
    if len(lines) <= most:
        return list(lines)
    return [*lines[:most], f"… and {len(lines) - most:,} more."]


def clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"

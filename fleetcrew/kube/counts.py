"""A count or a percentage, as budgets and rollout strategies write their limits."""

import re

from fleetcrew.kube import quantity

_TEXT = re.compile(r"([0-9]{1,9})(%?)")


def scaled(written: object, total: int, *, rounds_up: bool) -> int | None:
    """The count, or that percentage of the total. None if it is neither."""
    if not (parts := _TEXT.fullmatch(str(written))):
        return None
    if not parts[2]:
        return int(parts[1])
    hundredths = int(parts[1]) * total
    return quantity.divide_up(hundredths, 100) if rounds_up else hundredths // 100

"""Numbers as the lists write them."""

import math


def positive(written: str | float) -> float | None:
    """None for what lists put where they have no figure, such as 0, nothing and `N/A*`."""
    try:
        number = float(written)
    except ValueError:
        return None
    return number if 0 < number < math.inf else None

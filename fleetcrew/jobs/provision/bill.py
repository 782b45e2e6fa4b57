"""What a plan or a launch costs. The result, the terminal and the page share this."""

import math
from collections.abc import Iterable


def total(prices: Iterable[float]) -> float:
    return round(math.fsum(prices), 6)

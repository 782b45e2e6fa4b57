"""What a plan or a launch costs. The result, the terminal and the page share this."""

import math
from collections.abc import Iterable
from itertools import zip_longest
from typing import TypeVar

Node = TypeVar("Node")


def bought(planned: Iterable[Node], launch_states: Iterable[str]) -> list[Node]:
    """Without those whose launch has failed. Launches are in the order of their nodes."""
    return [node for node, state in zip_longest(planned, launch_states) if state != "Failed"]


def total(prices: Iterable[float]) -> float:
    return round(math.fsum(prices), 6)

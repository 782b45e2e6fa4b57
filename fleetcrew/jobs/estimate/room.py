"""How many times a demand goes into some room: a node's, a quota's or a whole cluster's."""

from collections.abc import Mapping
from typing import NamedTuple


class Fit(NamedTuple):
    replicas: int
    limited_by: list[str]


def fit(room: Mapping[str, int], demand: Mapping[str, int]) -> Fit:
    """Count the replicas that some room takes, and name everything that runs out first."""
    # Negative room is none: an overcommitted node must not cancel another node's replicas.
    copies = {name: max(room.get(name, 0), 0) // amount for name, amount in demand.items()}
    fewest = min(copies.values())
    return Fit(fewest, sorted(name for name, count in copies.items() if count == fewest))

"""The cheapest way to put a few pods on new nodes, by trying every grouping."""

from collections.abc import Callable, Sequence

MAX_PODS = 8


def cheapest(count: int, price_of: Callable[[Sequence[int]], float | None]) -> list[list[int]]:
    """Groups of positions. `price_of` gives the price of a node for a group, or None for none.

    Of groupings with the same price, the one with the fewest nodes wins.
    """

    def members(subset: int) -> list[int]:
        return [position for position in range(count) if subset >> position & 1]

    prices = {subset: price_of(members(subset)) for subset in range(1, 1 << count)}
    best: dict[int, tuple[float, tuple[int, ...]]] = {0: (0, ())}
    for subset in range(1, 1 << count):
        # Each grouping is met once, by the group that holds the subset's lowest member.
        options, group, lowest = [], subset, subset & -subset
        while group:
            if group & lowest and (price := prices[group]) is not None:
                cost, groups = best[subset ^ group]
                options.append((cost + price, (*groups, group)))
            group = (group - 1) & subset
        best[subset] = min(options, key=lambda option: (round(option[0], 6), len(option[1])))
    return [members(group) for group in best[(1 << count) - 1][1]]

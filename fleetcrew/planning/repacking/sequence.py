"""Sorts steps by their saving per eviction, so that a user can stop after any."""

from collections.abc import Sequence

from fleetcrew.planning.repacking.board import Board, Purchase, Step


def play_best_first(board: Board, steps: Sequence[Step]) -> list[Step]:
    """In the order in which they were found, if the rules or a pool's limits allow no other."""
    for order in (_sorted(steps), _without_rises(steps), steps):
        with board.layout.trial():
            if all(map(board.take, order)):
                return list(board.taken)
    raise AssertionError("the steps were taken in this order before")


def _sorted(steps: Sequence[Step]) -> list[Step]:
    """A step that fills a node which a poorer one adds is joined with that one."""
    order = list(steps)
    while True:
        order.sort(key=lambda step: -step.saving_per_eviction)
        adders = {purchase: n for n, step in enumerate(order) for purchase in step.add}
        joined: dict[int, int] = {}
        for number, step in enumerate(order):
            used = (adders[each] for each in step.moves.values() if isinstance(each, Purchase))
            last = max(used, default=number)
            if last > number and not {number, last} & {*joined, *joined.values()}:
                joined[number] = last
        if not joined:
            return order
        for number, last in joined.items():
            order[last] = _joined(order[last], order[number])
        order = [step for number, step in enumerate(order) if number not in joined]


def _without_rises(steps: Sequence[Step]) -> list[Step]:
    order: list[Step] = []
    for step in steps:
        order.append(step)
        while len(order) > 1 and order[-1].saving_per_eviction > order[-2].saving_per_eviction:
            order[-2:] = [_joined(*order[-2:])]
    return order


def _joined(first: Step, second: Step) -> Step:
    return Step(
        [*first.remove, *second.remove],
        [*first.add, *second.add],
        {**first.moves, **second.moves},
        first.saving + second.saving,
    )

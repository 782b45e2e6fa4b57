"""Buys nodes for many pods at once, as the packer fills them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from fleetcrew.planning import packing
from fleetcrew.planning.dividing import Share
from fleetcrew.planning.draft import Draft
from fleetcrew.planning.problem import Problem
from fleetcrew.scheduling.node_table import Flags, numbered

_Group = list[Share]
"""Shares that the packer cannot tell apart."""

# With more groups, each domain is packed by itself, which is faster and hardly dearer.
_GROUPS_AT_ONCE = 60


def buy(draft: Draft, shares: Sequence[Share]) -> None:
    """As far as the limits allow. `Draft.confirm` must follow if any share has rules."""
    problem, alike = draft.problem, defaultdict[Hashable, _Group](list)
    for share in (each for each in shares if each.count):
        alike[problem.need[share.pods].tobytes(), share.allowed.tobytes(), share.cap].append(share)
    for groups in _lots(list(alike.values())):
        totals = np.array([sum(share.count for share in group) for group in groups])
        for column in packing.pack(_sizes(problem, groups), totals):
            _buy_one(draft, list(_drawn(groups, column)))


def _lots(groups: list[_Group]) -> list[list[_Group]]:
    """Groups that are tied to no domain are dealt out among the domains that they can share."""
    by_domain = defaultdict[Hashable, list[_Group]](list)
    for group in groups:
        by_domain[group[0].domain].append(group)
    untied = by_domain.pop((), [])
    if len(groups) <= _GROUPS_AT_ONCE or not by_domain:
        return [groups] if groups else []
    lots = list(by_domain.values())
    reaches = [np.any([group[0].allowed for group in lot], axis=0) for lot in lots]
    for group in untied:
        fitting = [
            lot for lot, r in zip(lots, reaches, strict=True) if (r & group[0].allowed).any()
        ]
        min(fitting or lots, key=len).append(group)
    return lots


def _sizes(problem: Problem, groups: Sequence[_Group]) -> packing.Sizes:
    firsts = [group[0] for group in groups]
    return packing.Sizes(
        need=np.array([problem.need[share.pods] for share in firsts]),
        room=problem.room,
        price=problem.price,
        allowed=np.array([share.allowed for share in firsts]).T,
        family=numbered(share.cap or share for share in firsts),
        most=np.array([share.cap.most if share.cap else packing.NO_CAP for share in firsts]),
    )


def _drawn(groups: Sequence[_Group], column: packing.Column) -> Iterator[tuple[Share, int]]:
    for index in np.flatnonzero(column.pods).tolist():
        wanted, group = int(column.pods[index]), groups[index]
        while wanted:
            share = group[0]
            count = min(wanted, share.count)
            share.count, wanted = share.count - count, wanted - count
            if not share.count:
                del group[0]
            yield share, count


def _buy_one(draft: Draft, counts: Sequence[tuple[Share, int]]) -> None:
    load = np.sum([count * draft.problem.need[share.pods] for share, count in counts], axis=0)
    options: Flags = draft.problem.holding(load) & draft.within_limits()
    for share, _ in counts:
        options &= share.allowed
    if not options.any():
        return
    bin_ = draft.blank(int(options.argmax()))
    for share, count in counts:
        if share.pods.is_ruled:
            draft.replace(share.pods, [share.stand_ins.pop() for _ in range(count)], bin_)
        else:
            draft.add(share.pods, bin_, count)

"""Changes a draft until no single change would improve it."""

from collections.abc import Sequence

import numpy as np

from fleetcrew.planning import placing
from fleetcrew.planning.draft import Bin, Draft
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_table import Flags


def improve(draft: Draft, classes: Sequence[EquivalenceClass]) -> None:
    has_changed = True
    while has_changed:
        has_changed = _place_the_rest(draft, classes)
        has_changed |= _use_todays_nodes(draft)
        has_changed |= _raise_weights(draft)
        has_changed |= _cheapen(draft)


def _place_the_rest(draft: Draft, classes: Sequence[EquivalenceClass]) -> bool:
    before = draft.left.total()
    for pods in classes:
        placing.one_by_one(draft, pods)
    return draft.left.total() < before


def _use_todays_nodes(draft: Draft) -> bool:
    """Only a rule between pods can have kept a pod off one that has room."""
    sources: dict[EquivalenceClass, list[Bin]] = {}
    for bin_ in draft.new:
        for pods in (each for each in bin_.pods if each.is_ruled):
            sources.setdefault(pods, []).append(bin_)
    has_moved = False
    for pods, bins in sources.items():
        for indexes in draft.problem.scheduler.table.with_room(pods):
            has_moved |= _move_into_domain(draft, pods, bins, indexes)
    return has_moved


def _move_into_domain(
    draft: Draft, pods: EquivalenceClass, sources: Sequence[Bin], indexes: Sequence[int]
) -> bool:
    def takes_one(bin_: Bin) -> bool:
        is_refused = pods.rules.why_not_on_node(draft.host_of(bin_))
        return not is_refused and draft.copies_that_fit(pods, bin_) > 0

    targets = filter(takes_one, map(draft.on_node, indexes))
    target, has_moved = next(targets, None), False
    # New nodes that are alike to every rule would fail alike, each after a costly replay.
    stuck, component = set(), draft.problem.component
    for source in sources:
        related = frozenset(each for each in source.pods if component.get(each) is component[pods])
        likeness = draft.problem.signature[source.index], related
        while target and pods in source.pods and likeness not in stuck:
            if draft.move(pods, source, target):
                target, has_moved = target if takes_one(target) else next(targets, None), True
            else:
                stuck.add(likeness)
    return has_moved


def _heavier(draft: Draft, pods: EquivalenceClass, bin_: Bin) -> Flags:
    is_heavier = draft.problem.weight > draft.problem.weight[bin_.index]
    return np.asarray(draft.viable[pods] & is_heavier & draft.within_limits())


def _raise_weights(draft: Draft) -> bool:
    """A node stays in its pool only for the sake of a pod that no heavier pool takes."""
    has_moved = False
    for bin_ in draft.new.copy():
        while bin_.pods and all(_heavier(draft, pods, bin_).any() for pods in bin_.pods):
            # A pod with rules is tried first, since only it can turn out to be unable to move.
            pods = min(bin_.pods, key=lambda pods: not pods.is_ruled)
            options = draft.one_per_signature(_heavier(draft, pods, bin_))
            if not any(draft.move(pods, bin_, draft.blank(candidate)) for candidate in options):
                break
            has_moved = True
    return has_moved


def _cheapen(draft: Draft) -> bool:
    weight, signature, has_changed = draft.problem.weight, draft.problem.signature, False
    # New nodes that are alike to every rule would fail alike, each after a costly replay.
    refused = set()
    for bin_ in draft.new:
        earlier = np.arange(len(weight)) < bin_.index
        cheaper = draft.alternatives(bin_) & earlier & (weight == weight[bin_.index])
        for candidate in draft.one_per_signature(cheaper) if cheaper.any() else ():
            ruled = frozenset((pods, count) for pods, count in bin_.pods.items() if pods.is_ruled)
            if (change := (signature[bin_.index], signature[candidate], ruled)) not in refused:
                if draft.change(bin_, candidate):
                    has_changed = True
                    break
                refused.add(change)
    return has_changed

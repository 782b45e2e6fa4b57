"""Gives the pods that are left a place: in bulk where their rules allow it, else one by one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from fleetcrew.planning import bulk, dividing, exact
from fleetcrew.planning.dividing import Share
from fleetcrew.planning.draft import Bin, Draft
from fleetcrew.planning.problem import Component
from fleetcrew.planning.spreading import spreads_of
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import room
from fleetcrew.scheduling.node_table import Flags, Vector
from fleetcrew.scheduling.search import HostSearch

# How many of the latest new nodes a pod tries to enlarge before it gets one of its own.
_NODES_TRIED = 6


def place(draft: Draft, classes: Sequence[EquivalenceClass], packable: dividing.Caps) -> None:
    """Of the pods with rules, only the `packable` go in bulk."""
    problem, nowhere = draft.problem, np.zeros(len(draft.problem.candidates), dtype=bool)
    # Those with the fewest choices first, then the largest.
    classes = sorted(
        classes, key=lambda p: (int(draft.viable[p].sum()), [-n for n in problem.need[p].tolist()])
    )
    held_back = defaultdict[Component, list[EquivalenceClass]](list)
    for pods in (pods for pods in classes if pods not in packable):
        if pods.is_ruled:
            _in_turn_with(draft, pods, held_back[problem.component[pods]])
        elif pods.after:  # today's nodes have not been offered these yet
            one_by_one(draft, pods, nowhere)
    shares = dividing.divide(draft, [pods for pods in classes if pods in packable], packable)
    free = [pods for pods in classes if not pods.is_ruled]
    for weight in sorted(set(problem.weight.tolist()), reverse=True):
        allowed = (problem.weight == weight) & draft.within_limits()
        _in_pools(draft, free, [s for s in shares if (s.allowed & allowed).any()], allowed)
    draft.confirm()


def _in_pools(
    draft: Draft, free: Sequence[EquivalenceClass], shares: Sequence[Share], allowed: Flags
) -> None:
    for pods in free:
        _fill_new_nodes(draft, pods)
    here = [pods for pods in free if draft.left[pods] and (draft.viable[pods] & allowed).any()]
    if not shares and sum(draft.left[pods] for pods in here) <= exact.MAX_PODS:
        _exactly(draft, here, allowed)
    else:
        for pods in (pods for pods in here if pods.ports):
            one_by_one(draft, pods, allowed)
        portless = [pods for pods in here if not pods.ports]
        for pods in portless:
            _fill_new_nodes(draft, pods)
        whole = [Share(pods, draft.viable[pods] & allowed, draft.left[pods]) for pods in portless]
        bulk.buy(draft, [*shares, *whole])
    for pods in here:  # what the limits have cut off
        one_by_one(draft, pods, allowed)


def _fill_new_nodes(draft: Draft, pods: EquivalenceClass) -> None:
    """Use the room that they have as they are."""
    for bin_ in draft.new:
        if not draft.left[pods]:
            return
        if copies := draft.copies_that_fit(pods, bin_):
            draft.add(pods, bin_, min(draft.left[pods], copies))


def _in_turn_with(draft: Draft, pods: EquivalenceClass, held_back: list[EquivalenceClass]) -> None:
    """Pods with fewer choices, which a spread holds back, go again whenever it may have relented.

    Otherwise these pods would take the room that opens in the only zone that the others can use.
    """
    minimums = _minimums(held_back)
    for _ in _each_pod(draft, pods):
        while minimums != (minimums := _minimums(held_back)):
            for other in held_back:
                for _ in _each_pod(draft, other, enlarges_any=False):
                    pass
            held_back[:] = [other for other in held_back if _is_held_back(draft, other)]
    if _is_held_back(draft, pods):
        held_back.append(pods)


def _minimums(classes: Sequence[EquivalenceClass]) -> list[int]:
    return [spread.minimum() for pods in classes for spread in spreads_of(pods)]


def _is_held_back(draft: Draft, pods: EquivalenceClass) -> bool:
    if not (draft.left[pods] and spreads_of(pods) and draft.viable[pods].any()):
        return False
    return one_more_node(draft, pods, draft.viable[pods]) is None


def one_by_one(draft: Draft, pods: EquivalenceClass, allowed: Flags | None = None) -> None:
    for _ in _each_pod(draft, pods, allowed):
        pass


def _each_pod(
    draft: Draft, pods: EquivalenceClass, allowed: Flags | None = None, *, enlarges_any: bool = True
) -> Iterator[None]:
    """Each pod goes where it adds least to the price, until one can go nowhere."""
    if not draft.left[pods]:
        return
    allowed = draft.viable[pods] if allowed is None else allowed & draft.viable[pods]
    todays = draft.search_todays_nodes(pods)
    new = HostSearch(pods.rules, (), draft.host_of, lambda bin_: draft.copies_that_fit(pods, bin_))
    growable, known = list[Bin](), 0
    while draft.left[pods]:
        for bought in draft.new[known:]:
            new.add(bought)
            growable += [bought] if enlarges_any else []
        known, index = len(draft.new), todays.find()
        if bin_ := (new.find() if index is None else draft.on_node(index)):
            draft.add(pods, bin_)
        elif bin_ := _buy(draft, pods, allowed) or _enlarge_any(draft, pods, allowed, growable):
            if len(draft.new) == known:  # it has grown, and may take more
                new.add(bin_)
                if enlarges_any and bin_ not in growable[-_NODES_TRIED:]:
                    growable.append(bin_)
        else:
            return
        yield


def one_more_node(draft: Draft, pods: EquivalenceClass, allowed: Flags) -> Bin | None:
    """The cheapest in the heaviest pools on which the pod passes its rules."""
    weight = draft.problem.weight
    for heaviest in np.unique(weight[allowed])[::-1]:
        for candidate in draft.one_per_signature(allowed & (weight == heaviest)):
            if draft.allows(pods, blank := draft.blank(candidate)):
                return blank
    return None


def _buy(draft: Draft, pods: EquivalenceClass, allowed: Flags) -> Bin | None:
    """One more node, or a larger one in place of a recent node if that costs no more."""
    problem = draft.problem
    if (own := one_more_node(draft, pods, allowed & draft.within_limits())) is None:
        return None
    as_heavy, options = problem.weight == problem.weight[own.index], []
    for bin_ in draft.new[-_NODES_TRIED:]:
        is_open = draft.allows(pods, bin_) and not draft.has_port_conflict(pods, bin_)
        if as_heavy[bin_.index] and is_open:
            alike = as_heavy & (problem.signature == problem.signature[bin_.index])
            if (larger := draft.alternatives(bin_, pods) & alike).any():
                candidate = int(larger.argmax())
                options.append(
                    (problem.price[candidate] - problem.price[bin_.index], candidate, bin_)
                )
    if options:
        more, candidate, bin_ = min(options, key=lambda option: option[0])
        if round(more - problem.price[own.index], 9) <= 0 and draft.change(bin_, candidate, pods):
            return bin_
    draft.add(pods, own)
    return own


def _enlarge_any(
    draft: Draft, pods: EquivalenceClass, allowed: Flags, growable: list[Bin]
) -> Bin | None:
    """The last resort: any new node, as any candidate. Drops from `growable` what never can be."""
    weight = draft.problem.weight
    for bin_ in growable[::-1]:
        larger = draft.alternatives(bin_, pods) & allowed
        if draft.has_port_conflict(pods, bin_) or not larger.any():
            growable.remove(bin_)
            continue
        for heaviest in np.unique(weight[larger])[::-1]:
            for candidate in draft.one_per_signature(larger & (weight == heaviest)):
                if draft.change(bin_, candidate, pods):
                    return bin_
    return None


def _commit(draft: Draft, counts: Sequence[tuple[EquivalenceClass, int]], allowed: Flags) -> None:
    """Buy the cheapest node for these pods, unless the limits have run out."""
    load = sum((count * draft.problem.need[pods] for pods, count in counts), draft.blank(0).load)
    options = _candidates_for(draft, [p for p, _ in counts], load, allowed & draft.within_limits())
    if options.any():
        bin_ = draft.blank(int(options.argmax()))
        for pods, count in counts:
            draft.add(pods, bin_, count)


def _candidates_for(
    draft: Draft, classes: Sequence[EquivalenceClass], load: Vector, allowed: Flags
) -> Flags:
    allowed = allowed & draft.problem.holding(load)
    for pods in classes:
        allowed &= draft.viable[pods]
    return allowed


def _exactly(draft: Draft, classes: Sequence[EquivalenceClass], allowed: Flags) -> None:
    each_pod = [pods for pods in classes for _ in range(draft.left[pods])]

    def price_of(positions: Sequence[int]) -> float | None:
        together = [each_pod[position] for position in positions]
        if any(room.have_conflict(a.ports, b.ports) for a, b in combinations(together, 2)):
            return None
        load = np.sum([draft.problem.need[pods] for pods in together], axis=0)
        options = _candidates_for(draft, together, load, allowed)
        return float(draft.problem.price[options.argmax()]) if options.any() else None

    for positions in exact.cheapest(len(each_pod), price_of):
        _commit(draft, [(each_pod[position], 1) for position in positions], allowed)

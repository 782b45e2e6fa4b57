"""Gives pods a place: on existing nodes first, then in bulk on new ones, then one by one."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fleetcrew.jobs.provision import exact, packing, sites
from fleetcrew.jobs.provision.plan import Bin, Plan
from fleetcrew.jobs.provision.problem import Flags, Vector
from fleetcrew.jobs.provision.shapes import Shape

# How many of the latest new nodes a pod tries to enlarge before it gets one of its own.
_NODES_TRIED = 6


def place(plan: Plan, shapes: Sequence[Shape]) -> None:
    problem = plan.problem
    # Those with the fewest choices first, then the largest.
    shapes = sorted(
        shapes, key=lambda s: (int(problem.viable[s].sum()), [-n for n in problem.need[s].tolist()])
    )
    for shape in shapes:
        fill(plan, shape, plan.existing)
    for shape in shapes:
        if shape in plan.rules:
            one_by_one(plan, shape)
    for weight in sorted(set(problem.weight.tolist()), reverse=True):
        free = [shape for shape in shapes if plan.left[shape] and shape not in plan.rules]
        for shape in free:
            fill(plan, shape, plan.new)
        allowed = (problem.weight == weight) & plan.within_limits()
        here = [
            shape for shape in free if plan.left[shape] and (problem.viable[shape] & allowed).any()
        ]
        if sum(plan.left[shape] for shape in here) <= exact.MAX_PODS:
            _exactly(plan, here, allowed)
        else:
            for shape in (shape for shape in here if shape.ports):
                one_by_one(plan, shape, allowed)
            _in_bulk(plan, [shape for shape in here if not shape.ports], allowed)
        for shape in here:  # what the limits have cut off
            one_by_one(plan, shape, allowed)


def fill(plan: Plan, shape: Shape, bins: Sequence[Bin]) -> None:
    """Use the room that these have as they are."""
    roomy = (bin_ for bin_ in bins if plan.copies_that_fit(shape, bin_))
    if shape not in plan.rules:
        while plan.left[shape] and (bin_ := next(roomy, None)):
            plan.add(shape, bin_, min(plan.left[shape], plan.copies_that_fit(shape, bin_)))
        return
    open_bins = list(roomy) if plan.left[shape] else []
    while plan.left[shape] and _add_to_one_of(plan, shape, open_bins):
        pass


def _add_to_one_of(plan: Plan, shape: Shape, open_bins: list[Bin]) -> bool:
    for bin_ in open_bins:
        if plan.allows(shape, bin_):
            plan.add(shape, bin_)
            if not plan.copies_that_fit(shape, bin_) or plan.is_repelled(shape, bin_):
                open_bins.remove(bin_)
            return True
    return False


def one_by_one(plan: Plan, shape: Shape, allowed: Flags | None = None) -> None:
    """Each pod goes where it adds least to the price, until one can go nowhere."""
    if not plan.left[shape]:
        return
    allowed = (
        plan.problem.viable[shape] if allowed is None else allowed & plan.problem.viable[shape]
    )
    open_bins = [bin_ for bin_ in (*plan.existing, *plan.new) if plan.copies_that_fit(shape, bin_)]
    growable = plan.new.copy()
    while plan.left[shape]:
        if _add_to_one_of(plan, shape, open_bins):
            continue
        if (
            bin_ := _buy(plan, shape, allowed) or _enlarge_any(plan, shape, allowed, growable)
        ) is None:
            return
        if bin_ not in growable[-_NODES_TRIED:]:
            growable.append(bin_)
        open_bins = [other for other in open_bins if other is not bin_]
        if plan.copies_that_fit(shape, bin_) and not plan.is_repelled(shape, bin_):
            open_bins.append(bin_)


def one_more_node(plan: Plan, shape: Shape, allowed: Flags) -> Bin | None:
    """The cheapest in the heaviest pools on which the pod passes its rules."""
    allowed = allowed & plan.within_limits()
    for weight in np.unique(plan.problem.weight[allowed])[::-1]:
        for candidate in plan.one_per_signature(allowed & (plan.problem.weight == weight)):
            if plan.allows(shape, blank := plan.blank(candidate)):
                return blank
    return None


def _buy(plan: Plan, shape: Shape, allowed: Flags) -> Bin | None:
    """One more node, or a larger one in place of a recent node if that costs no more."""
    problem = plan.problem
    if (own := one_more_node(plan, shape, allowed)) is None:
        return None
    options = []
    for bin_ in plan.new[-_NODES_TRIED:]:
        is_as_heavy = problem.weight[bin_.index] == problem.weight[own.index]
        if is_as_heavy and plan.allows(shape, bin_) and not plan.has_port_conflict(shape, bin_):
            alike = (problem.weight == problem.weight[own.index]) & (
                plan.signature == plan.signature[bin_.index]
            )
            if (larger := plan.alternatives(bin_, shape) & alike).any():
                options.append(
                    (
                        problem.price[larger.argmax()] - problem.price[bin_.index],
                        int(larger.argmax()),
                        bin_,
                    )
                )
    if options:
        more, candidate, bin_ = min(options, key=lambda option: option[0])
        if round(more - problem.price[own.index], 9) <= 0 and plan.change(bin_, candidate, shape):
            return bin_
    plan.add(shape, own)
    return own


def _enlarge_any(plan: Plan, shape: Shape, allowed: Flags, growable: list[Bin]) -> Bin | None:
    """The last resort: any new node, as any candidate. Drops from `growable` what never can be."""
    for bin_ in growable[::-1]:
        larger = plan.alternatives(bin_, shape) & allowed
        if plan.has_port_conflict(shape, bin_) or not larger.any():
            growable.remove(bin_)
            continue
        for weight in np.unique(plan.problem.weight[larger])[::-1]:
            for candidate in plan.one_per_signature(larger & (plan.problem.weight == weight)):
                if plan.change(bin_, candidate, shape):
                    return bin_
    return None


def _commit(plan: Plan, pods: Sequence[tuple[Shape, int]], allowed: Flags) -> None:
    """Buy the cheapest node for these pods, unless the limits have run out."""
    load = sum((count * plan.problem.need[shape] for shape, count in pods), plan.blank(0).load)
    if (
        options := _candidates_for(
            plan, [shape for shape, _ in pods], load, allowed & plan.within_limits()
        )
    ).any():
        bin_ = plan.blank(int(options.argmax()))
        for shape, count in pods:
            plan.add(shape, bin_, count)


def _candidates_for(plan: Plan, shapes: Sequence[Shape], load: Vector, allowed: Flags) -> Flags:
    allowed = allowed & plan.problem.holding(load)
    for shape in shapes:
        allowed &= plan.problem.viable[shape]
    return allowed


def _exactly(plan: Plan, shapes: Sequence[Shape], allowed: Flags) -> None:
    pods = [shape for shape in shapes for _ in range(plan.left[shape])]

    def price_of(positions: Sequence[int]) -> float | None:
        together = [pods[position] for position in positions]
        if any(sites.have_conflict(a.ports, b.ports) for a, b in combinations(together, 2)):
            return None
        load = np.sum([plan.problem.need[shape] for shape in together], axis=0)
        options = _candidates_for(plan, together, load, allowed)
        return float(plan.problem.price[options.argmax()]) if options.any() else None

    for positions in exact.cheapest(len(pods), price_of):
        _commit(plan, [(pods[position], 1) for position in positions], allowed)


def _in_bulk(plan: Plan, shapes: Sequence[Shape], allowed: Flags) -> None:
    problem, alike = plan.problem, defaultdict(list)
    for shape in shapes:
        fill(plan, shape, plan.new)
        if plan.left[shape]:
            alike[
                problem.need[shape].tobytes(), (problem.viable[shape] & allowed).tobytes()
            ].append(shape)
    if not (groups := list(alike.values())):
        return
    goods = packing.Goods(
        need=np.array([problem.need[group[0]] for group in groups]),
        room=problem.room,
        price=problem.price,
        allowed=np.array([problem.viable[group[0]] & allowed for group in groups]).T,
    )
    counts = np.array([sum(plan.left[shape] for shape in group) for group in groups])
    for column in packing.pack(goods, counts):
        pods = []
        for index in np.flatnonzero(column.pods).tolist():
            wanted = int(column.pods[index])
            for shape in groups[index]:
                if count := min(wanted, plan.left[shape]):
                    pods.append((shape, count))
                    wanted -= count
        _commit(plan, pods, allowed)

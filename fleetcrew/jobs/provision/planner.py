"""Places the pods, then changes the plan until no single change would improve it."""

import numpy as np

from fleetcrew.jobs.provision import placing
from fleetcrew.jobs.provision.plan import Bin, Plan
from fleetcrew.jobs.provision.problem import Flags, Problem
from fleetcrew.jobs.provision.shapes import Shape


def solve(problem: Problem) -> Plan:
    """All priorities share nodes, which is cheaper, unless that leaves a pod out."""
    plan = _in_turns(problem, [problem.shapes])
    priorities = sorted({shape.pod.spec.priority for shape in problem.shapes}, reverse=True)
    if all(
        not plan.left[s] or s.pod.spec.priority == priorities[-1] or _is_hopeless(problem, s)
        for s in problem.shapes
    ):
        return plan
    return _in_turns(
        problem, [[s for s in problem.shapes if s.pod.spec.priority == p] for p in priorities]
    )


def _is_hopeless(problem: Problem, shape: Shape) -> bool:
    on_nodes = problem.admitted[shape].passed & (problem.node_room >= problem.need[shape]).all(
        axis=1
    )
    return not (on_nodes.any() or problem.viable[shape].any())


def _in_turns(problem: Problem, turns: list[list[Shape]]) -> Plan:
    plan, so_far = Plan(problem), list[Shape]()
    for shapes in turns:
        placing.place(plan, shapes)
        so_far += shapes
        while any(
            [
                _place_the_rest(plan, so_far),
                _use_existing(plan),
                _raise_weights(plan),
                _cheapen(plan),
            ]
        ):
            pass
    return plan


def _place_the_rest(plan: Plan, shapes: list[Shape]) -> bool:
    before = plan.left.total()
    for shape in shapes:
        placing.one_by_one(plan, shape)
    return plan.left.total() < before


def _use_existing(plan: Plan) -> bool:
    """Only a rule between pods can have kept a pod off an existing node that has room."""
    has_moved = False
    for shape in plan.rules:
        targets = [bin_ for bin_ in plan.existing if plan.copies_that_fit(shape, bin_)]
        # New nodes that are alike to every rule would fail alike, each after a costly replay.
        stuck = set()
        for source in [bin_ for bin_ in plan.new if shape in bin_.pods] if targets else ():
            if (
                likeness := (plan.signature[source.index], frozenset(source.pods.items()))
            ) in stuck:
                continue
            if _move_to_existing(plan, shape, source, targets):
                has_moved = True
            else:
                stuck.add(likeness)
    return has_moved


def _move_to_existing(plan: Plan, shape: Shape, source: Bin, targets: list[Bin]) -> bool:
    before = source.pods[shape]
    for target in targets:
        while (
            shape in source.pods
            and plan.copies_that_fit(shape, target)
            and not plan.rules[shape].repel(plan.place_of(target), leaving=plan.place_of(source))
            and plan.move(shape, source, target)
        ):
            pass
    return source.pods[shape] < before


def _heavier(plan: Plan, shape: Shape, bin_: Bin) -> Flags:
    problem = plan.problem
    is_heavier = problem.weight > problem.weight[bin_.index]
    return np.asarray(problem.viable[shape] & is_heavier & plan.within_limits())


def _raise_weights(plan: Plan) -> bool:
    """A node stays in its pool only for the sake of a pod that no heavier pool takes."""
    has_moved = False
    for bin_ in plan.new.copy():
        while bin_.pods and all(_heavier(plan, shape, bin_).any() for shape in bin_.pods):
            # A ruled pod is tried first, since only it can turn out to be unable to move.
            shape = min(bin_.pods, key=lambda shape: shape not in plan.rules)
            options = plan.one_per_signature(_heavier(plan, shape, bin_))
            if not any(plan.move(shape, bin_, plan.blank(candidate)) for candidate in options):
                break
            has_moved = True
    return has_moved


def _cheapen(plan: Plan) -> bool:
    weight, has_changed = plan.problem.weight, False
    for bin_ in plan.new:
        earlier = np.arange(len(weight)) < bin_.index
        cheaper = plan.alternatives(bin_) & earlier & (weight == weight[bin_.index])
        if cheaper.any():
            has_changed |= any(
                plan.change(bin_, candidate) for candidate in plan.one_per_signature(cheaper)
            )
    return has_changed

"""Plans a view's pending pods: as kube-scheduler would place them today, then on new nodes."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import dividing, improving, placing, preferring, reasons, spreading
from fleetcrew.planning.draft import Bin, Draft
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import LeftOut, NewNode, Plan, Waiting
from fleetcrew.planning.preferring import Attempt
from fleetcrew.planning.problem import Problem
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler

# Up to this many pods with rules, placing them one by one as well takes next to no time.
_FEW_PODS = 200
# kube-scheduler does not follow our packing. On full nodes it leaves some pods of a large burst
# out, and their nodes cost more than this spare room does, as well as a second wait.
_SPARE_SHARE, _DEAREST_SPARE = 0.05, 1.08
_SPARE_ROOM = (
    f"The nodes have {_SPARE_SHARE:.0%} of their CPU and memory to spare, since kube-scheduler "
    "would not fit all of these pods onto full ones."
)


class _Finished(NamedTuple):
    draft: Draft
    obstacles: Mapping[EquivalenceClass, Obstacle]
    """Found while the ledgers still were this draft's."""

    @property
    def rank(self) -> tuple[list[tuple[int, int]], int, float]:
        """The fewest pods left out, by priority; then the heaviest pools; then the price."""
        draft, weight = self.draft, self.draft.problem.weight
        left = defaultdict[int, int](int)
        for pods in draft.problem.classes:
            left[-pods.spec.priority] += draft.left[pods]
        lightness = sum((weight.max() - weight[b.index]) * b.pods.total() for b in draft.new)
        price = sum(draft.problem.price[bin_.index] for bin_ in draft.new)
        return sorted(left.items()), lightness, round(price, 6)


def plan(view: ClusterView, offers: Offers, options: Options) -> Plan:
    """Nodes that are starting must stand in the view as `starting.as_started` makes them."""
    attempt = functools.partial(_attempt, offers=offers, options=options)
    return preferring.followed(view, attempt(view), attempt)


def plan_requirements(view: ClusterView, offers: Offers, options: Options) -> Plan:
    """The same without the pods' preferences, for a question of whether they can run at all."""
    return _attempt(view, offers, options).plan


def _attempt(view: ClusterView, offers: Offers, options: Options) -> Attempt:
    scheduler = Scheduler(view, options)
    scheduler.schedule_all()
    why_waiting = {pods: scheduler.explain(pods) for pods in +scheduler.left}
    problem = Problem(scheduler, view, offers)
    packable = dividing.packable(problem)
    best = _best(problem, packable)
    if offers.is_launch and _may_be_crowded_out(best.draft, packable):
        roomy = _best(problem.with_spare_room(_SPARE_SHARE), packable)
        if roomy.rank[:2] <= best.rank[:2] and roomy.rank[2] <= best.rank[2] * _DEAREST_SPARE:
            return Attempt(_as_plan(problem, roomy, why_waiting, _SPARE_ROOM), roomy.draft)
    return Attempt(_as_plan(problem, best, why_waiting), best.draft)


def _may_be_crowded_out(draft: Draft, packable: dividing.Caps) -> bool:
    """Many pods of several sizes, of which some keep each other off a node."""
    bought = Counter(pods for bin_ in draft.new for pods in bin_.pods.elements())
    sizes = {draft.problem.need[pods].tobytes() for pods in bought}
    return bought.total() > _FEW_PODS and len(sizes) > 1 and any(map(packable.get, bought))


def _best(problem: Problem, packable: dividing.Caps) -> _Finished:
    return min(_drafts(problem, packable), key=lambda finished: finished.rank)


def _drafts(problem: Problem, packable: dividing.Caps) -> Iterator[_Finished]:
    """One by one can be better for few pods, for a choice of domain, and where limits cut in."""
    are_few = sum(problem.scheduler.left[pods] for pods in packable) <= _FEW_PODS
    tries_both = are_few or any(dividing.chooses_a_domain(problem, pods) for pods in packable)
    for viable in spreading.assumptions(problem):
        if tries_both:
            yield from _variants(problem, viable, {})
        if packable:
            yield from (packed := list(_variants(problem, viable, packable)))
            if not tries_both and any(viable[pods].any() for pods in +packed[0].draft.left):
                yield from _variants(problem, viable, {})


def _variants(
    problem: Problem, viable: spreading.Viable, packable: dividing.Caps
) -> Iterator[_Finished]:
    spreading.assume(problem, viable)
    yield _finished(draft := _solved(problem, viable, packable))
    yield from map(_finished, spreading.on_fewer_hosts(draft))


def _solved(problem: Problem, viable: spreading.Viable, packable: dividing.Caps) -> Draft:
    """All priorities share nodes, which is cheaper, unless that leaves a pod out."""
    classes = problem.classes
    draft = _in_turns(Draft(problem, viable), [classes], packable)
    priorities = sorted({pods.spec.priority for pods in classes}, reverse=True)
    if not any(viable[p].any() and p.spec.priority > priorities[-1] for p in +draft.left):
        return draft
    turns = [[pods for pods in classes if pods.spec.priority == each] for each in priorities]
    return _in_turns(Draft(problem, viable), turns, packable)


def _in_turns(draft: Draft, turns: list[list[EquivalenceClass]], packable: dividing.Caps) -> Draft:
    so_far: list[EquivalenceClass] = []
    for classes in turns:
        placing.place(draft, classes, packable)
        so_far += classes
        improving.improve(draft, so_far)
    return draft


def _finished(draft: Draft) -> _Finished:
    scheduler, obstacles = draft.problem.scheduler, dict[EquivalenceClass, Obstacle]()
    before = None
    while draft.left.total() != before:
        before = draft.left.total()
        spreading.hold_to_real_domains(draft)
        obstacles = {pods: pods.obstacle for pods in scheduler.classes if pods.obstacle}
        for pods in draft.problem.classes:
            if pods.after in obstacles:  # its controller never creates these
                draft.drop(pods)
                obstacles[pods] = obstacles[pods.after]
            elif draft.left[pods]:
                obstacles[pods] = reasons.obstacle(draft, pods)
    return _Finished(draft, obstacles)


def _as_plan(
    problem: Problem, finished: _Finished, why_waiting: Mapping[EquivalenceClass, str], *notes: str
) -> Plan:
    draft, scheduler = finished.draft, problem.scheduler
    unassigned = {pods: iter(pods.pods) for pods in scheduler.classes}

    def take(counts: Mapping[EquivalenceClass, int]) -> list[Pod]:
        return [pod for pods, n in counts.items() for pod in itertools.islice(unassigned[pods], n)]

    on_todays_nodes = defaultdict[str, list[Pod]](list)
    for pods, counts in scheduler.placed.items():
        for index, count in sorted(counts.items()):
            on_todays_nodes[scheduler.nodes[index].name] += take({pods: count})
    for bin_ in (each for each in draft.existing.values() if each.pods):
        on_todays_nodes[scheduler.nodes[bin_.index].name] += take(bin_.pods)
    new_nodes = [_new_node(problem, bin_, take(bin_.pods)) for bin_ in draft.new]
    return Plan(
        new_nodes=new_nodes,
        on_todays_nodes=on_todays_nodes,
        left_out=[
            LeftOut(
                list(unassigned[pods]),
                obstacle,
                "" if pods.obstacle else why_waiting[pods],
            )
            for pods, obstacle in finished.obstacles.items()
        ],
        waiting=[Waiting(p.pods[-scheduler.left[p] :], why) for p, why in why_waiting.items()],
        warnings=[*scheduler.warnings(), *notes],
    )


def _new_node(problem: Problem, bin_: Bin, pods: list[Pod]) -> NewNode:
    amounts = zip(
        problem.resources, bin_.load.tolist(), problem.room[bin_.index].tolist(), strict=True
    )
    fill = {name: load / room for name, load, room in amounts if load}
    return NewNode(problem.candidates[bin_.index], pods, fill)

"""Plans on the nodes that we launched, and makes a drain of the plan's first step."""

import dataclasses
import uuid
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fleetcrew.jobs.consolidate.drain import Drain
from fleetcrew.jobs.consolidate.keeping import Stay
from fleetcrew.jobs.launching import launch, nodes
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.kube.labels import POOL, ZONE, known_labels
from fleetcrew.model.node import Node
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.offers import Offers
from fleetcrew.queue.connection import until_it_works
from fleetcrew.runs import consolidate
from fleetcrew.state import set_aside

from ..provision import reconciling
from .drainer import Drainer

if TYPE_CHECKING:
    from fleetcrew.jobs.consolidate.decision import Facts

_WhyNot = Callable[[Node], Stay | None]


def next_drain(drainer: Drainer, so_far: Drain | None) -> Drain:
    """It is `Ended` if there is nothing to begin."""
    launcher, job = drainer.launcher, drainer.job
    reconciling.reconcile(launcher, will_buy=True)
    launches, now = launcher.launches.all(), launcher.launches.now()
    machines = {each.launch_id: each for each in reconciling.machines_of(launcher)}
    why_not = _ownership(launches, machines, drainer.facts.offers)
    facts = _facts(drainer, why_not, so_far.evictions if so_far else 0, now)
    rooms = [
        *map(facts.keeping.may_disrupt, facts.keeping.pools),
        *(m.spare for m in machines.values()),
    ]
    nodes_a_step = min((room for room in rooms if room >= 1), default=1)
    budget = job.context.settings.eviction_budget
    plan, candidates = consolidate.plan(facts, job.context, nodes_a_step, budget)
    drain = so_far or Drain(job=job.id, first_plan=plan, stage="Planning", since=now)
    if not plan.steps:
        return drain.at("Ended", now)
    step = plan.steps[0]
    if any(each.is_in_flight or each.has_promises for each in launches):
        return drain.ended_with("No drain begins while nodes are being launched.", now)
    if drainer.evictions_left < max(min(len(step.moves), budget), 1):
        return drain.ended_with("The fleet's eviction budget has no room for the next step.", now)
    if step.add:
        launcher.gate.check()
    uids = {node.name: node.metadata.uid for node in facts.keeping.view.nodes}
    return replace(
        drain.at("Ordering", now),
        nodes={name: uids[name] for name in step.remove},
        launches=tuple(_launch(candidates[each.name], facts.offers, now) for each in step.add),
        saving=step.saving,
    )


def _facts(drainer: Drainer, why_not: _WhyNot, evicted: int, now: float) -> "Facts":
    facts, request, client = drainer.facts, drainer.request, drainer.job.redis
    if request.max_evictions is not None:
        request = request.model_copy(update={"max_evictions": request.max_evictions - evicted})
    aside = until_it_works(lambda: set_aside.in_force(client, str(request.cluster), now))
    names = {each.name for each in aside if each.subject != "pod"}
    offers = dataclasses.replace(facts.offers, types=[t.without(names) for t in facts.offers.types])
    keeping = dataclasses.replace(facts.keeping, request=request, why_not_drained=why_not)
    return dataclasses.replace(facts, keeping=keeping, offers=offers)


def _ownership(launches: list[Launch], machines: Mapping[str, Machine], offers: Offers) -> _WhyNot:
    """A label can be copied, so the launch and the provider must both know the node."""
    by_uid = {each.node_uid: each for each in launches if each.state == "Initialized"}
    opted_in = {pool.name for pool in offers.pools if pool.is_opted_in}

    def why_not(node: Node) -> Stay | None:
        own = by_uid.get(node.metadata.uid)
        if not (own and nodes.launch_id(node) == own.id and (machine := machines.get(own.id))):
            return Stay("NotLaunched", "fleetcrew did not launch it")
        if node.labels.get(POOL) not in opted_in:
            return Stay("PoolPolicy", "its NodePool is gone, or has not opted in")
        if not machine.is_removable or machine.is_leaving or machine.is_gone or machine.spare < 1:
            return Stay("PoolPolicy", "its provider would not remove it now")
        return None

    return why_not


def _launch(candidate: Candidate, offers: Offers, now: float) -> Launch:
    pool = next(each for each in offers.pools if each.name == candidate.pool)
    stated = next(each for each in offers.types if each.name == candidate.instance_type)
    labels = dict(sorted(known_labels(candidate.node_labels).items()))
    labels[ZONE] = candidate.node_labels[ZONE]
    planned = launch.planned(uuid.uuid4().hex, pool, stated, labels, candidate.price, now, offers)
    return replace(planned, pods=(), is_for_drain=True)

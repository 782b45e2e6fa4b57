"""Holds a cluster's launches against its provider and its Nodes. Needs the lease."""

import dataclasses
from collections.abc import Iterator

import structlog

from fleetcrew.errors import JobError
from fleetcrew.jobs.launching import nodes, steps
from fleetcrew.jobs.launching.inventory import Inventory
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.jobs.launching.steps import Action, Facts
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.model.node import NODE_CLAIM, Node
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import starting
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NODE_POOL, NodePool
from fleetcrew.providers.base import ProviderError
from fleetcrew.queue.connection import until_it_works
from fleetcrew.runs.offers import catalog_of
from fleetcrew.state import drains, set_aside

from . import acting
from .launcher import Launcher

log = structlog.get_logger(__name__)


def reconcile(launcher: Launcher, *, will_buy: bool) -> None:
    """Afterwards every machine of ours has a record, and counts towards its pool's limits.

    A view that lags can only show that there is nothing to do. No step is taken from it.
    """
    shared = launcher.launches
    now, launches, machines = shared.now(), shared.all(), machines_of(launcher)
    if not (launches or machines or will_buy):
        return
    set_aside.forget_old(launcher.job.redis, launcher.cluster.name, now)
    may_lag = not will_buy and all(each.is_settled for each in launches)
    if not may_lag:
        launcher.stop_lagging()
    view, offers = _read(launcher)
    if may_lag and launcher.source.observed_at:
        if not _is_anything_due(launcher, Inventory(machines, view, offers, now), launches, now):
            return
        launcher.stop_lagging()
        view, offers = _read(launcher)
    inventory = Inventory(machines, view, offers, now)
    for found in list(inventory.unknown(launches)):
        log.warning(
            "launch.adopted", cluster=launcher.cluster.name, launch=found.id, state=found.state
        )
        launches.append(shared.store(None, found))

    counted = nodes.names_by_launch(launches, view.nodes)
    running = {machine.launch_id for machine in machines if not machine.is_gone}
    shared.observe(
        starting.capacity_by_pool(starting.as_started(view, offers, now)),
        counted=[each for each in launches if each.id in counted],
        running=[each for each in launches if each.id in running and each.id not in counted],
    )
    _advance_all(launcher, inventory, launches, now)
    for stray in inventory.strays(launches):
        acting.register_stray(launcher, stray)


def _read(launcher: Launcher) -> tuple[ClusterView, Offers]:
    pools, types, source = _readable_pools(launcher), _catalog(launcher), launcher.source
    claims = source.objects(NODE_CLAIM, Node)  # first, so that one that registers meanwhile is seen
    view = ClusterView(node_claims=claims, nodes=source.nodes())
    if any(nodes.launch_id(node) or nodes.awaits_registration(node) for node in view.nodes):
        view = view.with_pods(launcher.pods)
    return view, Offers(pools=pools, types=types, nodes=view.nodes)


def _is_anything_due(
    launcher: Launcher, inventory: Inventory, launches: list[Launch], now: float
) -> bool:
    if any(inventory.unknown(launches)) or any(inventory.strays(launches)):
        return True
    return any(steps.next_step(*each) for each in _facts(launcher, inventory, launches, now))


def knows_every_machine(launcher: Launcher) -> bool:
    """False after Redis has gone back in time, when a limit would be held against too few."""
    ours = [m for m in machines_of(launcher) if m.is_of_this_cluster and not m.is_gone]
    shared = launcher.launches
    counted = {
        each.id
        for each in shared.all()
        if each.may_have_a_machine and (each.state != "Planned" or shared.is_reserved(each.id))
    }
    return all(machine.launch_id in counted for machine in ours if machine.launch_id)


def _readable_pools(launcher: Launcher) -> list[NodePool]:
    """A plan refuses a broken pool. The machines of the others must still be looked after."""
    pools = []
    for pool in launcher.live.objects(NODE_POOL, NodePool):
        try:
            pool.check()
            pools.append(pool)
        except JobError as error:
            log.warning("node_pool.unreadable", cluster=launcher.cluster.name, cause=str(error))
    return pools


def _catalog(launcher: Launcher) -> list[InstanceType]:
    """Only an adoption needs it, so a broken file must not stop the rest."""
    request = ProvisionRequest(cluster=launcher.cluster.name)
    try:
        return catalog_of(request, launcher.job.context) or []
    except JobError as error:
        if error.code != "InvalidRequest":
            raise
        log.warning("catalog.unreadable", cluster=launcher.cluster.name, cause=str(error))
        return []


def machines_of(launcher: Launcher) -> list[Machine]:
    try:
        return launcher.provider.machines()
    except ProviderError as error:
        message = f"cluster {launcher.cluster.name!r}: its provider lists no machines: {error}"
        raise JobError(message, "ClusterUnavailable") from error


def _facts(
    launcher: Launcher, inventory: Inventory, launches: list[Launch], now: float
) -> Iterator[tuple[Launch, Facts]]:
    settings, job_seconds = launcher.settings, launcher.job.context.settings.job_timeout_seconds
    timeouts = steps.Timeouts(
        settings.launch_timeout_seconds,
        settings.registration_timeout_seconds,
        create_seconds=max(settings.launch_timeout_seconds, job_seconds),
    )
    gap = 2 * settings.sweep_seconds + job_seconds
    empty_since = launcher.launches.empty_since(inventory.empty_nodes(), now, gap)
    drain = until_it_works(lambda: drains.under_way(launcher.job.redis, launcher.cluster.name))
    for launch, facts in inventory.facts(launches, timeouts, empty_since):
        if drain and drain.holds(launch):
            facts = dataclasses.replace(facts, is_held=True)
        if drain and drain.has_emptied(launch):
            facts = dataclasses.replace(facts, may_disrupt=True)
        elif facts.may_disrupt and launcher.upkeep_gate.is_outside_windows():
            facts = dataclasses.replace(facts, may_disrupt=False)
        yield launch, facts


def _advance_all(
    launcher: Launcher, inventory: Inventory, launches: list[Launch], now: float
) -> None:
    has_cordoned = False
    for launch, facts in _facts(launcher, inventory, launches, now):
        if Action.CORDON in _advance(launcher, launch, facts) and facts.node:
            inventory.begin_disruption(facts.node)
            has_cordoned = True
    if has_cordoned:
        launcher.call(delay_seconds=steps.CORDON_SECONDS)


def _advance(launcher: Launcher, launch: Launch, facts: Facts) -> list[Action]:
    """Take a launch's steps until it has to wait. Gives the actions that were tried."""
    tried: list[Action] = []
    while step := steps.next_step(launch, facts):
        if step.action in tried and step.action is not Action.STORE:
            break  # an admission webhook undoes the write
        tried.append(step.action)
        try:
            node = acting.take(launcher, launch, step, facts.node)
        except ProviderError as error:
            log.warning(
                "launch.step_failed", launch=launch.id, step=step.action.name, cause=str(error)
            )
            if step.action is not Action.REGISTER:
                break
            facts = dataclasses.replace(facts, can_register=False)
            continue
        if step.action is Action.FORGET:
            break
        launch = launcher.launches.store(launch, step.then)
        if launch != step.then:  # a consumer has moved it on meanwhile
            break
        launcher.blame(launch, step.strikes)
        if step.strikes:
            launcher.plan_again(launcher.settings.mode, launcher.job.sender)
        if step.action in (Action.DELETE_MACHINE, Action.DELETE_NODE):
            break
        facts = dataclasses.replace(facts, node=node)
    return tried

"""Takes launches on from their create: registration, initialization, time-outs. Needs the lease."""

import structlog
from msgspec.structs import replace

from fleetcrew.jobs.provision import lifecycle
from fleetcrew.jobs.provision.launches import Launch
from fleetcrew.jobs.provision.lifecycle import Node
from fleetcrew.jobs.provision.sites import INITIALIZED
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.nodes import NODE
from fleetcrew.providers.base import Machine, ProviderError

from .launcher import Launcher

log = structlog.get_logger(__name__)


def tend(launcher: Launcher) -> None:
    if not (launches := launcher.launches.all()):
        return
    nodes = launcher.live.reduce(Listing(NODE, Node), list)
    ours = {node.launch_id: node for node in nodes}
    unclaimed = {n.spec.provider_id: n for n in nodes if n.spec.provider_id and not n.launch_id}
    for launch in launches:
        try:
            if node := ours.get(launch.id):
                _initialize(launcher, launch, node)
            elif launch.state == "Initialized":
                launcher.launches.forget(launch)
            elif (
                machine := launcher.provider.find(launch.id)
            ) and machine.provider_id in unclaimed:
                _register(launcher, launch, unclaimed.pop(machine.provider_id))
            elif launch.state == "Failed":
                _clear(launcher, launch, machine)
            else:
                _await_node(launcher, launch, machine)
        except ProviderError as error:
            log.warning("launch.not_tended", launch=launch.id, cause=str(error))


def _registered(launch: Launch, node: Node) -> Launch:
    """Also one that was given up: its Node may hold pods by now."""
    return replace(launch, state="Registered", provider_id=node.spec.provider_id, error=None)


def _register(launcher: Launcher, launch: Launch, node: Node) -> None:
    with launcher.writing(node.name, node.metadata.uid, f"launch {launch.id}", "Registered"):
        launcher.provider.confirm(launch.id)
        launcher.patch(node, lifecycle.registration(node, launch))
    launcher.launches.move(launch, _registered(launch, node))


def _initialize(launcher: Launcher, launch: Launch, node: Node) -> None:
    now_is, has_started = _registered(launch, node), lifecycle.has_started(node, launch)
    if has_started and not node.is_initialized:
        with launcher.writing(node.name, node.metadata.uid, f"launch {launch.id}", "Initialized"):
            launcher.patch(node, {"metadata": {"labels": {INITIALIZED: "true"}}})
    if has_started or node.is_initialized:
        now_is = replace(now_is, state="Initialized")
    launcher.launches.move(launch, now_is)


def _await_node(launcher: Launcher, launch: Launch, machine: Machine | None) -> None:
    shared, settings, now = launcher.launches, launcher.settings, launcher.launches.now()
    if launch.state == "Planned" and machine:
        found = replace(launch, state="Launched", provider_id=machine.provider_id, launched_at=now)
        shared.move(launch, found)
        return
    if launch.state == "Planned":
        problem, deadline = "was not launched", launch.planned_at + settings.launch_timeout_seconds
    else:
        problem = "has no Node"
        deadline = launch.launched_at + settings.registration_timeout_seconds
    if now > deadline or (launch.state == "Registered" and not machine):
        failed = shared.move(launch, launch.failed("Timeout", f"it {problem} in time"))
        if failed.state == "Failed":
            _clear(launcher, failed, machine)
            launcher.plan_again(settings.mode, launcher.job.sender)


def _clear(launcher: Launcher, launch: Launch, machine: Machine | None) -> None:
    """A create that was never answered may yet arrive, so it is looked for a while longer."""
    if machine:
        with launcher.writing(launch.name, launch.id, "its launch has failed", "Deleted"):
            launcher.provider.delete(launch.id)
        return
    watched_until = launch.planned_at + 2 * launcher.settings.launch_timeout_seconds
    if launch.launched_at or launcher.launches.now() > watched_until:
        launcher.launches.forget(launch)

"""Takes launches on from their create: registration, initialization, time-outs. Needs the lease."""

import structlog
from msgspec.structs import replace

from fleetcrew.jobs.provision import lifecycle
from fleetcrew.jobs.provision.launches import Launch
from fleetcrew.kube.labels import INITIALIZED
from fleetcrew.model.node import Node
from fleetcrew.providers.base import Machine, ProviderError

from .launcher import Launcher

log = structlog.get_logger(__name__)


def reconcile(launcher: Launcher) -> None:
    if not (launches := launcher.launches.all()):
        return
    nodes = launcher.nodes
    ours = {lifecycle.launch_id(node): node for node in nodes}
    unclaimed = {
        n.spec.provider_id: n for n in nodes if n.spec.provider_id and not lifecycle.launch_id(n)
    }
    for launch in launches:
        try:
            if node := ours.get(launch.id):
                _initialize(launcher, launch, node)
            elif launch.state == "Initialized":
                launcher.launches.forget(launch)
            else:
                machine = launcher.provider.find(launch.id)
                node = unclaimed.pop(machine.provider_id, None) if machine else None
                if not (
                    node and lifecycle.may_register(node) and _register(launcher, launch, node)
                ):
                    _reconcile_unregistered(launcher, launch, machine, node)
        except ProviderError as error:
            log.warning("launch.not_reconciled", launch=launch.id, cause=str(error))


def _registered(launch: Launch, node: Node) -> Launch:
    """Also one that was given up: its Node may hold pods by now."""
    return replace(launch, state="Registered", provider_id=node.spec.provider_id, error=None)


def _register(launcher: Launcher, launch: Launch, node: Node) -> bool:
    try:
        with launcher.writing(node.name, node.metadata.uid, f"launch {launch.id}", "Registered"):
            launcher.provider.confirm(launch.id)
            launcher.patch(node, lifecycle.registration(node, launch))
    except ProviderError as error:
        log.warning("launch.not_registered", launch=launch.id, cause=str(error))
        return False
    launcher.launches.move(launch, _registered(launch, node))
    return True


def _initialize(launcher: Launcher, launch: Launch, node: Node) -> None:
    now_is, has_started = _registered(launch, node), lifecycle.has_started(node, launch)
    if has_started and not lifecycle.is_initialized(node):
        with launcher.writing(node.name, node.metadata.uid, f"launch {launch.id}", "Initialized"):
            launcher.patch(node, {"metadata": {"labels": {INITIALIZED: "true"}}})
    if has_started or lifecycle.is_initialized(node):
        now_is = replace(now_is, state="Initialized")
    launcher.launches.move(launch, now_is)


def _reconcile_unregistered(
    launcher: Launcher, launch: Launch, machine: Machine | None, node: Node | None
) -> None:
    if launch.state != "Failed":
        launch = _awaited(launcher, launch, machine)
    if launch.state != "Failed":
        return
    if machine is None:
        _forget_in_time(launcher, launch)
    elif node is None or _is_unused(launcher, node):
        with launcher.writing(launch.name, launch.id, "its launch has failed", "Deleted"):
            launcher.provider.delete(launch.id)


def _awaited(launcher: Launcher, launch: Launch, machine: Machine | None) -> Launch:
    shared, settings, now = launcher.launches, launcher.settings, launcher.launches.now()
    if launch.state == "Planned" and machine:
        return shared.move(launch, launch.launched(machine.provider_id, now))
    if launch.state == "Planned":
        step, deadline = "launched", launch.planned_at + settings.launch_timeout_seconds
    else:
        step, deadline = "registered", launch.launched_at + settings.registration_timeout_seconds
    if now > deadline or (launch.state == "Registered" and not machine):
        launch = shared.move(launch, launch.failed("Timeout", f"it was not {step} in time"))
        if launch.state == "Failed":
            launcher.plan_again(settings.mode, launcher.job.sender)
    return launch


def _is_unused(launcher: Launcher, node: Node) -> bool:
    return (
        lifecycle.awaits_registration(node)
        and not launcher.has_work_on(node)
        and launcher.is_unchanged(node)
    )


def _forget_in_time(launcher: Launcher, launch: Launch) -> None:
    """A create may be under way for as long as a job runs, however old its plan is."""
    shared, now = launcher.launches, launcher.launches.now()
    job_seconds = launcher.job.context.settings.job_timeout_seconds
    watch_seconds = max(launcher.settings.launch_timeout_seconds, job_seconds)
    if launch.launched_at or 0 < launch.given_up_at < now - watch_seconds:
        shared.forget(launch)
    elif not launch.given_up_at:
        shared.move(launch, replace(launch, given_up_at=now))

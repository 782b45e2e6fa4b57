"""Drains a channel of launch batches. Every create is started before any is awaited."""

import concurrent.futures
import dataclasses
import functools
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec
import structlog
from msgspec.structs import replace

from fleetcrew.errors import JobError
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.set_aside import Strike
from fleetcrew.providers.base import InsufficientCapacityError, ProviderError, RetryableError
from fleetcrew.queue import cancellation
from fleetcrew.queue.channel import Delivery, Outcome, Receiver
from fleetcrew.queue.connection import until_it_works
from fleetcrew.state import audit
from fleetcrew.state.gate import Gate, Write

from . import reconciling
from .launcher import Launcher

_THREADS = 32
_RETRY_SECONDS = 3

_Creates = list[Future[Launch | None]]

log = structlog.get_logger(__name__)


def drain(launcher: Launcher, name: str) -> None:
    lease_seconds = launcher.settings.batch_lease_seconds
    channel, held = Receiver(launcher.job.redis, name, lease_seconds), []
    may_create = functools.cache(lambda: _has_caught_up(launcher))
    with ThreadPoolExecutor(_THREADS) as threads:
        while isinstance(delivery := channel.receive(), Delivery):
            if not may_create():
                channel.give_back(delivery, _RETRY_SECONDS)
                break
            batch = delivery.body
            gate = dataclasses.replace(launcher.gate, job=batch["job"], sender=batch["sender"])
            creates = [threads.submit(_create, launcher, gate, each) for each in batch["launches"]]
            held.append((delivery, creates))
        while held:
            concurrent.futures.wait([c for _, creates in held for c in creates], lease_seconds / 3)
            held = [batch for batch in held if not _settle(channel, *batch)]


def _has_caught_up(launcher: Launcher) -> bool:
    """Redis may have gone back in time since the plan, and then knows too few machines."""
    try:
        if reconciling.knows_every_machine(launcher):
            return True
        with launcher.lease() as is_ours:
            if is_ours:
                reconciling.reconcile(launcher, will_buy=True)
            return is_ours
    except JobError as error:
        log.warning("launch.not_reconciled", cluster=launcher.cluster.name, cause=str(error))
        return False


def _settle(channel: Receiver, delivery: Delivery, creates: _Creates) -> bool:
    if not all(create.done() for create in creates):
        channel.renew(delivery)
        return False
    launches = [launch for create in creates if (launch := create.result())]
    if any(launch.state == "Planned" for launch in launches):
        channel.give_back(delivery, _RETRY_SECONDS)
    else:
        channel.ack(
            delivery, Outcome(msgspec.to_builtins([launch.report() for launch in launches]))
        )
    return True


def _create(launcher: Launcher, gate: Gate, launch_id: str) -> Launch | None:
    """It stays `Planned` if the outcome is not known."""
    shared = launcher.launches
    if (launch := shared.get(launch_id)) is None or launch.state != "Planned":
        return launch
    was_tried = shared.is_reserved(launch_id)
    need = "a drain needs" if launch.is_for_drain else "pending pods need"
    reason = f"{need} {launch.offering} in the pool {launch.pool}"
    write = Write(kind="Node", namespace="", name=launch.name, uid=launch.id, reason=reason)
    try:
        objection = shared.admit_create(gate, write, launch)
    except JobError as error:
        return _fail(launcher, launch, error.code, error.message, was_tried=was_tried)
    if objection == "state":  # it has moved on since it was read; only the guard can know
        return shared.get(launch_id)
    if objection:
        message = f"it would pass the pool's {objection.replace(' ', ' of ', 1)}"
        return _fail(launcher, launch, "LimitExceeded", message, was_tried=was_tried)
    try:
        provider_id = launcher.provider.create(launch)
    except RetryableError as error:
        gate.record(write, audit.UNKNOWN, str(error))
        return launch
    except ProviderError as error:
        gate.record(write, error.code, str(error))
        return _refused(launcher, gate, launch, error, was_tried=was_tried)
    gate.record(write, "Launched", provider_id)
    return shared.move(launch, launch.launched(provider_id, shared.now()))


def _refused(
    launcher: Launcher, gate: Gate, launch: Launch, error: ProviderError, *, was_tried: bool
) -> Launch:
    launcher.blame(launch, [Strike("offering", launch.offering, f"a create failed: {error}")])
    failed = _fail(launcher, launch, error.code, str(error), was_tried=was_tried)
    # Any other cause, such as a wrong login, may fail every offering. The sweep sets that pace.
    is_sold_out = isinstance(error, InsufficientCapacityError)
    if is_sold_out and not (launch.is_for_drain or _is_cancelled(gate)):
        launcher.plan_again("Launch", gate.sender)
    return failed


def _is_cancelled(gate: Gate) -> bool:
    return until_it_works(lambda: cancellation.is_asked_for(gate.client, gate.job))


def _fail(
    launcher: Launcher, launch: Launch, code: str, message: str, *, was_tried: bool
) -> Launch:
    """After an earlier try a machine may exist all the same, so the provider is asked first."""
    shared, failed = launcher.launches, launch.failed(code, message)
    return shared.move(launch, failed if was_tried else replace(failed, given_up_at=shared.now()))

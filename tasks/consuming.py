"""Drains a channel of launch batches. Every create is started before any is awaited."""

import concurrent.futures
import dataclasses
from concurrent.futures import Future, ThreadPoolExecutor

from fleetcrew.errors import JobError
from fleetcrew.jobs.provision.launches import Launch
from fleetcrew.providers.base import InsufficientCapacityError, ProviderError, RetryableError
from fleetcrew.queue.channel import Delivery, Outcome, Receiver
from fleetcrew.state import audit
from fleetcrew.state.gate import Gate, Write

from .launcher import Launcher

_THREADS = 32
_RETRY_SECONDS = 3

_Creates = list[Future[Launch | None]]


def drain(launcher: Launcher, name: str) -> None:
    lease_seconds = launcher.settings.batch_lease_seconds
    channel, held = Receiver(launcher.job.redis, name, lease_seconds), []
    with ThreadPoolExecutor(_THREADS) as threads:
        while isinstance(delivery := channel.receive(), Delivery):
            batch = delivery.body
            gate = dataclasses.replace(launcher.gate, job=batch["job"], sender=batch["sender"])
            creates = [threads.submit(_create, launcher, gate, each) for each in batch["launches"]]
            held.append((delivery, creates))
        while held:
            concurrent.futures.wait([c for _, creates in held for c in creates], lease_seconds / 3)
            held = [batch for batch in held if not _settle(channel, *batch)]


def _settle(channel: Receiver, delivery: Delivery, creates: _Creates) -> bool:
    if not all(create.done() for create in creates):
        channel.renew(delivery)
        return False
    launches = [launch for create in creates if (launch := create.result())]
    if any(launch.state == "Planned" for launch in launches):
        channel.give_back(delivery, _RETRY_SECONDS)
    else:
        channel.ack(delivery, Outcome([launch.report() for launch in launches]))
    return True


def _create(launcher: Launcher, gate: Gate, launch_id: str) -> Launch | None:
    """It stays `Planned` if the outcome is not known."""
    shared = launcher.launches
    if (launch := shared.get(launch_id)) is None or launch.state != "Planned":
        return launch
    was_tried = shared.is_reserved(launch_id)
    reason = f"pending pods need {launch.offering} in the pool {launch.pool}"
    write = Write(kind="Node", namespace="", name=launch.name, uid=launch.id, reason=reason)
    try:
        objection = shared.admit_create(gate, write, launch)
    except JobError as error:
        return shared.move(launch, launch.failed(error.code, error.message))
    if objection == "state":  # it has moved on since it was read; only the guard can know
        return shared.get(launch_id)
    if objection:
        message = f"it would pass the pool's {objection.replace(' ', ' of ', 1)}"
        return shared.move(launch, launch.failed("LimitExceeded", message))
    try:
        machine = launcher.provider.create(launch)
    except RetryableError as error:
        gate.record(write, audit.UNKNOWN, str(error))
        return launch
    except ProviderError as error:
        gate.record(write, error.code, str(error))
        return _refused(launcher, gate, launch, error, release=not was_tried)
    gate.record(write, "Launched", machine.provider_id)
    return shared.move(launch, launch.launched(machine.provider_id, shared.now()))


def _refused(
    launcher: Launcher, gate: Gate, launch: Launch, error: ProviderError, *, release: bool
) -> Launch:
    """After an earlier try a machine may exist all the same, so then the sweep releases it."""
    is_sold_out = isinstance(error, InsufficientCapacityError)
    if is_sold_out:
        launcher.launches.mark_sold_out(launch.offering)
    failed = launcher.launches.move(launch, launch.failed(error.code, str(error)), release=release)
    if is_sold_out:
        launcher.plan_again("Launch", gate.sender)
    return failed

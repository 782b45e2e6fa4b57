"""Plans, fills and closes a channel, and looks in on it until it is drained."""

import uuid
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from fleetcrew.jobs.launching import launch
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.provision.result import LaunchReport, ProvisionResult
from fleetcrew.queue.channel import Receiver, Sender
from fleetcrew.queue.connection import until_it_works
from fleetcrew.runs import provision
from fleetcrew.state import launch_calls, set_aside, windows
from fleetcrew.state.launches import Launches, Order

from .. import base
from . import reconciling
from .launcher import Launcher

_LOOK_SECONDS = 1
_MAX_CONSUMERS = 8


def work(request: ProvisionRequest, job: base.RunningJob) -> ProvisionResult:
    if request.cluster is None or job.context.cluster(request.cluster).snapshot:
        return provision.run(request, job.context)
    if seconds := windows.seconds_left(job.redis, request.cluster, request.mode, job.id):
        raise base.PostponedError(seconds)
    shared = Launches(job.redis, request.cluster, job.id)
    if not request.writes:
        return _plan(request, job, shared).result
    if (order := shared.order()) is None:
        job.gate(request.cluster, "launch").check()
    launcher = Launcher(job, request.cluster)
    if order is None or not order.channel:
        with launcher.lease() as is_ours:
            if not is_ours:
                raise base.PostponedError(_LOOK_SECONDS)
            # Read again: an earlier try may have saved its order until we took its lease.
            order = shared.order() or _order(request, launcher)
            if not order.launches:
                return replace(order.result, launches=[])
            _send(order, launcher)
        raise base.PostponedError(_LOOK_SECONDS, stays_running=True)
    return _outcome(order, launcher)


def _plan(request: ProvisionRequest, job: base.RunningJob, shared: Launches) -> provision.Planned:
    now = shared.now()
    aside = until_it_works(lambda: set_aside.in_force(job.redis, str(request.cluster), now))
    return provision.plan(request, job.context, provision.Ordered(shared.all(), aside, now))


def _order(request: ProvisionRequest, launcher: Launcher) -> Order:
    if launcher.job.sender == launch_calls.SENDER and launcher.source.may_lag():
        # Each sweep asks again for a pod that no node would help, and that must cost no list.
        glance = _plan(request, launcher.job, launcher.launches).result
        if not glance.nodes:
            return Order(glance, [])
    reconciling.reconcile(launcher, will_buy=True)
    result, offers = _plan(request, launcher.job, shared := launcher.launches)
    ids = [uuid.uuid4().hex for _ in result.nodes]
    order = Order(result, launch.of_plan(result, ids, offers, shared.now()))
    if order.launches:
        launcher.gate.commit()
        shared.begin(order)
    return order


def _send(order: Order, launcher: Launcher) -> None:
    name, batches = fill_channel(order.launches, launcher)
    launcher.launches.revise(replace(order, channel=name))
    call_consumers(name, batches, launcher)


def fill_channel(launches: Sequence[Launch], launcher: Launcher) -> tuple[str, int]:
    """A try that dies here leaves a channel that closes itself. The next repeats the same ids."""
    job, alike = launcher.job, defaultdict(list)
    for each in launches:
        alike[tuple(each.labels.items())].append(each.id)
    name = f"{launcher.cluster.name}/{uuid.uuid4()}"
    # As long as the planner's lease, so that a slow Redis cannot close it under a living try.
    channel = Sender.open(job.redis, name, job.context.settings.job_timeout_seconds)
    assert channel
    for number, ids in enumerate(alike.values()):
        channel.send(str(number), {"job": job.id, "sender": job.sender, "launches": ids})
    channel.close()
    return name, len(alike)


def call_consumers(channel: str, batches: int, launcher: Launcher) -> None:
    for _ in range(min(batches + 1, _MAX_CONSUMERS)):
        launcher.call(channel)


def _outcome(order: Order, launcher: Launcher) -> ProvisionResult:
    channel, shared = Receiver(launcher.job.redis, order.channel), launcher.launches
    if not channel.is_drained():
        if channel.wants_a_consumer():
            launcher.call(order.channel)
        raise base.PostponedError(_LOOK_SECONDS, stays_running=True)
    settled = [each for outcome in channel.outcomes().values() for each in outcome.result or ()]
    reports = {report.id: report for report in msgspec.convert(settled, list[LaunchReport])}
    for planned in order.launches:
        if planned.id not in reports:
            given_up = planned.failed("Retryable", "no delivery of its batch got a clear answer")
            reports[planned.id] = shared.move(planned, given_up).report()
    return replace(order.result, launches=[reports[each.id] for each in order.launches])

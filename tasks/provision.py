"""Plans, fills and closes a channel, and looks in on it until it is drained."""

import uuid
from collections import defaultdict

import msgspec
from msgspec.structs import replace

from fleetcrew.jobs.provision import launches
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.provision.result import LaunchReport, ProvisionResult
from fleetcrew.queue.channel import Receiver, Sender
from fleetcrew.runs import provision
from fleetcrew.state import launch_calls, windows
from fleetcrew.state.launches import Launches, Order

from . import base, internal, reconciling
from . import launch as launch_task
from .launcher import Launcher

_LOOK_SECONDS = 1
_MAX_CONSUMERS = 8


def _work(request: ProvisionRequest, job: base.RunningJob) -> ProvisionResult:
    if request.cluster is None or job.context.cluster(request.cluster).snapshot:
        return provision.run(request, job.context)
    if seconds := windows.seconds_left(job.redis, request.cluster, request.mode, job.id):
        raise base.PostponedError(seconds)
    shared = Launches(job.redis, request.cluster, job.id)
    if not request.writes:
        return provision.plan(request, job.context, shared.all(), shared.sold_out()).result
    if (order := shared.order()) is None:
        job.gate(request.cluster, "launch").check()
    launcher = Launcher(job, request.cluster)
    if order is None or not order.channel:
        with launcher.lease() as is_ours:
            if not is_ours:
                raise base.PostponedError(_LOOK_SECONDS)
            # Read again: an earlier try may have saved its order until we took its lease.
            order = shared.order() or _plan(request, launcher)
            if not order.launches:
                return replace(order.result, launches=[])
            _send(order, launcher)
        raise base.PostponedError(_LOOK_SECONDS, stays_running=True)
    return _outcome(order, launcher)


def _plan(request: ProvisionRequest, launcher: Launcher) -> Order:
    shared = launcher.launches
    reconciling.reconcile(launcher)
    context = launcher.job.context
    result, offers, view = provision.plan(request, context, shared.all(), shared.sold_out())
    launcher.observe(view, offers)
    ids = [uuid.uuid4().hex for _ in result.nodes]
    planned = launches.of_plan(result.nodes, ids, offers, shared.now())
    order = Order(result, planned)
    if planned:
        shared.begin(order)
    return order


def _send(order: Order, launcher: Launcher) -> None:
    """A try that dies here leaves a channel that closes itself. The next repeats the same ids."""
    job, alike = launcher.job, defaultdict(list)
    for launch in order.launches:
        alike[tuple(launch.labels.items())].append(launch.id)
    name = f"{launcher.cluster.name}/{uuid.uuid4()}"
    # As long as the planner's lease, so that a slow Redis cannot close it under a living try.
    channel = Sender.open(job.redis, name, job.context.settings.job_timeout_seconds)
    assert channel
    for number, ids in enumerate(alike.values()):
        channel.send(str(number), {"job": job.id, "sender": job.sender, "launches": ids})
    channel.close()
    launcher.launches.revise(replace(order, channel=name))
    for _ in range(min(len(alike) + 1, _MAX_CONSUMERS)):
        launcher.call(name)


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
            written = shared.move(planned, given_up).report()
            reports[planned.id] = msgspec.convert(written, LaunchReport)
    return replace(order.result, launches=[reports[launch.id] for launch in order.launches])


base.register(provision.KIND, _work)
internal.register(launch_calls.KIND, launch_calls.LaunchCall, launch_task.work)

"""One look of a drain's job: under the planner's lease, it takes actions until it has to wait."""

import dataclasses
import functools
import time

import structlog
from msgspec.structs import replace

from fleetcrew.errors import JobError
from fleetcrew.jobs.consolidate import drain as states
from fleetcrew.jobs.consolidate.drain import Action, Drain, Seen
from fleetcrew.jobs.consolidate.request import ConsolidateRequest
from fleetcrew.jobs.consolidate.result import ConsolidateResult
from fleetcrew.kube import values
from fleetcrew.model.node import NODE, Node
from fleetcrew.providers.base import FatalError, ProviderError, RetryableError
from fleetcrew.queue.connection import until_it_works
from fleetcrew.state import drains
from fleetcrew.state.launches import LeaseLostError

from .. import base
from . import acting, choosing
from .drainer import Drainer

_LOOK_SECONDS = 2
# A look may list every pod. It takes at most a fifth of the time, and of the planner's lease.
_REST_AFTER_A_LOOK, _LONGEST_REST_SECONDS = 4, 60

log = structlog.get_logger(__name__)


def look_in(request: ConsolidateRequest, job: base.RunningJob) -> ConsolidateResult:
    began_at, name = time.monotonic(), str(request.cluster)
    if _own(drains.stored(job.redis, name), job) is None:
        job.gate(name, "drain").check()
    drainer = Drainer(request, job)
    with drainer.launcher.lease() as is_ours:
        try:
            if is_ours and (drain := _look(drainer)).stage == "Ended":
                return replace(drain.first_plan, drains=list(drain.reports))
        except LeaseLostError:
            log.warning("drain.lease_lost", cluster=name)
    rest = min(_REST_AFTER_A_LOOK * (time.monotonic() - began_at), _LONGEST_REST_SECONDS)
    raise base.PostponedError(max(rest, _LOOK_SECONDS), stays_running=True)


def _own(drain: Drain | None, job: base.RunningJob) -> Drain | None:
    return drain if drain and drain.job == job.id else None


def _look(drainer: Drainer) -> Drain:
    job, name = drainer.job, str(drainer.request.cluster)
    if drain := _own(drains.stored(job.redis, name), job):
        return (
            _plan_again(drainer, drain) if drain.stage == "Planning" else _advance(drainer, drain)
        )
    if other := until_it_works(lambda: drains.under_way(job.redis, name)):
        message = f"the job {other.job} is draining this cluster; send this one when it has ended"
        raise JobError(message, "Conflict")
    if (drain := choosing.next_drain(drainer, None)).stage == "Ended":
        return drain
    drainer.gate.commit()
    return _advance(drainer, drainer.drains.store(drain))


def _plan_again(drainer: Drainer, drain: Drain) -> Drain:
    """A failed job has no result, which would hide the steps that it has carried out."""
    try:
        drainer.gate.check()
        drain = choosing.next_drain(drainer, drain)
    except LeaseLostError:
        raise
    except JobError as error:
        now = drainer.launcher.launches.now()
        drain = drain.ended_with(f"No further step was begun: {error.message}.", now)
    return drainer.drains.store(drain)


def _advance(drainer: Drainer, drain: Drain) -> Drain:
    """Whatever goes wrong, the record says so, and the next look undoes what has been done."""
    progress = acting.Progress(drainer, drainer.drains.store(drain))
    try:
        _take_actions(progress, _seen(drainer, drain))
    except LeaseLostError:
        raise
    except (JobError, ProviderError) as error:
        drain, now = progress.drain, drainer.launcher.launches.now()
        log.warning("drain.interrupted", stage=drain.stage, cause=str(error))
        if drain.stage == "Stopping":
            # Without the record, a sweep goes on trying to uncordon.
            is_hopeless = now > drain.since + states.PATIENCE_SECONDS
            progress.store(drain.reported(now) if is_hopeless else drain)
        elif drain.stage not in ("Planning", "Ended") and not isinstance(error, RetryableError):
            is_fault = isinstance(error, ProviderError)
            progress.store(drain.stopping(str(error), now, is_fault=is_fault))
    return progress.drain


def _take_actions(progress: acting.Progress, seen: Seen) -> None:
    patched: set[tuple[Action, str]] = set()
    while step := states.next_action(progress.drain, seen):
        if step.node and (step.action, step.node.name) in patched:
            raise FatalError("an admission webhook undoes our change to the node")
        if step.node:
            patched.add((step.action, step.node.name))
            seen = dataclasses.replace(
                seen, nodes={**seen.nodes, step.node.name: progress.patch(step)}
            )
        elif step.pod:
            seen = dataclasses.replace(seen, asked={*seen.asked, *progress.evict(step, seen.now)})
        elif step.action is Action.ORDER:
            progress.order(step)
            if step.then.launches:
                return  # they were not among those that were seen
        else:
            progress.store(step.then)
            if step.action is Action.SWEEP:
                progress.call_sweep()


def _seen(drainer: Drainer, drain: Drain) -> Seen:
    from fleetcrew.jobs.consolidate import decision  # loads numpy and HiGHS

    launcher, halt = drainer.launcher, ""
    now = launcher.launches.now()
    try:
        drainer.gate.check()
    except JobError as error:
        halt = error.message
    found = (values.convert(launcher.live.get(NODE, "", n) or {}, Node) for n in drain.nodes)

    @functools.cache
    def why_not_movable() -> str | None:
        facts = drainer.facts
        return decision.why_not_movable(facts.keeping, facts.options, list(drain.nodes))

    return Seen(
        now=now,
        halt=halt,
        launches={each.id: each for each in launcher.launches.all()},
        nodes={n.name: n for n in found if n.name and n.metadata.uid == drain.nodes[n.name]},
        cluster=lambda: drainer.facts.keeping,
        why_not_movable=why_not_movable,
    )

"""What every job's task does around its work: claim, run, store the outcome."""

import functools
import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import celery
import msgspec
import redis
import structlog
from celery.exceptions import Ignore

from fleetcrew.clusters.fleet import Fleet
from fleetcrew.documents import json_text
from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.request import Request
from fleetcrew.jobs.result import Record
from fleetcrew.queue import message, names, records, tries
from fleetcrew.queue.celery_app import App
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.tries import Claim, ClaimState, Delivery
from fleetcrew.runs import fleets
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind
from fleetcrew.settings.schema import DNS_LABEL, Settings
from fleetcrew.state import launch_calls
from fleetcrew.state.gate import Gate
from fleetcrew.state.mirror.source import Mirror
from fleetcrew.state.pauses import Action

from .breaker import Breaker
from .fleet import FleetJob

R = TypeVar("R", bound=Request)
_Outcome = bytes | JobError

# The other codes' messages may quote the request.
_LOGGED_MESSAGES = ("ClusterUnavailable", "WorkerLost", "Timeout")

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class RunningJob:
    id: str
    context: Context
    redis: redis.Redis
    sender: str
    tries: int
    latest_settings: Callable[[], Settings] | None = None

    @property
    def schedule(self) -> str:
        """The name of the one that sent it, or nothing."""
        kind, _, name = self.sender.partition(":")
        return name if kind == "schedule" else ""

    def gate(self, cluster: str, action: Action, *, is_dry_run: bool = False) -> Gate:
        return Gate(
            client=self.redis,
            settings=self.context.settings,
            cluster=self.context.cluster(cluster),
            action=action,
            job=self.id,
            sender=self.sender,
            is_dry_run=is_dry_run,
            latest_settings=self.latest_settings,
        )


class PostponedError(Exception):
    """Raised by a job that must wait: it is queued again, and holds no slot meanwhile."""

    def __init__(self, seconds: float, *, stays_running: bool = False) -> None:
        self.seconds, self.stays_running = seconds, stays_running


def register(kind: Kind[R], work: Callable[[R, RunningJob], Record] | None = None) -> None:
    """Declare a kind's task. Without `work` it does just what `fleetcrew.run` does."""

    def task(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        attempt = _Attempt(self.app, self.request, kind, [*arguments, *keywords.values()])
        return attempt.make(work or (lambda request, job: kind.run(request, job.context)))

    celery.shared_task(
        name=names.task(kind.name),
        bind=True,
        throws=(JobError,),
        Request="fleetcrew.workers.request:JobRequest",
    )(task)


class _Attempt:
    def __init__(self, app: App, sent: Any, kind: Kind[Any], arguments: list[Any]) -> None:
        self._app = app
        self._kind = kind
        self._arguments = arguments
        self._has_record = bool(sent.get(message.RECORD_HEADER))
        self._is_awaited = (sent.delivery_info or {}).get("routing_key") == names.CALLS
        self._delivery = Delivery(
            job_id=sent.id,
            kind=kind.name,
            tag=sent.properties["delivery_tag"],
            worker=f"{socket.gethostname()}:{os.getppid()}",
            sender=None if self._has_record else "celery",
            cluster=None if self._has_record else _cluster_named_in(arguments),
        )
        self._log = log.bind(job=sent.id, kind=kind.name)

    def make(self, work: Callable[[Any, RunningJob], Record]) -> Any:
        claim = tries.claim(self._app.redis, self._app.settings, self._delivery)
        started_at = time.monotonic()
        if (outcome := self._outcome(work, claim)) is None:
            raise Ignore
        if not self._finish(outcome):
            return self._answer(self._stored_outcome())
        self._report(outcome, round(time.monotonic() - started_at, 3))
        return self._answer(outcome)

    def _outcome(self, work: Callable[[Any, RunningJob], Record], claim: Claim) -> _Outcome | None:
        """None if another try will end the job."""
        match claim.state:
            case ClaimState.ELSEWHERE:
                return None
            case ClaimState.RUN:
                return self._run(work, claim)
            case ClaimState.ENDED:
                return self._stored_outcome()
            case ClaimState.LATE:
                return JobError("its caller had stopped waiting", "Timeout")
        advice = "see whether the workers run out of memory"
        return JobError(
            f"its worker died in each of {tries.MAX_TRIES} tries; {advice}", "WorkerLost"
        )

    def _finish(self, outcome: _Outcome) -> bool:
        """A stock client's job keeps its lease until Celery's backend has the outcome too."""
        lease = self._delivery.tag if self._has_record else None
        app, job_id = self._app, self._delivery.job_id
        return tries.finish(app.redis, app.settings, job_id, outcome, ending_lease=lease)

    def _run(self, work: Callable[[Any, RunningJob], Record], claim: Claim) -> _Outcome | None:
        try:
            context = self._context()
            given = self._request(claim.request)
            if fleets.is_fleet_request(given):
                fleet_job = FleetJob(self._app, self._kind, self._delivery, claim)
                gathered = fleet_job.advance(given)
                return None if gathered is None else json_text.encode(gathered)
            request = context.parse(self._kind, given)
            self._log = self._log.bind(cluster=request.cluster)
            if request.writes and not claim.may_write:
                raise _not_to_write(claim.sender)
            self._heed_silences(context, request)
            job = RunningJob(
                self._delivery.job_id,
                context,
                self._app.redis,
                claim.sender,
                claim.tries,
                self._app.reloader.settled,
            )
            return json_text.encode(context.stamped(work(request, job)))
        except PostponedError as wait:
            tries.postpone(
                self._app.redis, self._delivery, wait.seconds, stays_running=wait.stays_running
            )
            return None
        except JobError as error:
            return error
        except Exception as bug:
            self._log.exception("job.crashed")
            return JobError(f"a bug in fleetcrew ({type(bug).__name__}); see the worker's log")

    def _heed_silences(self, context: Context, request: Request) -> None:
        breaker = Breaker(self._app.redis, context.settings)
        context.around_request = breaker.around_request
        if request.cluster is None or self._is_awaited:
            return
        cluster = context.cluster(request.cluster)
        if not cluster.snapshot and (
            wait := breaker.seconds_to_wait(cluster, self._delivery.job_id)
        ):
            raise PostponedError(wait)

    def _context(self) -> Context:
        """A launch or a drain that is under way finds its cluster after that has left the fleet."""
        settings = self._app.reloader.refreshed()
        context = Context(settings, mirrored=functools.partial(Mirror, self._app.redis))
        context.before_reading_others = lambda: until_it_works(
            lambda: records.mark_across(self._app.redis, self._delivery.job_id)
        )
        if self._kind.name in ("provision", "consolidate", launch_calls.KIND) and settings.departed:
            context.fleet = Fleet([*Fleet.of(settings), *settings.departed])
        return context

    def _request(self, stored: bytes | None) -> Any:
        if stored is None:
            if len(self._arguments) != 1:
                raise invalid("the task takes the request as its one argument")
            # Celery's JSON has dates and bytes too, and no limit on nesting.
            stored = json_text.encode(self._arguments[0])
        return json_text.decode(stored, object, self._app.settings.document_limits)

    def _stored_outcome(self) -> _Outcome:
        job = until_it_works(lambda: records.get(self._app.redis, self._delivery.job_id))
        if job is None or (outcome := job.error or job.result) is None:
            raise Ignore
        return outcome

    def _answer(self, outcome: _Outcome) -> Any:
        """For Celery's backend, which only a stock client reads."""
        if isinstance(outcome, JobError):
            raise JobError(outcome.message, outcome.code)
        return None if self._has_record else msgspec.json.decode(outcome)

    def _report(self, outcome: _Outcome, seconds: float) -> None:
        if not isinstance(outcome, JobError):
            self._log.info("job.succeeded", seconds=seconds)
            return
        cause = outcome.message if outcome.code in _LOGGED_MESSAGES else message.HIDDEN
        self._log.warning("job.failed", seconds=seconds, code=outcome.code, cause=cause)


def _not_to_write(sender: str) -> JobError:
    return JobError(
        f"the job of {sender} was accepted as one that changes nothing, but this worker's "
        "`defaults` for the cluster make it a write; give `mode: Plan`, or give the gateways and "
        "the workers the same settings",
        "Forbidden",
    )


def _cluster_named_in(arguments: list[Any]) -> str | None:
    match arguments:
        case [{"cluster": str(name)}] if DNS_LABEL.fullmatch(name):
            return name
    return None

"""Accepting jobs. A job is accepted once Redis holds its record and its message."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import redis

from fleetcrew.errors import JobError
from fleetcrew.queue import maxmemory, message, names
from fleetcrew.queue.job import Job
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.settings import Settings

_accept = Script("accept", uses=("delivery", "shares", "records"))
_withdraw = Script("withdraw")


class RedisFullError(JobError):
    def __init__(self) -> None:
        problem = "Redis is over its maxmemory, and takes no new jobs until workers have drained it"
        super().__init__(problem, "Unavailable")


@dataclass(frozen=True)
class Once:
    """A key under which only the first job counts."""

    key: str
    digest: str
    lasts_ms: int | None = None
    """Default: for as long as that job is kept."""


@dataclass(frozen=True)
class Slot:
    """A schedule's turn for one cluster. It is skipped while the turn before it is unfinished."""

    series: str
    starts_at_ms: int
    every_ms: int
    remember_ms: int


@dataclass(frozen=True, kw_only=True)
class NewJob:
    kind: str
    request: bytes | bytearray
    cluster: str | None
    sender: str
    account: str | None = None
    """Whose share of the queue and the store it takes, if not its sender's."""
    may_write: bool | None = None
    """Whether its sender may change a cluster. None leaves that to the worker's settings."""
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    delay_seconds: float = 0
    once: Once | None = None
    slot: Slot | None = None
    part_of: str | None = None
    """The fleet job that awaits this one."""
    answer_within_seconds: float | None = None
    """Makes it a call: not listed, dropped after this long, and soon forgotten."""
    own_queue: str | None = None
    """For a call that is too slow for the pool of calls."""
    passes_maxmemory: bool = False
    """For the few jobs without which a running one cannot end."""

    @property
    def queue(self) -> str:
        if self.own_queue:
            return self.own_queue
        return self.kind if self.answer_within_seconds is None else names.CALLS

    @property
    def message(self) -> bytes:
        delay_ms = milliseconds(self.delay_seconds)
        return message.build(self.id, self.kind, self.queue, self.cluster, delay_ms)


class Receipt(NamedTuple):
    id: str
    queued: Job | None
    """None if nothing was queued, because `id` is an earlier job or its slot was skipped."""


@contextlib.contextmanager
def refused_when_full() -> Iterator[None]:
    """For the writes of new work, which must not wait for room as if through an outage."""
    try:
        yield
    except redis.ResponseError as error:
        if maxmemory.is_refusal(error):
            raise RedisFullError from None
        raise


@refused_when_full()
def accept(client: redis.Redis, settings: Settings, job: NewJob) -> Receipt:
    within = job.answer_within_seconds
    verdict, job_id, *created_at = _accept(
        client,
        job.message,
        memoryview(job.request),
        id=job.id,
        kind=job.kind,
        queue=job.queue,
        cluster=job.cluster,
        sender=job.sender,
        account=job.account or job.sender,
        is_shared=_is_shared(settings),
        passes_maxmemory=job.passes_maxmemory,
        may_write=None if job.may_write is None else int(job.may_write),
        delay_ms=milliseconds(job.delay_seconds),
        call=None if within is None else {"within_ms": milliseconds(within)},
        once=job.once,
        slot=job.slot,
        part_of=job.part_of,
        max_waiting=settings.max_waiting_jobs,
        max_stored_bytes=settings.max_stored_bytes,
    )
    match verdict:
        case b"accepted":
            queued = Job(
                id=job.id,
                kind=job.kind,
                cluster=job.cluster,
                sender=job.sender,
                created_at=created_at[0] / 1000,
            )
            return Receipt(job.id, queued)
        case b"conflict":
            raise JobError(
                f"Idempotency-Key: job {job_id.decode()} has this key with another request; "
                "use a new key",
                "Conflict",
            )
        case b"queue full":
            raise _full(
                f"{settings.max_waiting_jobs:,} jobs wait in the queue {job.queue}",
                "maxWaitingJobs",
            )
        case b"storage full":
            limit = f"{settings.max_stored_bytes:,} bytes"
            raise _full(f"unfinished requests would pass {limit}", "maxStoredBytes")
        case b"share of queue":
            raise _full(
                f"{job_id.decode()} holds its share of the queue {job.queue}", "maxWaitingJobs"
            )
        case b"share of storage":
            raise _full(f"{job_id.decode()} would pass its share of the store", "maxStoredBytes")
    return Receipt(job_id.decode(), None)


def _is_shared(settings: Settings) -> bool:
    """A token that is the only way in has nobody to leave room for."""
    ways_in = (*settings.tokens, settings.admin_token, settings.grafana_hmac_secret_file)
    return sum(map(bool, ways_in)) > 1


def withdraw(client: redis.Redis, call: NewJob) -> None:
    """So that dead calls do not pile up before the live ones while no worker serves them."""
    _withdraw(client, call.message, id=call.id, kind=call.kind, queue=call.queue)


def _full(problem: str, setting: str) -> JobError:
    message = f"{problem} (the setting {setting}); try again later, or add workers"
    return JobError(message, "Unavailable")

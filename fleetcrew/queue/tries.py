"""The start and the end of a try. Both wait out any outage: an error that escaped here would
become an acknowledged job without a result.
"""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import redis

from fleetcrew.errors import JobError
from fleetcrew.queue import statistics
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.settings import Settings

MAX_TRIES = 3
# How soon a last try asks again for its turn on a worker.
_TURN_DELAY_MS = 250

_claim = Script("claim", uses=("delivery", "shares", "records"))
_finish = Script("finish", uses=("delivery", "shares", "records", "gathering"))
_postpone = Script("postpone", uses=("delivery", "shares", "records"))


class ClaimState(enum.Enum):
    RUN = b"run"
    ENDED = b"ended"
    EXHAUSTED = b"exhausted"
    LATE = b"late"
    ELSEWHERE = b"elsewhere"
    """The message was handed on, or is a second copy: this delivery has nothing to do."""


class Claim(NamedTuple):
    state: ClaimState
    request: bytes | None = None
    sender: str = ""
    tries: int = 0
    may_write: bool = True
    """So it is for a record that does not say: a stock client's, or an older one."""


@dataclass(frozen=True, kw_only=True)
class Delivery:
    job_id: str
    kind: str
    tag: str
    worker: str
    sender: str | None = None
    """Given, with the cluster, only for a message that came without a record."""
    cluster: str | None = None


def claim(client: redis.Redis, settings: Settings, delivery: Delivery) -> Claim:
    state, *found = until_it_works(
        lambda: _claim(
            client,
            id=delivery.job_id,
            kind=delivery.kind,
            tag=delivery.tag,
            worker=delivery.worker,
            sender=delivery.sender,
            cluster=delivery.cluster,
            max_tries=MAX_TRIES,
            turn_delay_ms=_TURN_DELAY_MS,
            timeout_ms=milliseconds(settings.job_timeout_seconds),
        )
    )
    if not found:
        return Claim(ClaimState(state))
    request, sender, tries, may_write = found
    return Claim(ClaimState(state), request, sender.decode(), int(tries), may_write != b"0")


def postpone(
    client: redis.Redis, delivery: Delivery, seconds: float, *, stays_running: bool
) -> None:
    options = {"id": delivery.job_id, "tag": delivery.tag, "delay_ms": milliseconds(seconds)}
    state = "running" if stays_running else "queued"
    until_it_works(lambda: _postpone(client, state=state, **options))


def finish(
    client: redis.Redis,
    settings: Settings,
    job_id: str,
    outcome: bytes | JobError,
    ending_lease: str | None = None,
) -> bool:
    """Store a result or a failure. False if an earlier one, or a cancellation, stands instead."""
    error = outcome if isinstance(outcome, JobError) else None
    won = until_it_works(
        lambda: _finish(
            client,
            error.message.encode(errors="backslashreplace") if error else outcome,
            id=job_id,
            tag=ending_lease,
            code=error.code if error else None,
            retention_ms=milliseconds(settings.job_retention_seconds),
            max_stored_bytes=settings.max_stored_bytes,
            buckets_ms=statistics.DURATION_BUCKETS_MS,
        )
    )
    return bool(won)

"""Calls: jobs whose caller waits, and that are worthless once it has stopped waiting."""

import contextlib
from typing import Any

import msgspec
import redis
from starlette.concurrency import run_in_threadpool

from fleetcrew.documents import json_text
from fleetcrew.errors import JobError
from fleetcrew.gateway import waiting
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.services import Services
from fleetcrew.jobs.request import Result
from fleetcrew.kube import times
from fleetcrew.queue import intake

_DEFAULT_SECONDS = 8
_LONGEST_SECONDS = 60
# Our answer must be on its way before the caller hangs up.
_ANSWER_SHARE = 0.95


def seconds_allowed(timeout: str | None) -> float:
    """From the `?timeout=10s` that Kubernetes clients append."""
    asked = times.duration_seconds(timeout or "")
    return min(asked, _LONGEST_SECONDS) * _ANSWER_SHARE if asked else _DEFAULT_SECONDS


async def call(
    services: Services, caller: Caller, kind: str, request: dict[str, Any], seconds: float
) -> Result:
    new = intake.NewJob(
        kind=kind,
        request=json_text.encode(request),
        cluster=request.get("cluster"),
        sender=caller.sender,
        answer_within_seconds=seconds,
    )
    try:
        _, job = await run_in_threadpool(intake.accept, services.redis, services.settings, new)
    except redis.RedisError as error:
        raise JobError(f"Redis is not available ({type(error).__name__})", "Unavailable") from None
    assert job
    job = await waiting.until_ended(services, job, seconds)
    if job.result:
        return msgspec.json.decode(job.result, type=Result)
    if job.error:
        raise job.error
    with contextlib.suppress(redis.RedisError):
        await run_in_threadpool(intake.withdraw, services.redis, new)
    message = f"no answer in {seconds:g} s; check that a worker serves the queue `calls`"
    raise JobError(message, "Timeout")

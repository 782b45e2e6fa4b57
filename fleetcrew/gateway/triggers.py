"""What the hooks that queue jobs have in common."""

import contextlib
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import redis
from fastapi import APIRouter, Response

from fleetcrew.gateway import bodies, problems, routing, shapes, submission
from fleetcrew.gateway.services import Services, json_response
from fleetcrew.queue import intake, statistics

Ignored = str
"""The reason why an alert or an event makes no job."""


def once(key: str, seconds: float) -> intake.Once:
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()
    return intake.Once(digest, digest="", lasts_ms=round(seconds * 1000))


def answer(services: Services, hook: str, verdicts: Iterable[intake.NewJob | Ignored]) -> Response:
    """If Redis fails midway the sender gets a 503, and its retry finds the keys already used."""
    jobs, ignored = [], []
    for index, verdict in enumerate(verdicts):
        if isinstance(verdict, Ignored):
            ignored.append({"index": index, "reason": verdict})
        else:
            job_id, queued = submission.queue(services, verdict)
            named = {"id": job_id, "kind": verdict.kind, "cluster": verdict.cluster}
            jobs.append(named | {"duplicate": queued is None})
    with contextlib.suppress(redis.RedisError):
        for reason, count in Counter(str(entry["reason"]) for entry in ignored).items():
            statistics.count(services.redis, ("ignored", hook, reason), count)
    return json_response({"jobs": jobs, "ignored": ignored}, 202)


def add_routes(
    router: APIRouter, hook: str, summary: str, endpoint: Callable[..., Any], *methods: str
) -> None:
    for method in methods:
        routing.add_with_optional_cluster(
            router,
            method,
            f"/v1/hooks/{hook}",
            endpoint,
            summary=summary,
            status_code=202,
            response_model=shapes.Triggered,
            responses=problems.documented(400, 401, 403, 404, 413, 415, 503),
            openapi_extra=bodies.ANY_OBJECT | {"security": [{"token": []}]},
        )

"""Which clusters do not answer, shared by all workers.

Losing this costs only time, so a worker that cannot read or write it goes on as if all answered.
"""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import redis

from fleetcrew.queue.scripting import Script, milliseconds

_KEY = "fleetcrew:silence:"
_RECENT = "fleetcrew:recent-silences"
# Counted from the last probe. It outlasts the gap between the turns of a daily schedule.
_KEPT_SECONDS = 25 * 3600
# Enough for a login and one small request.
_GRACE_SECONDS = 5

_silence = Script("silence", package=__package__)


class Silence(NamedTuple):
    must_probe: bool
    wait_seconds: float
    """Until the job should ask again. Zero once waiting is of no more use."""
    is_confirmed: bool
    """It has lasted for a whole request timeout."""
    since: float
    next_probe_at: float
    cause: str


class Silences:
    def __init__(self, client: redis.Redis, timeout_seconds: float) -> None:
        self._client = client
        grace_ms = max(milliseconds(min(_GRACE_SECONDS, timeout_seconds)), 1)
        self._options = {
            "recent": _RECENT,
            "timeout_ms": max(milliseconds(timeout_seconds), 1),
            "grace_ms": grace_ms,
            "interval_ms": 2 * grace_ms,
            "kept_ms": milliseconds(_KEPT_SECONDS),
        }

    def of(self, cluster: str, waiting_job: str | None = None) -> Silence | None:
        """A job waits for a probe that began after it first asked, so old news never fails it."""
        return self._look(cluster, job=waiting_job)

    def suspect(self, cluster: str, overdue_seconds: float) -> Silence | None:
        return self._look(cluster, overdue_ms=milliseconds(overdue_seconds))

    def explain(self, cluster: str, cause: str) -> None:
        with contextlib.suppress(redis.RedisError):
            _silence(self._client, key=_KEY + cluster, cause=cause, **self._options)

    def end(self, cluster: str) -> None:
        with contextlib.suppress(redis.RedisError):
            self._client.delete(_KEY + cluster)
            self._client.zrem(_RECENT, _KEY + cluster)

    def _look(self, cluster: str, **options: Any) -> Silence | None:
        try:
            found = _silence(self._client, key=_KEY + cluster, **self._options, **options)
        except redis.RedisError:
            return None
        if not found:
            return None
        must_probe, wait_ms, is_confirmed, since_ms, next_ms, cause = found
        return Silence(
            must_probe=bool(must_probe),
            wait_seconds=wait_ms / 1000,
            is_confirmed=bool(is_confirmed),
            since=since_ms / 1000,
            next_probe_at=next_ms / 1000,
            cause=cause.decode(),
        )


def beginnings(client: redis.Redis, clusters: Sequence[str]) -> list[float | None]:
    """Since when each cluster has not answered."""
    with client.pipeline(transaction=False) as pipeline:
        for cluster in clusters:
            pipeline.hget(_KEY + cluster, "since")
        return [int(since) / 1000 if since else None for since in pipeline.execute()]

"""A fleet job's parts: an ordinary job for each cluster, whose outcomes Redis gathers.

While they run, the fleet job's own message lies among the delayed ones, due at its deadline. The
last part to end moves it to the front of its queue. So no worker waits, and none that dies can
take the fleet job with it.
"""

from collections.abc import Sequence
from typing import Any

import redis

from fleetcrew.errors import JobError
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.queue.tries import Delivery

_script = Script("parts", uses=("delivery", "shares", "records", "gathering"))


class Parts:
    def __init__(self, client: redis.Redis, fleet_job: Delivery) -> None:
        self._client, self._job = client, fleet_job

    def expect(self, clusters: Sequence[str], patience_seconds: float) -> list[str]:
        """Give those that have no outcome yet. The clusters of the job's first try stand."""
        found = self._call("expect", clusters=clusters, patience_ms=milliseconds(patience_seconds))
        return sorted(name.decode() for name in found)

    def fail(self, cluster: str, error: JobError) -> None:
        self._call("fail", cluster=cluster, code=error.code, message=error.message)

    def gather_or_wait(self) -> dict[str, bytes | JobError | None] | None:
        """None if this try is over, and the job waits. An outcome is None if it came too late."""
        if (stored := self._call("gather_or_wait", tag=self._job.tag)) is None:
            return None
        pairs = zip(stored[::2], stored[1::2], strict=True)
        return {cluster.decode(): _outcome(text) for cluster, text in pairs}

    def _call(self, operation: str, **options: Any) -> Any:
        return until_it_works(
            lambda: _script(self._client, operation=operation, id=self._job.job_id, **options)
        )


def _outcome(stored: bytes) -> bytes | JobError | None:
    code, _, text = stored.partition(b"\n")
    return JobError(text.decode(), code.decode()) if code else text or None

"""Each cluster's status history, shared by all workers."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import redis

from fleetcrew.jobs.status.history import History
from fleetcrew.queue import records
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script
from fleetcrew.state import clock

_KEY = "fleetcrew:status:"
# A cluster that left the fleet is forgotten after this long.
_KEPT_SECONDS = 30 * 24 * 3600

_replace = Script("replace", package=__package__)


def _decoded(stored: Any) -> History | None:
    return msgspec.json.decode(stored, type=History) if stored else None


def histories(client: redis.Redis, clusters: Sequence[str]) -> list[History | None]:
    records.check_format(client)
    stored: Any = client.mget([_KEY + name for name in clusters]) if clusters else []
    return [_decoded(entry) for entry in stored]


class StatusMemory:
    def __init__(self, client: redis.Redis, cluster: str) -> None:
        self._client = client
        self._key = _KEY + cluster

    def now(self) -> float:
        return clock.now_through_outages(self._client)

    def update(self, change: Callable[[History], History]) -> History:
        def attempt() -> History | None:
            stored: Any = self._client.get(self._key)
            history = change(_decoded(stored) or History())
            texts = (stored or b"", msgspec.json.encode(history))
            is_stored = _replace(self._client, *texts, key=self._key, kept_seconds=_KEPT_SECONDS)
            return history if is_stored else None

        while True:
            if (history := until_it_works(attempt)) is not None:
                return history

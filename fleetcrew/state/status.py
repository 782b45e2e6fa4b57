"""Each cluster's status history, shared by all workers."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import redis

from fleetcrew.jobs.status.history import History
from fleetcrew.queue import records
from fleetcrew.queue.connection import until_it_works
from fleetcrew.state import clock

_KEY = "fleetcrew:status:"
# A cluster that left the fleet is forgotten after this long.
_KEPT_SECONDS = 30 * 24 * 3600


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
        history = History()

        def attempt(transaction: Any) -> None:
            nonlocal history
            history = change(_decoded(transaction.get(self._key)) or History())
            transaction.multi()
            transaction.set(self._key, msgspec.json.encode(history), ex=_KEPT_SECONDS)

        until_it_works(lambda: self._client.transaction(attempt, self._key))
        return history

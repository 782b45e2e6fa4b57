"""Each cluster's status history, shared by all workers."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import redis

from fleetcrew.jobs.status.history import History
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.queue import records
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script
from fleetcrew.state import clock, trends

_KEY = "fleetcrew:status:"
# A cluster that left the fleet is forgotten after this long.
_KEPT_SECONDS = 30 * 24 * 3600

_replace = Script("replace", package=__package__)


class _BriefStatus(StatusResult, frozen=True, kw_only=True, gc=False):
    api_enablements: msgspec.Raw = msgspec.Raw()  # type: ignore[assignment]


class _BriefHistory(History, frozen=True):
    collected: _BriefStatus | None = None


def _decoded(stored: Any, shape: type[History] = History) -> History | None:
    return msgspec.json.decode(stored, type=shape) if stored else None


def histories(client: redis.Redis, clusters: Sequence[str]) -> list[History | None]:
    return [_decoded(entry) for entry in _stored(client, clusters)]


def brief_histories(client: redis.Redis, clusters: Sequence[str]) -> list[History | None]:
    """The lists of served APIs, which are most of a history, are left unread."""
    return [_decoded(entry, _BriefHistory) for entry in _stored(client, clusters)]


def _stored(client: redis.Redis, clusters: Sequence[str]) -> Any:
    records.check_format(client)
    return client.mget([_KEY + name for name in clusters]) if clusters else []


class StatusMemory:
    def __init__(self, client: redis.Redis, cluster: str, saved_at: float = 0) -> None:
        self._client, self._cluster, self._saved_at = client, cluster, saved_at
        self._key = _KEY + cluster

    def now(self) -> float:
        return clock.now_through_outages(self._client)

    def update(self, change: Callable[[History], History]) -> History:
        def attempt() -> tuple[History, History] | None:
            stored: Any = self._client.get(self._key)
            past = _decoded(stored) or History()
            history = msgspec.structs.replace(change(past), saved_at=self._saved_at)
            texts = (stored or b"", msgspec.json.encode(history))
            is_stored = _replace(self._client, *texts, key=self._key, kept_seconds=_KEPT_SECONDS)
            return (past, history) if is_stored else None

        while True:
            if (changed := until_it_works(attempt)) is not None:
                self._sample(*changed)
                return changed[1]

    def _sample(self, past: History, history: History) -> None:
        """Only an hour's first numbers are sampled, so most jobs write nothing more."""
        at = history.collected_at
        if history.collected and trends.hour_of(at) != trends.hour_of(past.collected_at):
            trends.add(self._client, self._cluster, trends.requests_in(history.collected, at))

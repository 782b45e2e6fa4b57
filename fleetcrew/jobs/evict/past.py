"""What was evicted from a node before."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from fleetcrew.jobs.evict.request import EvictRequest
from fleetcrew.kube import times
from fleetcrew.kube.values import Value

CREDIT_SECONDS = 120
"""For this long, a pod that is leaving counts as memory that will be free."""


class Eviction(Value, frozen=True):
    """Workers store these, so a field may be added but never renamed or removed."""

    namespace: str
    name: str
    uid: str
    memory_bytes: int
    grace_period_seconds: int
    time: float


class Past(NamedTuple):
    last_evict_time: float | None
    evictions: dict[str, Eviction]
    """By pod uid."""


class Pasts:
    """The request's own account, to which a worker adds what it remembers. Later times win."""

    def __init__(self, request: EvictRequest) -> None:
        self._last = request.last_evict_time
        self._given: dict[str, list[Eviction]] = defaultdict(list)
        for e in request.recent_evictions:
            self._given[e.node].append(
                Eviction(
                    e.namespace,
                    e.name,
                    e.uid,
                    e.memory_bytes,
                    e.grace_period_seconds,
                    times.parse(e.time),
                )
            )

    def of(self, node: str, remembered: Iterable[Eviction] = ()) -> Past:
        remembered = list(remembered)
        given = self._last.get(node) if isinstance(self._last, dict) else self._last
        moments = [eviction.time for eviction in remembered]
        if given:
            moments.append(times.parse(given))
        in_order = sorted([*self._given.get(node, ()), *remembered], key=lambda e: e.time)
        return Past(max(moments, default=None), {eviction.uid: eviction for eviction in in_order})

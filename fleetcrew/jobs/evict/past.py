"""What was evicted from a node before."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from fleetcrew.jobs.evict.request import EvictRequest
from fleetcrew.kube import times
from fleetcrew.kube.values import Value
from fleetcrew.model.pod import Pod

CREDIT_SECONDS = 120
"""For this long, a pod that is leaving counts as memory that will be free."""
REMEMBERED_SECONDS = 2 * 3600
"""Longer than any replacement is spared, so that its eviction still counts as a repeat."""


class Lineage(Value, frozen=True):
    """How to know the pod that replaces a victim. Workers store it too."""

    owner: str
    since: float
    """A whole second before the eviction, on the clock that stamps new pods: the API server's."""
    siblings: tuple[str, ...] = ()
    """The uids of the owner's pods that were seen already, although they are not older."""
    repeats: int = 0
    """How many of the victim's predecessors in a row were evicted."""


class Eviction(Value, frozen=True):
    """Workers store these, so a field may be added but never renamed or removed."""

    namespace: str
    name: str
    uid: str
    memory_bytes: int
    grace_period_seconds: int
    time: float
    """On Redis's clock, but not before the sample that justified it."""
    node: str = ""
    lineage: Lineage | None = None
    is_measured: bool = True
    """False if only a trace of it was found, which does not give `memory_bytes`."""


class Past(NamedTuple):
    last_evict_time: float | None
    evictions: dict[str, Eviction]
    """By pod uid."""


def latest(evictions: Iterable[Eviction]) -> list[Eviction]:
    """One for each pod. A record that gives the pod's size wins over a trace."""
    in_order = sorted(evictions, key=lambda each: (each.is_measured, each.time))
    return list({each.uid: each for each in in_order}.values())


def shown_by(pods: Iterable[Pod]) -> dict[str, Eviction]:
    """By uid, the evictions that pods show themselves, even if nobody lived to record them."""
    shown = {}
    for pod in pods:
        if pod.is_evicted:
            grace = pod.deletion_grace_seconds
            time = times.parse(pod.deleted_at) - grace
            shown[pod.uid] = Eviction(*pod.key, pod.uid, 0, grace, time, is_measured=False)
    return shown


class Pasts:
    """The request's own account, to which a worker adds what it remembers. Later times win."""

    def __init__(self, request: EvictRequest) -> None:
        self._last = request.last_evict_time
        self._given: dict[str, list[Eviction]] = defaultdict(list)
        self._from_events: dict[str, list[Eviction]] = defaultdict(list)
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

    def add_from_events(self, evictions: Iterable[Eviction]) -> None:
        for eviction in evictions:
            self._from_events[eviction.node].append(eviction)

    def of(self, node: str, remembered: Iterable[Eviction] = ()) -> Past:
        remembered = latest([*self._from_events.get(node, ()), *remembered])
        given = self._last.get(node) if isinstance(self._last, dict) else self._last
        moments = [eviction.time for eviction in remembered]
        if given:
            moments.append(times.parse(given))
        in_order = sorted([*self._given.get(node, ()), *remembered], key=lambda e: e.time)
        return Past(max(moments, default=None), {eviction.uid: eviction for eviction in in_order})

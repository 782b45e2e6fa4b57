"""Spares the pod that replaces a victim, so that a workload is not chased from node to node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from fleetcrew.jobs.evict import objects
from fleetcrew.jobs.evict.past import REMEMBERED_SECONDS, Eviction, Lineage
from fleetcrew.kube import times
from fleetcrew.model.pod import Pod

REASON = "ReplacesEvictedPod"

# By the number of repeats. The first lets a five-minute mean catch up with the move.
_DELAYS_SECONDS = (300, 600, 1200, 2400, 3600)


class Replacements:
    def __init__(self, evictions: Iterable[Eviction] = (), now: float = 0) -> None:
        self._now = now
        self._by_owner = defaultdict[tuple[str, str], list[tuple[Eviction, Lineage]]](list)
        for each in evictions:
            if each.lineage and now < each.time + REMEMBERED_SECONDS:
                self._by_owner[each.namespace, each.lineage.owner].append((each, each.lineage))

    def why_spared(self, pod: Pod) -> str | None:
        ends = ((each.time + _delay_seconds(line), line) for each, line in self._replaced_by(pod))
        until, lineage = max(ends, key=lambda end: end[0], default=(0, None))
        if lineage is None or self._now >= until:
            return None
        count = f"{lineage.repeats + 1} times in a row" if lineage.repeats else "recently"
        return (
            f"{lineage.owner} lost a pod to eviction {count}; spared until {times.rfc3339(until)}"
        )

    def lineage_of(self, victim: Pod, neighbours: Iterable[Pod], since: float) -> Lineage:
        owner = _owner_of(victim)
        siblings = tuple(
            pod.uid for pod in neighbours if _owner_of(pod) == owner and _is_from(pod, since)
        )
        repeats = max((line.repeats + 1 for _, line in self._replaced_by(victim)), default=0)
        return Lineage(owner, since, siblings, repeats)

    def _replaced_by(self, pod: Pod) -> Iterator[tuple[Eviction, Lineage]]:
        for eviction, lineage in self._by_owner.get((pod.namespace, _owner_of(pod)), ()):
            if lineage.owner.startswith("StatefulSet/"):
                is_successor = pod.name == eviction.name
            else:
                is_successor = _is_from(pod, lineage.since) and pod.uid not in lineage.siblings
            if is_successor and pod.uid != eviction.uid:
                yield eviction, lineage


def _owner_of(pod: Pod) -> str:
    """A pod without one can only come back under its own name."""
    owners = pod.template.owners
    return f"{owners[0].kind}/{owners[0].name}" if owners else f"Pod/{pod.name}"


def _is_from(pod: Pod, since: float) -> bool:
    return (objects.optional_time(pod.created_at) or 0) >= since


def _delay_seconds(lineage: Lineage) -> int:
    return _DELAYS_SECONDS[min(max(lineage.repeats, 0), len(_DELAYS_SECONDS) - 1)]

"""The Event that an eviction leaves, which is also its record if Redis loses data."""

from collections.abc import Iterable

import msgspec

from fleetcrew.errors import JobError
from fleetcrew.jobs.evict.past import REMEMBERED_SECONDS, Eviction
from fleetcrew.jobs.evict.samples import CLOCK_SKEW_SECONDS
from fleetcrew.kube import times
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.values import ApiType, FullMetadata, Object, Value

EVENT = ApiType("events.k8s.io", "v1", "Event", "events", namespaced=True)
CONTROLLER = "fleetcrew"
# Koordinator's reasons, so that dashboards built on them keep working.
SUCCEEDED, FAILED = "evictPodSuccess", "evictPodFail"

_ANNOTATION = "fleetcrew.io/eviction"
_DEFAULT_GRACE_SECONDS = 30


class _Regarding(Value, frozen=True):
    name: str = ""
    uid: str = ""


class Event(Object, frozen=True):
    metadata: FullMetadata = FullMetadata()
    event_time: str | None = None
    reason: str = ""
    note: str = ""
    regarding: _Regarding = _Regarding()


OURS = Listing(EVENT, Event, field_selector=f"reportingController={CONTROLLER}")


def annotations(eviction: Eviction | None) -> dict[str, str]:
    return {_ANNOTATION: msgspec.json.encode(eviction).decode()} if eviction else {}


def evictions_in(listed: Iterable[Event], now: float) -> list[Eviction]:
    """The latest for each pod. Others can write Events too, so an implausible one is ignored."""
    earliest, latest = now - REMEMBERED_SECONDS, now + 2 * CLOCK_SKEW_SECONDS
    found = (each for each in map(_eviction_in, listed) if each and earliest < each.time < latest)
    return list({each.uid: each for each in sorted(found, key=lambda each: each.time)}.values())


def _eviction_in(event: Event) -> Eviction | None:
    pod = event.namespace, event.regarding.name, event.regarding.uid
    try:
        if written := event.metadata.annotations.get(_ANNOTATION):
            found = msgspec.json.decode(written, type=Eviction)
            is_of_the_pod = (found.namespace, found.name, found.uid) == pod
            is_in_range = all(
                0 <= n < 2**63 for n in (found.memory_bytes, found.grace_period_seconds)
            )
            return found if is_of_the_pod and is_in_range else None
        if event.reason == SUCCEEDED:  # left by an earlier release
            time, node = times.parse(event.event_time or ""), event.note.partition(":")[0]
            return Eviction(*pod, 0, _DEFAULT_GRACE_SECONDS, time, node, is_measured=False)
    except (msgspec.DecodeError, RecursionError, JobError):
        pass
    return None

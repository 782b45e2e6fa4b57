"""Room that was promised to a pod, and that the node's topology object may not show yet."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import msgspec
import xxhash
from msgspec.structs import replace

from fleetcrew.jobs.hints.machine import Holding, Machine, Numa, Topology
from fleetcrew.kube import resources, times
from fleetcrew.kube.values import Value
from fleetcrew.model.pod import Pod

Mode = Literal["predicted", "overreserve"]

ANNOTATION = "fleetcrew.io/reservation"
KEPT_SECONDS = 15 * 60
# Fingerprints can disagree for ever, so a pod that has run this long is taken to be counted.
_RUNNING_SECONDS = 180
# A settled entry stays for replicas whose copy of the object lags behind.
_SETTLED_SECONDS = 60
_FINGERPRINTS_KEPT = 8


class Reserved(Value, frozen=True):
    """Workers store these, so a field may be added but never renamed or removed."""

    uid: str
    holdings: tuple[Holding, ...]
    namespace: str = ""
    name: str = ""
    made_at: float | None = None
    topology_version: str = ""
    fingerprints: tuple[str, ...] = ()
    """Of the sets of pods that were seen on the node with this one among them."""
    started_at: float | None = None
    settled_at: float | None = None
    initialized_holdings: tuple[Holding, ...] | None = None
    """Replaces `holdings` once the pod is initialized."""

    def initialized(self) -> "Reserved":
        if self.initialized_holdings is None:
            return self
        return replace(self, holdings=self.initialized_holdings, initialized_holdings=None)

    def is_settled(self, topology: Topology, now: float) -> bool:
        """Whether this copy of the node's object already counts the pod."""
        if self.uid in topology.consumers or topology.fingerprint in self.fingerprints:
            return True
        has_run = self.started_at is not None and now - self.started_at >= _RUNNING_SECONDS
        return has_run and self.made_at is not None and topology.version != self.topology_version

    def is_over(self, now: float) -> bool:
        is_old = self.made_at is not None and now - self.made_at >= KEPT_SECONDS
        return is_old or (self.settled_at is not None and now - self.settled_at >= _SETTLED_SECONDS)


def fingerprint(pods: Iterable[Pod]) -> str:
    """As the topology exporters compute it."""
    hashes = (
        xxhash.xxh64_intdigest(_bytes(pod.name), seed=xxhash.xxh64_intdigest(_bytes(pod.namespace)))
        for pod in pods
    )
    return "pfp0v001" + xxhash.xxh64_hexdigest(
        b"".join(h.to_bytes(8, "little") for h in sorted(hashes))
    )


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def seen_among(entries: Iterable[Reserved], bound: Sequence[Pod]) -> list[Reserved]:
    """Note in each entry what the pods that are bound to its node show of it."""
    by_uid, together = {pod.uid: pod for pod in bound}, fingerprint(bound)

    def noted(entry: Reserved) -> Reserved:
        if (pod := by_uid.get(entry.uid)) is None:
            return entry
        fingerprints = tuple(dict.fromkeys([*entry.fingerprints, together]))[-_FINGERPRINTS_KEPT:]
        started_at = times.parse(pod.started_at) if pod.started_at else None
        entry = entry.initialized() if pod.is_initialized else entry
        return replace(entry, fingerprints=fingerprints, started_at=started_at)

    return [noted(entry) for entry in entries]


def annotations(entry: Reserved) -> dict[str, str]:
    """A copy for the pod to carry, which outlives a loss of Redis."""
    return {ANNOTATION: msgspec.json.encode(entry).decode()} if entry.holdings else {}


def forgotten(stored: Iterable[Reserved], bound: Sequence[Pod], now: float) -> list[Reserved]:
    """The reservations that a node's pods carry, and that are not among the stored ones."""
    made_at = {entry.uid: entry.made_at or 0 for entry in stored}
    carried = sorted(
        filter(None, (_carried_by(pod, now) for pod in bound)), key=lambda e: e.made_at or 0
    )
    # The topology object may have been made after any of these binds.
    after_each = []
    for count in range(1, len(carried) + 1):
        later = {entry.uid for entry in carried[count:]}
        after_each.append(fingerprint(pod for pod in bound if pod.uid not in later))
    return [
        replace(entry, fingerprints=tuple(after_each[index:]))
        for index, entry in enumerate(carried)
        if (entry.made_at or 0) > made_at.get(entry.uid, 0)
    ]


def _carried_by(pod: Pod, now: float) -> Reserved | None:
    """Whoever may edit the pod may edit this, so one that we cannot have written is ignored."""
    try:
        entry = msgspec.json.decode(pod.annotations.get(ANNOTATION, ""), type=Reserved)
    except (msgspec.DecodeError, RecursionError):
        return None
    is_recent = abs(now - (entry.made_at or 0)) < KEPT_SECONDS
    holdings = (*entry.holdings, *entry.initialized().holdings)
    takes_room = all(amount >= 0 for held in holdings for _, amount in held.amounts)
    if not (entry.uid == pod.uid and is_recent and takes_room):
        return None
    copy = Reserved(pod.uid, entry.holdings, *pod.key, entry.made_at, entry.topology_version)
    return replace(copy, initialized_holdings=entry.initialized_holdings)


def applied(machine: Machine, holdings: Sequence[Holding], mode: Mode) -> Machine:
    ids = {numa.id for numa in machine.numa_nodes}
    known = [holding for holding in holdings if holding.id in ids]

    def reduced(numa: Numa) -> Numa:
        taken, cells = dict[str, int](), numa.cells
        for holding in known:
            if mode == "overreserve" or holding.id == numa.id:
                resources.add_to(taken, dict(holding.amounts))
                if mode == "predicted" and holding.cells:
                    cells = tuple(sorted(ids.intersection(holding.cells) | {numa.id}))
        supplies = (
            s._replace(available=max(s.available - taken.get(s.resource, 0), 0))
            for s in numa.supplies
        )
        return numa._replace(supplies=tuple(supplies), cells=cells)

    return replace(machine, numa_nodes=tuple(map(reduced, machine.numa_nodes)))


ByNode = Mapping[str, Sequence[Reserved]]

"""What replicas share for NUMA scheduling: reservations, and the pods that wait for room."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
import redis

from fleetcrew.jobs.hints.machine import Holding, Topology
from fleetcrew.jobs.hints.pod import AskedPod
from fleetcrew.jobs.hints.reservations import KEPT_SECONDS, Reserved
from fleetcrew.kube.values import Value
from fleetcrew.queue import maxmemory
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.state import clock, gate
from fleetcrew.state.gate import Gate, Write
from fleetcrew.state.leases import Holder

_REQUEUE_SECONDS = 10
# Beyond this, a pod waits for kube-scheduler's own retry, which comes within five minutes.
_MAX_WAITING = 10_000
_WAITING_PER_SWEEP = 200

_binding_guard, _requeue_guard = gate.guard("binding"), gate.guard("requeue")
_revise = Script("revise_reservation", package=__package__)
_decode_hidden = msgspec.json.Decoder(tuple[Holding, ...]).decode


class Waiting(Value, frozen=True):
    """A pod that `filter` turned away from all of these nodes."""

    pod: AskedPod
    nodes: list[str]
    since: float


class Reservations:
    def __init__(self, client: redis.Redis, cluster: str) -> None:
        self._client = client
        self._prefix = f"fleetcrew:hints:{cluster}"
        self._nodes, self._waiting = f"{self._prefix}:nodes", f"{self._prefix}:waiting"

    def now(self) -> float:
        return clock.now_through_outages(self._client)

    def need_sweeping(self) -> bool:
        return bool(self._client.exists(self._nodes, self._waiting))

    def lock_of(self, node: str) -> str:
        return f"{self._prefix}:lock:{node}"

    def _keys(self, node: str) -> dict[str, str]:
        return {
            "nodes": self._nodes,
            "reservations": f"{self._prefix}:reserved:{node}",
            "lock": self.lock_of(node),
        }

    def by_node(self, among: Collection[str] | None = None) -> dict[str, list[Reserved]]:
        def read() -> Any:
            members: Any = self._client.smembers(self._nodes)
            nodes = {name.decode() for name in members}
            nodes = nodes if among is None else nodes.intersection(among)
            reads = self._client.pipeline(transaction=False)
            for node in nodes:
                reads.hvals(self._keys(node)["reservations"])
            return zip(nodes, reads.execute(), strict=True)

        return {
            node: [msgspec.json.decode(entry, type=Reserved) for entry in stored]
            for node, stored in until_it_works(read)
        }

    def in_force(self, among: Collection[str] | None, now: float) -> dict[str, list[Reserved]]:
        return {
            node: [e for e in entries if not e.is_over(now)]
            for node, entries in self.by_node(among).items()
        }

    def reserve(
        self, through: Gate, write: Write, holder: Holder, node: str, entry: Reserved
    ) -> bool:
        """Pass the gate for a bind, storing any reservation. False if the lock is lost."""
        objection = through.admit(
            write,
            _binding_guard,
            msgspec.json.encode(entry),
            key=self._keys(node) if entry.holdings else None,
            holder=holder.token,
            node=node,
            uid=entry.uid,
            kept_ms=milliseconds(KEPT_SECONDS),
        )
        return objection is None

    def revise(self, node: str, old: Reserved | None, new: Reserved | None) -> None:
        """Without `new` the entry goes. Without either, an emptied node leaves the index."""
        values = [msgspec.json.encode(new)] if new else []
        known = {"uid": old.uid, "made_at": old.made_at} if old else {"uid": ""}
        until_it_works(
            lambda: _revise(self._client, *values, key=self._keys(node), node=node, **known)
        )

    def retire(self, node: str, entry: Reserved) -> None:
        """Remove a settled entry, and see that its pod's copy does not bring it back."""
        until_it_works(
            maxmemory.transaction(self._client)
            .set(self._retired(entry), 1, ex=KEPT_SECONDS)
            .execute
        )
        self.revise(node, entry, None)

    def restore(self, node: str, entries: Sequence[Reserved]) -> list[Reserved]:
        """Under the node's lock, store those that were lost and not retired. Gives them."""
        if not entries:
            return []
        retired: Any = until_it_works(lambda: self._client.mget(map(self._retired, entries)))
        lost = [entry for entry, mark in zip(entries, retired, strict=True) if not mark]
        key = self._keys(node)["reservations"]

        def store() -> None:
            steps = maxmemory.transaction(self._client)
            steps.hset(key, mapping={entry.uid: msgspec.json.encode(entry) for entry in lost})
            steps.sadd(self._nodes, node)
            steps.expire(key, KEPT_SECONDS).expire(self._nodes, KEPT_SECONDS).execute()

        if lost:
            until_it_works(store)
        return lost

    def _retired(self, entry: Reserved) -> str:
        return f"{self._prefix}:retired:{entry.uid}"

    def keep_hidden(self, node: str, topology: Topology) -> None:
        """For `filter`, which reads no pods, and must not offer a node that `bind` refuses."""
        key, value = self._hidden(node, topology), msgspec.json.encode(topology.hidden)
        until_it_works(maxmemory.transaction(self._client).set(key, value, ex=KEPT_SECONDS).execute)

    def with_hidden(self, known: Mapping[str, Topology]) -> dict[str, Topology]:
        keys = [self._hidden(node, topology) for node, topology in known.items()]
        stored: Any = until_it_works(lambda: self._client.mget(keys)) if keys else []
        return {
            node: topology._replace(hidden=_decode_hidden(value)) if value else topology
            for (node, topology), value in zip(known.items(), stored, strict=True)
        }

    def _hidden(self, node: str, topology: Topology) -> str:
        return f"{self._prefix}:hidden:{node}:{topology.version}"

    def add_waiting(self, waiting: Waiting) -> None:
        def store() -> None:
            count: Any = self._client.hlen(self._waiting)
            if count < _MAX_WAITING:
                steps = maxmemory.transaction(self._client)
                steps.hset(self._waiting, waiting.pod.metadata.uid, msgspec.json.encode(waiting))
                steps.expire(self._waiting, KEPT_SECONDS).execute()

        until_it_works(store)

    def some_waiting(self) -> list[Waiting]:
        stored: Any = until_it_works(
            lambda: self._client.hrandfield(self._waiting, _WAITING_PER_SWEEP, True)
        )
        return [msgspec.json.decode(entry, type=Waiting) for entry in stored[1::2]]

    def remove_waiting(self, uid: str) -> None:
        until_it_works(lambda: self._client.hdel(self._waiting, uid))

    def may_requeue(self, through: Gate, write: Write) -> bool:
        """Pass the gate for a pod's retry annotation."""
        key = {"requeued": f"{self._prefix}:requeued:{write.uid}", "waiting": self._waiting}
        interval_ms = milliseconds(_REQUEUE_SECONDS)
        return (
            through.admit(write, _requeue_guard, key=key, uid=write.uid, interval_ms=interval_ms)
            is None
        )

"""What workers share about evictions: node leases, recent victims, the fleet budget, journals."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from fleetcrew.jobs.evict.past import REMEMBERED_SECONDS, Eviction, Lineage
from fleetcrew.jobs.evict.result import NodeReport, Victim
from fleetcrew.kube.values import Value
from fleetcrew.queue import keys, maxmemory, records
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import milliseconds
from fleetcrew.state import clock, gate
from fleetcrew.state.gate import Gate, Write
from fleetcrew.state.leases import Holder

_BUDGET = "fleetcrew:evict:budget"
_LEASE_SECONDS = 60
_KEPT_SECONDS = 24 * 3600

_guard = gate.guard("fleet_budget", "eviction")

Stage = Literal["open", "accepted", "gone", "refused"]


class JournalEntry(Value, frozen=True):
    """One pod in a job's journal. It is `open` from just before the eviction until its answer."""

    node: str
    victim: Victim
    grace_period_seconds: int
    reason: str
    stage: Stage = "open"
    lineage: Lineage | None = None

    @property
    def write(self) -> Write:
        pod = self.victim
        return Write(
            kind="Pod", namespace=pod.namespace, name=pod.name, uid=pod.uid, reason=self.reason
        )


class Journal(NamedTuple):
    plans: dict[str, NodeReport]
    """By node: its plan as it stood before its latest eviction."""
    entries: dict[str, list[JournalEntry]]


class Evictions:
    def __init__(self, through: Gate, tries: int) -> None:
        self._gate, self._tries = through, tries
        self._client, self._settings = through.client, through.settings
        self._holder = Holder(through.client, through.job)
        self._journal_key = f"fleetcrew:evict:journal:{through.job}"
        self._history_key = f"fleetcrew:evict:history:{through.cluster.name}"

    def now(self) -> float:
        return clock.now_through_outages(self._client)

    def remembered(self, nodes: Sequence[str]) -> dict[str, list[Eviction]]:
        def read() -> Any:
            reads = self._client.pipeline(transaction=False)
            for node in nodes:
                reads.hvals(self._key("node", node))
            return reads.execute()

        return {
            node: [msgspec.json.decode(entry, type=Eviction) for entry in stored]
            for node, stored in zip(nodes, until_it_works(read), strict=True)
        }

    def history(self) -> list[Eviction]:
        """The evictions from all of the cluster's nodes, since a replacement may run on any."""
        stored: Any = until_it_works(lambda: self._client.hvals(self._history_key))
        return [msgspec.json.decode(entry, type=Eviction) for entry in stored]

    def prune(self, history: Sequence[Eviction]) -> None:
        since = self.now() - REMEMBERED_SECONDS
        if outdated := [eviction.uid for eviction in history if eviction.time < since]:
            until_it_works(lambda: self._client.hdel(self._history_key, *outdated))

    def budget_left(self, from_events: Sequence[Eviction]) -> int:
        since = self.now() - self._settings.eviction_budget_window_seconds
        stored: Any = until_it_works(
            lambda: self._client.zrangebyscore(_BUDGET, f"({milliseconds(since)}", "+inf")
        )
        used = {uid.decode() for uid in stored} | {e.uid for e in from_events if e.time > since}
        return max(self._settings.eviction_budget - len(used), 0)

    def restore_budget(self, from_events: Sequence[Eviction]) -> None:
        """Take the slots that Redis has lost, so that the gate counts them for every cluster."""
        window_seconds = self._settings.eviction_budget_window_seconds
        since = self.now() - window_seconds
        slots = {e.uid: milliseconds(e.time) for e in from_events if e.time > since}

        def store() -> None:
            steps = maxmemory.transaction(self._client)
            steps.zadd(_BUDGET, slots, nx=True)
            steps.pexpire(_BUDGET, milliseconds(window_seconds)).execute()

        if slots:
            until_it_works(store)

    def slot_for(self, uid: str) -> dict[str, Any]:
        """What another guard needs in order to take a slot of the budget."""
        window_ms = milliseconds(self._settings.eviction_budget_window_seconds)
        budget = self._settings.eviction_budget
        return {"slots": _BUDGET, "uid": uid, "budget": budget, "window_ms": window_ms}

    def give_slot_back(self, uid: str) -> None:
        until_it_works(lambda: self._client.zrem(_BUDGET, uid))

    def journal(self) -> Journal:
        journal = Journal({}, defaultdict(list))
        stored: Any = until_it_works(lambda: self._client.hgetall(self._journal_key))
        for name, value in stored.items():
            if name.startswith(b"node:"):
                plan = msgspec.json.decode(value, type=NodeReport)
                journal.plans[plan.name] = plan
            else:
                entry = msgspec.json.decode(value, type=JournalEntry)
                journal.entries[entry.node].append(entry)
        return journal

    def is_superseded(self) -> bool:
        """Whether this try was given up for dead, and another has started."""
        job = until_it_works(lambda: records.get(self._client, self._gate.job))
        return job is not None and (job.state, job.tries) != ("running", self._tries)

    def take_node(self, node: str) -> bool:
        return self._holder.take(self._key("lease", node), _LEASE_SECONDS)

    def release_node(self, node: str) -> None:
        self._holder.release(self._key("lease", node))

    def begin(
        self, entry: JournalEntry, eviction: Eviction, plan: NodeReport, expires_at: float
    ) -> str | None:
        """Pass the gate and write down the intent. Gives the guard's objection, if it has one."""
        return self._gate.admit(
            entry.write,
            _guard,
            *map(msgspec.json.encode, (eviction, entry, plan)),
            key={
                "lease": self._key("lease", entry.node),
                "evictions": self._key("node", entry.node),
                "history": self._history_key,
                "budget": _BUDGET,
                "journal": self._journal_key,
                "job": keys.JOB + self._gate.job,
            },
            tries=self._tries,
            holder=self._holder.token,
            node=entry.node,
            uid=entry.victim.uid,
            sample_expires_at_ms=milliseconds(expires_at),
            budget=self._settings.eviction_budget,
            window_ms=milliseconds(self._settings.eviction_budget_window_seconds),
            lease_ms=milliseconds(_LEASE_SECONDS),
            kept_ms=milliseconds(_KEPT_SECONDS),
        )

    def settle(self, entry: JournalEntry, stage: Stage) -> None:
        """An eviction that surely did not happen leaves no trace but its journal entry."""
        key, uid = self._key("node", entry.node), entry.victim.uid
        earlier = self.remembered([entry.node])[entry.node]
        eviction = self.eviction(entry, max((e.time for e in earlier if e.uid == uid), default=0))
        outdated = [e.uid for e in earlier if e.time < eviction.time - REMEMBERED_SECONDS]

        def store() -> None:
            steps = maxmemory.transaction(self._client)
            settled = msgspec.json.encode(msgspec.structs.replace(entry, stage=stage))
            steps.hset(self._journal_key, f"pod:{uid}", settled.decode())
            if stage == "accepted":
                steps.hdel(key, uid, *outdated).hset(
                    key, uid, msgspec.json.encode(eviction).decode()
                )
            else:
                steps.hdel(key, uid).hdel(self._history_key, uid).zrem(_BUDGET, uid)
            steps.expire(key, _KEPT_SECONDS).expire(self._journal_key, _KEPT_SECONDS).execute()

        until_it_works(store)

    def eviction(self, entry: JournalEntry, not_before: float) -> Eviction:
        pod = entry.victim
        # Never before the sample, or a cluster whose clock is ahead would have it used twice.
        time = max(self.now(), not_before)
        named, grace_seconds = (pod.namespace, pod.name, pod.uid), entry.grace_period_seconds
        return Eviction(*named, pod.memory_bytes, grace_seconds, time, entry.node, entry.lineage)

    def _key(self, what: str, node: str) -> str:
        return f"fleetcrew:evict:{what}:{self._gate.cluster.name}:{node}"

"""A cluster's drain. It is written under the lease of the cluster's planner.

It lapses unless its job looks in, so a job that is lost for good keeps no node cordoned.
"""

from typing import Any

import msgspec
import redis

from fleetcrew.jobs.consolidate.drain import Drain
from fleetcrew.queue import records
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import milliseconds
from fleetcrew.state import gate
from fleetcrew.state.evictions import Evictions
from fleetcrew.state.gate import Gate, Write
from fleetcrew.state.launches import Launches, LeaseLostError

_KEY = "fleetcrew:drain:"
# The job may wait for another that takes all its time, and then for a dead worker's lease.
_JOB_TIMES_KEPT = 3
# For so long after it has read which pods are ready, a look may evict.
_TRUSTED_SECONDS = 60

_guard = gate.guard("fleet_budget", "draining")


def stored(client: redis.Redis, cluster: str) -> Drain | None:
    return until_it_works(lambda: _read(client, cluster))


def under_way(client: redis.Redis, cluster: str) -> Drain | None:
    """None too if its job has failed or is gone. It does not wait out an outage."""
    if (drain := _read(client, cluster)) is None or drain.stage == "Ended":
        return None
    job = records.get(client, drain.job)
    return drain if job and not job.has_ended else None


def _read(client: redis.Redis, cluster: str) -> Drain | None:
    text: Any = client.get(_KEY + cluster)
    return msgspec.json.decode(text, type=Drain) if text else None


class Drains:
    def __init__(self, through: Gate, launches: Launches, tries: int) -> None:
        self._gate, self._launches = through, launches
        self._key = _KEY + through.cluster.name
        self._kept_seconds = _JOB_TIMES_KEPT * through.settings.job_timeout_seconds
        self.budget = Evictions(through, tries)

    def store(self, drain: Drain) -> Drain:
        self._launches.set_as_holder(self._key, drain, self._kept_seconds)
        return drain

    def admit_eviction(self, write: Write, then: Drain, seen_at: float) -> bool:
        """Stores `then` too. False if the fleet's budget has no room, or what was seen is old."""
        options = self._launches.lease | self.budget.slot_for(write.uid)
        options |= {"record": self._key, "kept_ms": milliseconds(self._kept_seconds)}
        options["expires_at_ms"] = milliseconds(seen_at + _TRUSTED_SECONDS)
        objection = self._gate.admit(write, _guard, msgspec.json.encode(then), **options)
        if objection == "lease":
            raise LeaseLostError
        return objection is None

"""A cluster's drain. It is written under the lease of the cluster's planner.

It lapses unless its job looks in, so a job that is lost for good keeps no node cordoned.
"""

from typing import Any

import msgspec
import redis

from fleetcrew.jobs.consolidate.drain import Drain
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import milliseconds
from fleetcrew.state import gate
from fleetcrew.state.evictions import Evictions
from fleetcrew.state.gate import Gate, Write
from fleetcrew.state.launches import Launches, LeaseLostError

_KEY = "fleetcrew:drain:"
# The job may wait for another that takes all its time, and then for a dead worker's lease.
_JOB_TIMES_KEPT = 3

_guard = gate.guard("fleet_budget", "draining")


def stored(client: redis.Redis, cluster: str) -> Drain | None:
    text: Any = until_it_works(lambda: client.get(_KEY + cluster))
    return msgspec.json.decode(text, type=Drain) if text else None


def under_way(client: redis.Redis, cluster: str) -> Drain | None:
    """For the gateway, which must not wait out an outage."""
    text: Any = client.get(_KEY + cluster)
    drain = msgspec.json.decode(text, type=Drain) if text else None
    return drain if drain and drain.stage != "Ended" else None


class Drains:
    def __init__(self, through: Gate, launches: Launches, tries: int) -> None:
        self._gate, self._launches = through, launches
        self._key = _KEY + through.cluster.name
        self._kept_seconds = _JOB_TIMES_KEPT * through.settings.job_timeout_seconds
        self.budget = Evictions(through, tries)

    def store(self, drain: Drain) -> Drain:
        self._launches.set_as_holder(self._key, drain, self._kept_seconds)
        return drain

    def admit_eviction(self, write: Write, then: Drain) -> bool:
        """Stores `then` too. False if the fleet's budget has no room for it."""
        options = self._launches.lease | self.budget.slot_for(write.uid)
        options |= {"record": self._key, "kept_ms": milliseconds(self._kept_seconds)}
        objection = self._gate.admit(write, _guard, msgspec.json.encode(then), **options)
        if objection == "lease":
            raise LeaseLostError
        return objection is None

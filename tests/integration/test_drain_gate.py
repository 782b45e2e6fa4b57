"""The guard of a drain's eviction, in a real Redis."""

import pytest
import redis

from fleetcrew import settings
from fleetcrew.jobs.consolidate.drain import Drain
from fleetcrew.jobs.consolidate.result import ConsolidateResult
from fleetcrew.state import drains
from fleetcrew.state.gate import Gate, Write
from fleetcrew.state.launches import Launches, LeaseLostError

NO_PLAN = ConsolidateResult(
    current_price=0, planned_price=0, price_source=None, evictions=0, steps=[], kept=[], warnings=[]
)


def test_an_eviction_needs_the_lease_a_recent_reading_and_a_slot_of_the_budget(make_service):
    east = {"name": "east", "allow": ["launch", "drain"], "provider": {"kind": "kwok"}}
    service = make_service(clusters=[east], evictionBudget=1)
    loaded, client = settings.load(service.config, {}), redis.Redis.from_url(service.redis.url)
    who = {"cluster": loaded.clusters[0], "job": "j", "sender": "test"}
    launches = Launches(client, "east", "j")
    shared = drains.Drains(Gate(client=client, settings=loaded, action="drain", **who), launches, 1)

    def admits(uid, age_seconds=0):
        write = Write(kind="Pod", namespace="shop", name=uid, uid=uid, reason="")
        then = Drain(job="j", first_plan=NO_PLAN, stage="Evicting", since=0, evicted=(uid,))
        return shared.admit_eviction(write, then, launches.now() - age_seconds)

    with pytest.raises(LeaseLostError):
        admits("a")
    launches.take_lease(60)

    assert [admits("a", 61), admits("a"), admits("a"), admits("b")] == [False, True, True, False]
    assert drains.stored(client, "east").evicted == ("a",)

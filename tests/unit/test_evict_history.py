import pytest

import fleetcrew
from fleetcrew.jobs.evict import events
from fleetcrew.jobs.evict.past import Eviction
from fleetcrew.jobs.evict.replacements import Replacements
from fleetcrew.kube import times, values
from fleetcrew.model import pod_reader
from tests.support import memory
from tests.support.memory import GIB, NOW, POLICY

START = times.parse(NOW)


def outcome_after(seconds, *node):
    """Of a node that still looks hot this long after a pod that was enough has been evicted."""
    gone = {"node": "hot", "namespace": "batch", "name": "gone", "uid": "gone"}
    gone |= {"time": times.rfc3339(START - seconds), "memoryBytes": 12 * GIB}
    objects = [*node, *memory.pod("next", "hot", 11)]
    request = {"objects": objects, "policy": POLICY, "recentEvictions": [gone], "now": NOW}
    return fleetcrew.run("evict", request)["nodes"][0]["outcome"]


@pytest.mark.parametrize(
    ("policy", "seconds"), [({}, 30 + 300), ({"aggregateDurationSeconds": 600}, 30 + 600)]
)
def test_a_victim_counts_until_koordinators_mean_has_left_it_behind(policy, seconds):
    of_pod = {"namespace": "batch", "name": "next", "podUsage": {"resources": {"memory": "11Gi"}}}
    metric = {
        "apiVersion": "slo.koordinator.sh/v1alpha1",
        "kind": "NodeMetric",
        "metadata": {"name": "hot"},
        "spec": {"metricCollectPolicy": policy},
        "status": {
            "updateTime": NOW,
            "nodeMetric": {"nodeUsage": {"resources": {"memory": "95Gi"}}},
            "podsMetric": [of_pod],
        },
    }
    node = memory.node("hot", 95)[0]

    assert outcome_after(seconds - 1, node, metric) == "AlreadyReleasing"
    assert outcome_after(seconds, node, metric) == "TargetMet"


def test_a_victim_counts_while_the_samples_window_began_before_its_eviction():
    node, sample = memory.node("hot", 95)

    assert outcome_after(59, node, sample | {"window": "1m0s"}) == "AlreadyReleasing"
    assert outcome_after(60, node, sample | {"window": "1m0s"}) == "TargetMet"


def test_a_victim_counts_for_as_long_as_an_old_sample_includes_it():
    sampled_while_it_left = memory.node("hot", 95, times.rfc3339(START - 140))

    assert outcome_after(150, *sampled_while_it_left) == "AlreadyReleasing"


def pod(name, created_at, kind="ReplicaSet", owner="web"):
    written, _ = memory.pod(
        name,
        "hot",
        1,
        uid=f"{name}-{created_at}",
        creationTimestamp=times.rfc3339(created_at),
        ownerReferences=[{"kind": kind, "name": owner}],
    )
    return pod_reader.read(written)


def evicted(victim, now, history=(), *, lead=0, neighbours=()):
    lineage = Replacements(history, now).lineage_of(victim, neighbours, now + lead)
    return Eviction(*victim.key, victim.uid, GIB, 30, now, "hot", lineage)


@pytest.mark.parametrize("lead", [-90, 0, 90])
def test_the_delay_grows_with_each_repeat_whatever_the_clusters_clock(lead):
    now, history, victim = START, [], pod("first", START - 1000)
    for delay in (300, 600, 1200, 2400, 3600, 3600):
        history.append(evicted(victim, now, history, lead=lead))
        victim, now = pod(f"after-{now}", now + lead), now + delay

        assert times.rfc3339(now) in Replacements(history, now - 1).why_spared(victim)
        assert Replacements(history, now).why_spared(victim) is None
    assert evicted(victim, now + 3600, history).lineage.repeats == 0


def test_only_a_replacement_is_spared():
    twin = pod("twin", START)
    history = [
        evicted(pod("a", START - 9), START, neighbours=[twin]),
        evicted(pod("db-0", START - 9, "StatefulSet", "db"), START),
    ]
    spared = [pod("new", START), pod("db-0", START + 5, "StatefulSet", "db")]
    others = [twin, pod("old", START - 1), pod("rolled-out", START + 5, owner="web-2")]
    others.append(pod("db-1", START + 5, "StatefulSet", "db"))

    replacements = Replacements(history, START + 10)

    assert list(filter(replacements.why_spared, spared + others)) == spared
    assert evicted(pod("old", START - 1), START + 10, history).lineage.repeats == 0


def test_an_event_of_an_earlier_release_counts_and_an_implausible_one_does_not():
    def event(annotations, reason="evictPodSuccess"):
        written = {
            "metadata": {"namespace": "batch", "annotations": annotations},
            "regarding": {"name": "a", "uid": "a"},
            "eventTime": NOW,
            "reason": reason,
            "note": "hot: 95% of memory used, threshold 90%; job 1",
        }
        return values.convert(written, events.Event)

    implausible = [
        event({}, "evictPodFail"),
        event({"fleetcrew.io/eviction": "{"}),
        event(events.annotations(Eviction("batch", "a", "a", GIB, 30, START + 1000))),
        event(events.annotations(Eviction("other", "a", "a", GIB, 30, START))),
        event(events.annotations(Eviction("batch", "a", "a", GIB, -(10**400), START))),
        event(events.annotations(Eviction("batch", "a", "a", 10**400, 30, START))),
    ]

    [found] = events.evictions_in([event({})], START)
    assert (found.node, found.time, found.is_measured) == ("hot", START, False)
    assert events.evictions_in(implausible, START) == []

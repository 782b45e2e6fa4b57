import pytest
from hypothesis import given
from hypothesis import strategies as st

import fleetcrew
from tests.support import memory
from tests.support.memory import GIB, NOW, POLICY, names, reasons

PROTECTIONS = {
    "StaticPod": {"annotations": {"kubernetes.io/config.source": "file"}},
    "OptedOut": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}},
    "EvictionPolicy": {"annotations": {"koordinator.sh/eviction-policy": '["BEMemoryEvict", 1]'}},
    "NotBestEffort": {"labels": {"koordinator.sh/qosClass": "LS"}},
    "Namespace": {"namespace": "kube-system"},
    "SystemCriticalPods": {"spec": {"priority": 2_000_000_000}},
    "DaemonSetPods": {"ownerReferences": [{"kind": "DaemonSet"}]},
    "BarePods": {"ownerReferences": []},
    "PodsWithLocalStorage": {"spec": {"volumes": [{"emptyDir": {}}]}},
}


def plan(*groups, **fields):
    objects = [item for group in groups for item in group]
    return fleetcrew.run("evict", {"objects": objects, "policy": POLICY, **fields})


@st.composite
def clusters(draw):
    """Objects, and the reason that each protected pod must get."""
    objects, protected = [], {}
    for node in "ab":
        objects += memory.node(node, draw(st.integers(88, 100)))
    for number in range(draw(st.integers(0, 12))):
        reason = draw(st.none() | st.sampled_from(list(PROTECTIONS)))
        fields = PROTECTIONS[reason] if reason else {"spec": {"priority": draw(st.integers(0, 1))}}
        objects += memory.pod(
            f"p{number}", draw(st.sampled_from("ab")), draw(st.integers(0, 9)), **fields
        )
        protected |= {f"p{number}": reason} if reason else {}
    objects.append(memory.budget("shared", ["p0", "p1", "p2", "p3"], draw(st.integers(0, 2))))
    return objects, protected


options = st.fixed_dictionaries(
    {"strategy": st.sampled_from(["LargestFirst", "LeastDisruption"])},
    optional={"maxNoOfPodsToEvictTotal": st.integers(0, 3)},
)


@given(clusters(), options, st.randoms())
def test_the_plan_does_not_depend_on_the_order_of_objects(cluster, fields, dice):
    objects, _ = cluster

    assert plan(dice.sample(objects, len(objects)), **fields) == plan(objects, **fields)


@given(clusters(), options)
def test_no_protected_pod_is_taken_and_no_limit_is_passed(cluster, fields):
    objects, protected = cluster

    result = plan(objects, **fields)

    victims = [name for node in result["nodes"] for name in names(node["victims"])]
    assert not protected.keys() & victims
    assert len(victims) <= fields.get("maxNoOfPodsToEvictTotal", 99)
    assert len({"p0", "p1", "p2", "p3"} & {*victims}) <= objects[-1]["status"]["disruptionsAllowed"]
    for node in result["nodes"]:
        here = [
            o["metadata"]["name"]
            for o in objects
            if o.get("spec", {}).get("nodeName") == node["name"]
        ]
        listed = names(node["victims"] + node["passedOver"])
        assert sorted(listed) == ([] if node["outcome"] == "BelowThreshold" else sorted(here))
        assert all(protected.get(name, reason) == reason for name, reason in reasons(node).items())


@given(clusters(), options)
def test_the_plan_stops_once_the_target_is_met_and_not_before(cluster, fields):
    for node in plan(cluster[0], **fields)["nodes"]:
        sizes = [victim["memoryBytes"] for victim in node["victims"]]
        if sizes:
            assert sum(sizes[:-1]) < node["bytesToRelease"]
        if node["outcome"] == "TargetNotMet":
            assert "NotNeeded" not in reasons(node).values()


@given(clusters())
def test_least_disruption_never_takes_more_than_largest_first(cluster):
    largest, least = (
        plan(cluster[0], node="a", strategy=s)["nodes"][0]
        for s in ("LargestFirst", "LeastDisruption")
    )

    assert least["outcome"] == largest["outcome"]
    assert len(least["victims"]) <= len(largest["victims"])
    assert least["bytesReleased"] <= largest["bytesReleased"]


def test_least_disruption_spares_the_needless_and_swaps_the_last_for_a_smaller_one():
    pods = [memory.pod("tiny", "a", 1, spec={"priority": -1})]
    pods += [
        memory.pod(name, "a", used) for name, used in {"huge": 30, "enough": 11, "short": 9}.items()
    ]

    def victims(strategy):
        return names(plan(memory.node("a", 95), *pods, strategy=strategy)["nodes"][0]["victims"])

    assert (victims("LargestFirst"), victims("LeastDisruption")) == (["tiny", "huge"], ["enough"])


def test_memory_that_is_already_leaving_is_credited_first():
    leaving = memory.pod("leaving", "a", 4, deletionTimestamp=NOW)
    recent = {
        "node": "a",
        "namespace": "batch",
        "name": "b",
        "uid": "old",
        "time": NOW,
        "memoryBytes": 6 * GIB,
    }

    [node] = plan(
        memory.node("a", 95), leaving, memory.pod("b", "a", 20), recentEvictions=[recent]
    )["nodes"]

    assert (node["outcome"], node["bytesPending"], reasons(node)) == (
        "AlreadyReleasing",
        10 * GIB,
        {"b": "NotNeeded"},
    )


@pytest.mark.parametrize(
    "text", ["a", "a:9100", "192.0.2.7:9100", "[2001:db8::7]:9100", "2001:db8::7"]
)
def test_a_node_is_found_by_name_or_address(text):
    node, sample = memory.node("a", 10)
    node["status"]["addresses"] = [{"address": "192.0.2.7"}, {"address": "2001:db8::7"}]

    assert names(plan([node, sample], memory.node("b", 10), node=text)["nodes"]) == ["a"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"mode": "evict"}, "mode: expected 'Plan'"),
        ({"maxNoOfPodsToEvictTotal": True}, "maxNoOfPodsToEvictTotal: expected a valid integer"),
        ({"lastEvictTime": {"a": 5}}, "lastEvictTime: a: expected a time"),
        ({"podProtections": {"extraEnabled": ["BarePods"]}}, "PodsWithPVC"),
        ({"labelSelector": {"matchLabel": {}}}, "did you mean 'matchLabels'"),
    ],
)
def test_a_mistake_is_refused_by_name(fields, message):
    with pytest.raises(fleetcrew.JobError, match=message):
        plan(**fields)

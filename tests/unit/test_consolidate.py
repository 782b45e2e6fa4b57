import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fleetcrew
from tests.support import processes, random_clusters
from tests.support.placing import budget, host, named, replica, where
from tests.support.provision import HOSTNAME, instance_type, pool
from tests.support.random_clusters import CATALOG, Node

POOL, TYPE = "karpenter.sh/nodepool", "node.kubernetes.io/instance-type"
CAPACITY_TYPE = "karpenter.sh/capacity-type"


def plan(*objects, **request):
    return fleetcrew.run(
        "consolidate", {"objects": list(objects), "instanceTypes": CATALOG} | request
    )


def large(name="n1", annotations=None, **labels):
    made = host(name, labels={POOL: "main", TYPE: "large"} | labels, cpu="8")
    made["metadata"]["annotations"] = annotations
    return made


def kept(result):
    return {each["node"]: each["reason"] for each in result["kept"]}


def replay(cluster, result, headroom):
    """Carry the plan out on the cluster, and hold every move against the rules."""
    moved = set()
    for step in result["steps"]:
        before = cluster.price
        for new in step["add"]:
            assert new["name"] not in cluster.nodes
            cluster.nodes[new["name"]] = Node(new["instanceType"], new["zone"])
        leaving = {}
        for name in step["remove"]:  # they stay as domains while they are drained
            leaving |= {f"default/{pod.name}": (pod, name) for pod in cluster.nodes[name].pods}
            cluster.nodes[name].pods = []
        for move in step["moves"]:
            pod, source = leaving.pop(move["pod"])
            assert (source, move["pod"] in moved) == (move["from"], False)
            assert move["to"] not in step["remove"]
            assert cluster.takes(pod, move["to"], headroom)
            cluster.nodes[move["to"]].pods.append(pod)
            moved.add(move["pod"])
        assert not leaving
        for name in step["remove"]:
            del cluster.nodes[name]
        assert step["saving"] == pytest.approx(before - cluster.price, abs=1e-5)
        assert step["saving"] > 0
    assert result["evictions"] == len(moved)
    assert result["plannedPrice"] == pytest.approx(cluster.price, abs=1e-5)


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.sampled_from([0, 10, 25]), st.sampled_from([None, 0, 2, 6]))
def test_every_plan_holds_when_it_is_replayed(seed, headroom, most):
    cluster = random_clusters.draw(random.Random(seed))
    names = set(cluster.nodes)

    result = plan(*cluster.objects(), headroomPercent=headroom, maxEvictions=most)

    replay(cluster, result, headroom / 100)
    assert most is None or result["evictions"] <= most
    assert kept(result).keys() == names & cluster.nodes.keys()
    ratios = [each["saving"] / (len(each["moves"]) or 1e-9) for each in result["steps"]]
    with_moves = [round(ratio, 6) for ratio in ratios if ratio < 1e6]
    assert ratios[len(ratios) - len(with_moves) :] == pytest.approx(
        sorted(with_moves, reverse=True), abs=1e-5
    )


def test_planning_again_after_a_plan_finds_next_to_nothing():
    first = second = 0
    for seed in range(60):
        cluster = random_clusters.draw(random.Random(seed))
        before = cluster.price
        replay(cluster, plan(*cluster.objects()), 0.1)
        again = plan(*cluster.objects())
        first += before - cluster.price
        second += again["currentPrice"] - again["plannedPrice"]

    assert second < 0.02 * first


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        (
            [large(annotations={"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"})],
            "OptedOut",
        ),
        ([large(**{"node-role.kubernetes.io/control-plane": ""})], "ControlPlane"),
        ([large() | {"spec": {"unschedulable": True}}], "NotReady"),
        ([large(), pool(disruption={"consolidationPolicy": "WhenEmpty"})], "PoolPolicy"),
        ([large(), pool(disruption={"consolidateAfter": "Never"})], "PoolPolicy"),
        ([large(), budget("web"), budget("web", "other")], "DisruptionBudget"),
        (
            [large(), replica("tmp-0", "n1", {"volumes": [{"name": "v", "emptyDir": {}}]})],
            "LocalStorage",
        ),
        ([large(), replica("odd-0", "n1", {"schedulerName": "volcano"})], "NoRoom"),
        ([large(), replica("here-0", "n1", {"nodeSelector": {HOSTNAME: "n1"}})], "NoRoom"),
        ([large(), replica("big-0", "n1", cpu="6")], "NoSaving"),
        ([large(), replica("without-headroom-0", "n1", cpu="7500m")], "NoRoom"),
    ],
)
def test_a_kept_node_says_why(objects, reason):
    pools = [] if any(each["kind"] == "NodePool" for each in objects) else [pool()]

    result = plan(*objects, *pools, replica("web-0", "n1", cpu="1"))

    assert (result["steps"], kept(result)) == ([], {"n1": reason})


def test_a_local_volume_keeps_its_node_and_scratch_space_only_by_default():
    spec = {
        "capacity": {"storage": "1Gi"},
        "nodeAffinity": {"required": where(HOSTNAME, "In", "n1")},
    }
    local = [named("PersistentVolume", "disk", spec=spec)]
    local.append(named("PersistentVolumeClaim", "disk", spec={"volumeName": "disk"}))
    mounts = [{"persistentVolumeClaim": {"claimName": "disk"}}, {"emptyDir": {}}]
    pods = [
        replica(f"db-{n}", f"n{n}", {"volumes": [{"name": "v"} | m]})
        for n, m in enumerate(mounts, 1)
    ]

    result = plan(large(), large("n2"), *local, *pods, evictLocalStorage=True)

    assert kept(result) == {"n1": "LocalStorage"}


def test_a_limit_of_evictions_buys_the_best_saving():
    pods = [replica(f"web-{n}", "n1", cpu="100m") for n in range(3)] + [replica("api-0", "n2")]

    result = plan(large(), host("n2", labels={TYPE: "small"}, cpu="2"), *pods, maxEvictions=2)

    assert [step["remove"] for step in result["steps"]] == [["n2"]]
    assert kept(plan(large(), pool(), *pods[:3], maxEvictions=2)) == {"n1": "EvictionLimit"}


def test_no_pod_goes_from_on_demand_to_spot_unless_that_is_asked_for():
    nodes = [
        large(),
        large("n2", {"karpenter.sh/do-not-disrupt": "true"}, **{CAPACITY_TYPE: "spot"}),
    ]
    cluster = [*nodes, replica("web-0", "n1", cpu="6")]

    assert plan(*cluster)["steps"] == []
    assert plan(*cluster, capacityTypes=["on-demand", "spot"])["evictions"] == 1


@pytest.mark.parametrize(("cpus", "steps"), [("9", 0), ("10", 1)])
def test_a_new_node_must_fit_its_pools_limits_before_the_old_one_goes(cpus, steps):
    result = plan(large(), pool(limits={"cpu": cpus}), replica("web-0", "n1", cpu="1"))

    assert len(result["steps"]) == steps


def test_a_step_must_save_its_share():
    catalog = [instance_type("large", 8, 1), instance_type("other", 8, 0.96)]
    cluster = [large(), pool(), replica("web-0", "n1", cpu="6")]

    assert plan(*cluster, instanceTypes=catalog)["steps"] == []
    assert plan(*cluster, instanceTypes=catalog, minSavingsPercent=4)["plannedPrice"] == 0.96


def test_the_command_gives_prices_by_hour_and_month_the_steps_and_the_kept(tmp_path):
    cluster = [
        pool(disruption={"consolidationPolicy": "WhenEmptyOrUnderutilized"}),
        large(),
        large("n2", {"karpenter.sh/do-not-disrupt": "true"}),
        replica("web-0", "n1", cpu="1"),
    ]
    (tmp_path / "cluster.json").write_text(json.dumps(cluster))
    (tmp_path / "types.json").write_text(json.dumps(CATALOG))

    done = processes.fleetcrew(
        "consolidate", "--snapshot", "cluster.json", "--instance-types", "types.json", cwd=tmp_path
    )

    words = " ".join(done.stdout.split())
    assert "1 step would save 0.3800 USD an hour (50%, or 277 a month), for 1 eviction." in words
    assert "Today 0.7600 555 Planned 0.3800 277" in words
    assert "OptedOut 1 n2 it has the annotation karpenter.sh/do-not-disrupt" in words
    assert "does not allow drain" in words

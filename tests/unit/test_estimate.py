import pytest
from hypothesis import given
from hypothesis import strategies as st

import fleetcrew
from tests.support.objects import node, pod


def estimate(*objects, **wanted):
    return fleetcrew.run("estimate", {"objects": list(objects), "replicaRequirements": wanted})


def quota(hard, used=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "q", "namespace": "shop"},
        "spec": spec,
        "status": {"hard": hard, "used": used},
    }


def affinity(*expressions):
    return {"hardNodeAffinity": {"nodeSelectorTerms": [{"matchExpressions": list(expressions)}]}}


@given(
    st.lists(st.tuples(st.integers(0, 8), st.integers(0, 6), st.integers(0, 9)), max_size=5),
    st.integers(1, 3000),
)
def test_the_answer_is_what_placing_one_replica_after_another_reaches(sizes, millicores):
    objects, placed = [], 0
    for number, (cpus, slots, taken) in enumerate(sizes):
        objects += [
            node(f"n{number}", cpu=cpus, pods=slots),
            pod(f"p{number}", f"n{number}", cpu=taken),
        ]
        free, free_slots = (cpus - taken) * 1000, slots - 1
        while free >= millicores and free_slots > 0:
            free, free_slots, placed = free - millicores, free_slots - 1, placed + 1

    assert estimate(*objects, resourceRequest={"cpu": f"{millicores}m"})["maxReplicas"] == placed


def test_each_excluded_node_has_the_first_check_that_it_fails():
    taints = [{"key": "soft", "effect": "PreferNoSchedule"}, {"key": "hard", "effect": "NoExecute"}]
    result = estimate(
        node("a", spec={"unschedulable": True, "taints": taints}),
        node("b", spec={"taints": taints}),
        node("c"),
        node("d", labels={"disk": "ssd", "cores": "1_0"}),
        node("e", labels={"disk": "ssd", "cores": "010"}, cpu="1"),
        node("f", labels={"disk": "ssd", "cores": "10"}),
        resourceRequest={"cpu": "2", "memory": "8Gi"},
        nodeClaim={"nodeSelector": {"disk": "ssd"}}
        | affinity({"key": "cores", "operator": "Gt", "values": ["9"]}),
    )

    assert result["nodes"] == [{"name": "f", "replicas": 2, "limitedBy": ["cpu", "memory"]}]
    assert result["excludedNodes"] == [
        {"name": "a", "reason": "Unschedulable"},
        {"name": "b", "reason": "UntoleratedTaint", "taint": "hard"},
        {"name": "c", "reason": "NodeSelector"},
        {"name": "d", "reason": "NodeAffinity"},
        {"name": "e", "reason": "InsufficientResources", "limitedBy": ["cpu"]},
    ]


def test_an_affinity_without_terms_matches_no_node():
    assert estimate(node("a"), nodeClaim={"hardNodeAffinity": {}})["maxReplicas"] == 0


@pytest.mark.parametrize(
    ("limit", "replicas"),
    [
        (quota({"requests.cpu": "2"}, {"requests.cpu": "499m"}), 3),
        (quota({"count/pods": "5"}, {"count/pods": "9"}), 0),
        (quota({"requests.example.com/tpu": "7"}), 7),
        (quota({"example.com/tpu": "7", "limits.cpu": "1"}), None),
        (quota({"pods": "2"}, scopes=["NotBestEffort", "NotTerminating"]), 2),
        (quota({"pods": "2"}, scopes=["NotBestEffort", "PriorityClass"]), None),
    ],
)
def test_quotas_are_judged_as_by_admission(limit, replicas):
    wanted = {"cpu": "500m", "example.com/tpu": 1}

    assert estimate(limit, resourceRequest=wanted, namespace="shop")["quotaReplicas"] == replicas


def test_the_model_answer_is_unknown_and_not_zero_for_a_resource_outside_the_models():
    gpu_node = node("a", **{"example.com/gpu": "2"})

    result = estimate(gpu_node, resourceRequest={"example.com/gpu": 1})

    assert (result["maxReplicas"], result["summaryReplicas"], result["modelReplicas"]) == (
        2,
        2,
        None,
    )


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"nodeSelectors": {}}, "nodeClaim: unknown key 'nodeSelectors'; did you mean"),
        (affinity({"key": "a", "operator": "in", "values": ["b"]}), "unknown operator 'in'"),
        (affinity({"key": "a", "operator": "Lt", "values": ["1.5"]}), "exactly one integer"),
        (affinity({"key": "a", "operator": "In", "value": "b"}), "did you mean 'values'"),
        ({"tolerations": [{"value": "b"}]}, r"tolerations\[0\]: Equal needs a `key`"),
        ({"tolerations": [{"key": "a", "effect": "NoSchedul"}]}, "did you mean 'NoSchedule'"),
    ],
)
def test_a_mistake_in_the_claim_is_refused_even_without_nodes(claim, message):
    with pytest.raises(fleetcrew.JobError, match=message):
        estimate(nodeClaim=claim)

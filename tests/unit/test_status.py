import copy
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fleetcrew
from fleetcrew.kube import quantity
from tests.support.objects import node, pod, split_at

NAMES = st.sampled_from([f"n{number}" for number in range(6)])
nodes = st.lists(
    st.builds(node, NAMES, cpu=st.integers(0, 9), pods=st.integers(0, 3)),
    unique_by=lambda item: item["metadata"]["name"],
)
pods = st.lists(st.tuples(NAMES | st.none(), st.integers(0, 5000)), max_size=12).map(
    lambda wanted: [pod(f"p{n}", on, cpu=f"{cpu}m") for n, (on, cpu) in enumerate(wanted)]
)


def status(*objects, **fields):
    return fleetcrew.run("status", {"objects": list(objects), **fields})


def test_sums_and_grades_of_a_small_cluster():
    done = pod("done", "a", cpu="4") | {"status": {"phase": "Succeeded"}}
    objects = [node("a"), node("b", pods="1"), node("c", cpu="1"), done, pod("waits", cpu="250m")]
    objects += [pod("x", "a", cpu="1", memory="1G"), pod("y", "b"), pod("z", "c", cpu="2")]

    assert status(*objects, resourceModels=split_at("3")) == {
        "nodeSummary": {"totalNum": 3, "readyNum": 3},
        "resourceSummary": {
            "allocatable": {"cpu": "9", "memory": "48Gi", "pods": "221"},
            "allocated": {"cpu": "3", "memory": "1000000000", "pods": "3"},
            "allocating": {"cpu": "250m", "pods": "1"},
            "allocatableModelings": [{"grade": 0, "count": 0}, {"grade": 1, "count": 1}],
        },
        "ungradedNodes": [
            {"name": "b", "reason": "NoPodSlots"},
            {"name": "c", "reason": "Overcommitted"},
        ],
    }


@given(nodes, pods, st.randoms())
def test_order_changes_nothing_and_every_node_and_millicore_is_counted(nodes, pods, dice):
    objects = nodes + pods
    untouched = copy.deepcopy(objects)
    result = status(*objects)
    sums = result["resourceSummary"]

    assert objects == untouched
    assert status(*dice.sample(objects, len(objects))) == result
    graded = sum(grade["count"] for grade in sums["allocatableModelings"])
    assert graded + len(result["ungradedNodes"]) == len(nodes)
    counted = sum(
        quantity.parse(sums[part].get("cpu", 0)).nanos for part in ("allocated", "allocating")
    )
    asked = [item["spec"]["containers"][0]["resources"]["requests"]["cpu"] for item in pods]
    assert counted == sum(int(text.removesuffix("m")) for text in asked) * 10**6


def test_jobs_with_different_models_in_threads_each_get_their_own_answer():
    objects = [node(f"n{cpus}", cpu=cpus) for cpus in range(200)]
    splits = random.Random(1).sample(range(1, 201), 200)

    with ThreadPoolExecutor(32) as threads:
        results = threads.map(lambda at: status(*objects, resourceModels=split_at(at, at)), splits)

    assert [result["resourceSummary"]["allocatableModelings"] for result in results] == [
        [{"grade": 0, "count": at}, {"grade": at, "count": 200 - at}] for at in splits
    ]


def test_null_fields_are_absent_and_unread_fields_are_not_checked():
    bare = {
        "kind": "Node",
        "apiVersion": None,
        "metadata": {"name": "a", "labels": 7},
        "status": None,
    }
    app = {"resources": {"requests": {"cpu": None}, "limits": {"cpu": "2"}}, "name": None}
    loose = pod("p", "a", spec={"containers": [app], "initContainers": None, "volumes": 3})

    result = status(None, bare, loose, {"kind": "Secret"}, {"kind": "PodList", "items": None})

    assert result["nodeSummary"] == {"totalNum": 1, "readyNum": 0}
    assert result["resourceSummary"]["allocated"] == {"pods": "1"}


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ([], "a request is a JSON object"),
        ({}, "give `cluster` .* `objects`"),
        ({"object": []}, "unknown key 'object'; did you mean 'objects'"),
        ({"objects": [], "resource_models": []}, "did you mean 'resourceModels'"),
        ({"objects": {}}, "objects: expected a valid list"),
        ({"objects": [[]]}, r"objects\[0\]: expected a Kubernetes object"),
        ({"objects": [{"kind": "Pod"}]}, r"objects\[0\]: this Pod needs `metadata.name`"),
        (
            {"objects": [{"kind": "List", "items": [{}]}]},
            r"objects\[0\].items\[0\]: needs a `kind`",
        ),
        ({"objects": [pod("p", 5)]}, "Pod 'p': spec.nodeName: expected str, got int"),
        ({"objects": [pod("p", cpu="1 core")]}, "Pod 'default/p': container 'app': cpu: '1 core'"),
        ({"objects": [node("a", cpu=-1)]}, "Node 'a': status.allocatable: cpu: -1 is negative"),
        ({"objects": [], "resourceModels": [{"grade": True}]}, r"resourceModels\[0\]: grade"),
        ({"objects": [], "resourceModels": split_at("2", 0)}, "its own grade"),
        ({"objects": [], "resourceModels": split_at("0")}, "max 0 must be greater than min 0"),
        ({"cluster": "east"}, "cluster: 'east' is not in the fleet"),
    ],
)
def test_a_refusal_names_its_cause(request_, message):
    with pytest.raises(fleetcrew.JobError, match=message) as refusal:
        fleetcrew.run("status", request_)

    assert refusal.value.code == "InvalidRequest"


def test_an_unknown_kind_is_refused_with_the_nearest():
    with pytest.raises(fleetcrew.JobError, match="did you mean 'status'"):
        fleetcrew.run("stauts", {"objects": []})

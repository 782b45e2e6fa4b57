import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fleetcrew
from fleetcrew.jobs.hints import reservations, search
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.jobs.hints.reservations import Reserved
from fleetcrew.model import pod_reader
from tests.support import numa

GPU = "example.com/gpu"


def judge(pod, *machines, objects=(), **fields):
    request = {"pod": pod, "machines": list(machines), "objects": list(objects), **fields}
    return fleetcrew.run("hints", request)["nodes"]


@st.composite
def machines(draw):
    ids = draw(st.lists(st.integers(0, 63), min_size=1, max_size=10, unique=True))
    group = sorted(draw(st.lists(st.sampled_from(ids), unique=True, max_size=3)))
    sockets = draw(st.integers(1, 3))

    def amounts(most):
        return {"allocatable": most, "available": draw(st.just(most) | st.integers(0, most))}

    numa_nodes = [
        {
            "id": each,
            "socket": position % sockets,
            "resources": {
                "cpu": amounts(draw(st.sampled_from([4, 4, 4, 0]))),
                "memory": amounts(8),
                GPU: amounts(1),
            },
            "cells": group if each in group else None,
        }
        for position, each in enumerate(ids)
    ]
    return {
        "name": "a",
        "provider": draw(st.sampled_from(["kubelet", "katalyst"])),
        "topologyManagerPolicy": draw(
            st.sampled_from(["best-effort", "restricted", "single-numa-node", "numeric", "none"])
        ),
        "topologyManagerScope": draw(st.sampled_from(["container", "pod"])),
        "numaNodes": numa_nodes,
    }


containers = st.builds(
    numa.container, st.integers(1, 14), st.integers(1, 24), **{GPU: st.integers(0, 2)}
)


@settings(max_examples=300)
@given(
    machines(),
    st.lists(containers, max_size=1),
    st.lists(containers, min_size=1, max_size=2),
    st.booleans(),
)
def test_the_search_equals_a_plain_enumeration_of_all_masks(machine, inits, apps, exclusive):
    pod = numa.dedicated(numa.pod(1, containers=apps, initContainers=inits), exclusive=exclusive)

    searched = judge(pod, machine, maxHints=4096)

    with numa.by_enumeration():
        assert searched == judge(pod, machine, maxHints=4096)


def test_a_pod_lands_on_the_narrowest_preferred_mask():
    [node] = judge(numa.pod(10), numa.machine("a", 4, 5, 5, 8, memory="0"), maxHints=2)

    assert (node["numaNodes"], node["score"]) == ([1, 2], 50)
    [app] = node["containers"]
    assert [hint["nodes"] for hint in app["hints"]["cpu"]] == [[0, 3], [1, 2]]
    assert app["truncated"] == ["cpu"]


def test_an_exclusive_katalyst_pod_takes_whole_nodes_of_one_socket():
    pod = numa.dedicated(numa.pod(9, "65Gi"), exclusive=True)

    [node] = judge(pod, numa.machine("a", 7, 8, 8, 8, provider="katalyst"))

    assert node["allocations"] == [
        {"id": n, "resources": {"cpu": "8", "memory": "64Gi"}} for n in (2, 3)
    ]


def test_a_search_that_passes_its_limit_says_so(monkeypatch):
    monkeypatch.setattr(search, "MAX_TRIES", 3)

    [node] = judge(numa.pod(40), numa.machine("a", *[8] * 12))

    assert (node["fits"], node["reason"], node["allocations"]) == (False, "SearchLimit", [])


def test_a_broken_topology_spoils_only_its_own_node():
    broken = [
        numa.topology("a", "lots"),
        numa.topology("b", 8) | {"zones": [{"type": "Node", "name": "zero"}]},
    ]

    nodes = judge(numa.pod(2), objects=[*broken, numa.topology("c", 8)], requireTopology=True)

    assert [(node["fits"], node["reason"]) for node in nodes] == [
        (False, "InvalidTopology")
    ] * 2 + [(True, None)]
    assert "'lots' is not a quantity" in nodes[0]["message"]


def test_a_reservation_counts_until_the_fingerprint_shows_its_pod():
    placed = numa.pod(6, name="first", nodeName="a")
    placed["metadata"]["uid"] = "u1"
    fingerprint = reservations.fingerprint([pod_reader.read(placed)])
    held = [
        {"nodeName": "a", "podUid": "u1", "allocations": [{"id": 0, "resources": {"cpu": "6"}}]}
    ]

    def lands_on(published):
        objects = [placed, numa.topology("a", 8, 8, nodeTopologyPodsFingerprint=published)]
        return judge(numa.pod(6), objects=objects, reservations=held)[0]["numaNodes"]

    assert (lands_on("pfp0v001" + "0" * 16), lands_on(fingerprint)) == ([1], [0])


def test_without_a_fingerprint_a_reservation_settles_after_a_run_and_a_change():
    entry = Reserved("u1", (), made_at=0, topology_version="1", started_at=10)
    same, changed = Topology(None, version="1"), Topology(None, version="2")

    assert [entry.is_settled(*when) for when in ((changed, 189), (same, 190), (changed, 190))] == [
        False,
        False,
        True,
    ]
    assert [entry.is_over(899), entry.is_over(900)] == [False, True]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"pod": {"spec": {}}}, "at least one entry"),
        ({"machines": [numa.machine("a", 1)] * 2}, "its own `name`"),
        (
            {"machines": [numa.machine("a") | {"numaNodes": [{"id": 0, "cells": [1]}]}]},
            "its own id",
        ),
        (
            {"machines": [numa.machine("a", 1, podEntries={"u": {"c": {"cpu": {"4": "1"}}}})]},
            "no NUMA node '4'",
        ),
        ({"reservations": [{"nodeName": "a", "podUid": "u"}]}, "allocations: is required"),
        ({"maxHints": 4097}, "maxHints"),
    ],
)
def test_a_mistake_is_refused_by_name(fields, message):
    with pytest.raises(fleetcrew.JobError, match=message):
        fleetcrew.run("hints", {"objects": [], "pod": numa.pod(1)} | fields)

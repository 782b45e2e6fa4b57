"""Rules that a real kubelet showed. tests/integration/test_kubelet.py holds them against one."""

import msgspec
import pytest

import fleetcrew
from fleetcrew.jobs.hints import reservations
from fleetcrew.jobs.hints.reservations import Holding, Reserved
from fleetcrew.model import pod_reader
from tests.support import numa

GPU, PAGES = "example.com/gpu", "hugepages-1Gi"
NO_ROOM = "UnexpectedAdmissionError"


def judge(pod, machine, objects=(), **fields):
    request = {"pod": pod, "machines": [machine], "objects": list(objects), **fields}
    return fleetcrew.run("hints", request)["nodes"][0]


def having(machine, resource, *amounts):
    for node, amount in zip(machine["numaNodes"], amounts, strict=True):
        node["resources"][resource] = {"allocatable": amount}
    return machine


def bound(pod, initialized="True", **metadata):
    return pod | {
        "metadata": pod["metadata"] | {"uid": "u1", **metadata},
        "spec": pod["spec"] | {"nodeName": "a"},
        "status": {"conditions": [{"type": "Initialized", "status": initialized}]},
    }


@pytest.mark.parametrize("restart", [{}, {"restartPolicy": "Always"}])
def test_pod_scope_gives_no_hints_for_huge_pages_that_no_app_container_names(restart):
    machine = having(numa.machine("a", 8, 8, topologyManagerScope="pod"), PAGES, "0", "2Gi")
    init = numa.container(1, name="init", **{PAGES: "1Gi"}) | restart

    node = judge(numa.pod(1, initContainers=[init]), machine)

    assert (sorted(node["containers"][0]["hints"]), node["reason"]) == (["cpu", "memory"], NO_ROOM)


@pytest.mark.parametrize("policy", ["none", "best-effort", "restricted", "single-numa-node"])
def test_only_a_guaranteed_pod_is_refused_for_a_fraction_of_a_byte(policy):
    machine, burstable = numa.machine("a", 8, 8, policy=policy), numa.pod(1, "1.1Gi")
    burstable["spec"]["containers"][0]["resources"]["requests"] = {"cpu": "100m"}
    pods = [numa.pod(1, "1.1Gi"), numa.pod(1, "1.5Gi"), burstable]

    assert [judge(pod, machine)["reason"] for pod in pods] == [NO_ROOM, None, None]


def test_a_device_requested_as_zero_prefers_single_nodes():
    machine = having(numa.machine("a", 8, 8, memory="0"), GPU, 1, 1)
    wide = numa.pod(1, containers=[numa.container(10, **{GPU: 0})])

    assert judge(wide, machine)["reason"] == "TopologyAffinityError"
    assert judge(numa.pod(10), machine)["fits"]


def test_a_one_node_affinity_breaks_into_a_memory_group():
    machine = numa.machine("a", 0, 8, 0, policy="best-effort")
    for node in machine["numaNodes"][:2]:
        node["cells"] = [0, 1]

    assert judge(numa.pod(1), machine)["allocations"] == [
        {"id": 1, "resources": {"cpu": "1", "memory": "1Gi"}, "cells": [1]}
    ]


@pytest.mark.parametrize(
    ("free", "cpus", "taken"),
    [
        pytest.param((8, 7, 8, 8), 17, {1: "1", 2: "8", 3: "8"}, id="a whole socket"),
        pytest.param((7, 7, 3, 8), 9, {2: "1", 3: "8"}, id="a whole NUMA node"),
        pytest.param((1, 8, 4, 3), 2, {3: "2"}, id="the fullest socket, then node"),
        pytest.param((4, 4, 4, 4), 5, {0: "4", 1: "1"}, id="ties by id"),
    ],
)
def test_cpus_are_taken_in_the_order_of_the_cpu_manager(free, cpus, taken):
    node = judge(numa.pod(cpus), numa.machine("a", *free, policy="none", memory="0"))

    assert {each["id"]: each["resources"]["cpu"] for each in node["allocations"]} == taken


def test_a_reservation_drops_the_memory_of_init_containers_and_keeps_their_cpus():
    machine = numa.machine("a", 8)
    first = numa.pod(1, initContainers=[numa.container(4, "60Gi", name="init")])
    verdict = judge(first, machine)
    held = {name: verdict[name] for name in ("allocations", "initializedAllocations")}
    reserved = [{"nodeName": "a", "podUid": "u1", **held}]

    def fits(pod, initialized):
        return judge(pod, machine, [bound(first, initialized)], reservations=reserved)["fits"]

    assert not fits(numa.pod(4, "63Gi"), "False")
    assert fits(numa.pod(4, "63Gi"), "True")
    assert not fits(numa.pod(5, "63Gi"), "True")


def test_an_init_container_leaves_no_memory_group_behind():
    pod = numa.pod(1, initContainers=[numa.container("500m", "60Gi", name="init")])

    node = judge(pod, numa.machine("a", 0, 8))

    assert node["numaNodes"] == [0, 1]
    assert [each["id"] for each in node["initializedAllocations"]] == [1]


def test_a_reservation_restored_from_its_pod_still_shrinks():
    large, small = ((Holding(0, (("memory", amount),)),) for amount in (9, 1))
    entry = Reserved("u1", large, made_at=5, initialized_holdings=small)
    pods = [pod_reader.read(bound(numa.pod(1), annotations=reservations.annotations(entry)))]

    [restored] = reservations.seen_among(reservations.forgotten([], pods, now=6), pods)

    assert restored.holdings == small


def test_a_stored_reservation_without_an_initialized_share_keeps_all_it_holds():
    entry = msgspec.json.decode(b'{"uid":"u1","holdings":[[0,[["memory",9]],[0]]]}', type=Reserved)

    [seen] = reservations.seen_among([entry], [pod_reader.read(bound(numa.pod(1)))])

    assert seen.holdings == (Holding(0, (("memory", 9),), (0,)),)


def test_a_pod_whose_memory_has_no_hint_is_given_the_whole_machine_and_fails_there():
    machine = numa.machine("a", 8, 8, topologyManagerScope="pod")
    for node in machine["numaNodes"]:
        node["cells"] = [node["id"]]
    halves = [numa.container("500m", "40Gi", name=name) for name in ("app", "helper")]

    assert judge(numa.pod(1, containers=halves), machine)["reason"] == NO_ROOM

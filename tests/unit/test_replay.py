"""What `hints` learns about a node's topology from the pods that are bound to the node."""

import fleetcrew
from tests.support import numa

INIT = [numa.container(6, name="init")]


def running(pod, second=0, node="a"):
    name = f"{node}-{second}"
    return pod | {
        "metadata": pod["metadata"] | {"name": name, "uid": name},
        "spec": pod["spec"] | {"nodeName": node},
        "status": {"phase": "Running", "startTime": f"2025-01-01T00:00:{second:02}Z"},
    }


def hints(pod, *objects, **fields):
    return fleetcrew.run("hints", {"pod": pod, "objects": list(objects), **fields})


def free_cpus(*objects, **fields):
    [node] = hints(numa.pod(1), *objects, showRoom=True, **fields)["nodes"]
    return [int(each["resources"]["cpu"]["available"]) for each in node["room"]]


def test_the_cpus_of_a_finished_init_container_are_not_free():
    pod = running(numa.pod(1, initContainers=INIT))

    assert free_cpus(numa.topology("a", 7, 8), pod) == [2, 8]


def test_a_pod_that_an_ended_one_pushed_aside_is_found():
    pod = running(numa.pod(1, initContainers=INIT))

    assert free_cpus(numa.topology("a", 8, 7), pod) == [8, 2]


def test_pods_that_do_not_add_up_to_the_topology_leave_it_as_published():
    pod = running(numa.pod(1, initContainers=INIT))

    assert free_cpus(numa.topology("a", 5, 8), pod) == [5, 8]


def test_a_pod_that_is_newer_than_the_topology_is_left_out():
    pods = [running(numa.pod(3), 2), running(numa.pod(1, initContainers=INIT), 1)]

    assert free_cpus(numa.topology("a", 7, 8), *pods) == [2, 8]


def test_a_reserved_pod_is_counted_once():
    pod = running(numa.pod(1, initContainers=INIT))
    held = [{"id": 0, "resources": {"cpu": 6}}]
    reserved = [{"nodeName": "a", "podUid": "a-0", "allocations": held}]

    assert free_cpus(numa.topology("a", 8, 7), pod, reservations=reserved) == [2, 7]


def test_a_memory_group_takes_no_pod_that_prefers_one_numa_node():
    topology = numa.topology("a", 0, 6, topologyManagerPolicy="restricted")
    for zone, free in zip(topology["zones"], ("0", "14Gi"), strict=True):
        zone["resources"].append({"name": "memory", "allocatable": "16Gi", "available": free})
    wide = running(numa.pod(10, "18Gi"))

    [alone], [among] = (hints(numa.pod(1), topology, *pods)["nodes"] for pods in ([], [wide]))

    assert alone["fits"]
    assert among["containers"][0]["hints"]["memory"] == [{"nodes": [0, 1], "preferred": False}]
    assert not among["fits"]


def test_a_warning_counts_the_nodes_whose_pods_were_not_replayed():
    names = [f"n{number:03}" for number in range(251)]
    pods = [running(numa.pod(1, initContainers=INIT), node=name) for name in names]

    result = hints(numa.pod(3), *(numa.topology(name, 7) for name in names), *pods)

    assert [node["name"] for node in result["nodes"] if node["fits"]] == ["n250"]
    assert "first 250 of 251" in result["warnings"][0]

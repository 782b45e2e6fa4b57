"""A kubelet's state in the two forms that `hints` reads."""

from tests.support import numa as made
from tests.support.kubelet.drawing import DEVICE, PAGES

NODE = "n"


def explicit(machine, state):
    """An entry of `machines`, from the checkpoints of the kubelet's managers."""
    shared = _cpu_ids(state["shared_cpus"]) - {*machine.reserved_cpus}

    def described(numa):
        memory = state["memory"][str(numa.id)]
        free = {name: memory["memoryMap"][name]["free"] for name in ("memory", PAGES)}
        free["cpu"] = len(shared.intersection(numa.cpus))
        free[DEVICE] = len({*numa.devices} - {*state["used_devices"]})
        return {
            "id": numa.id,
            "socket": numa.socket,
            "resources": _amounts(machine, numa, free),
            "cells": memory["cells"] if memory["numberOfAssignments"] else None,
        }

    return {
        "name": NODE,
        "provider": "kubelet",
        "topologyManagerPolicy": machine.policy,
        "topologyManagerScope": machine.scope,
        "numaNodes": [described(numa) for numa in machine.numa_nodes],
    }


def published(machine, pod_resources):
    """A NodeResourceTopology, from the pod-resources API, as the exporters compute it."""
    containers = [container for pod in pod_resources for container in pod["containers"]]
    cpus = {int(cpu) for container in containers for cpu in container["cpuIds"]}
    devices = {each for c in containers for device in c["devices"] for each in device["deviceIds"]}
    free = {numa.id: machine.allocatable(numa) for numa in machine.numa_nodes}
    for numa in machine.numa_nodes:
        free[numa.id]["cpu"] -= len(cpus.intersection(numa.cpus))
        free[numa.id][DEVICE] -= len(devices.intersection(numa.devices))
    for block in (block for container in containers for block in container["memory"]):
        name, left = block["memoryType"], int(block["size"])
        for numa in sorted(int(node["ID"]) for node in block["topology"]["nodes"]):
            left -= (taken := min(left, free[numa][name]))
            free[numa][name] -= taken
    zones = [
        {
            "name": f"node-{numa.id}",
            "type": "Node",
            "costs": [{"name": f"node-{n}", "value": d} for n, d in enumerate(numa.distances)],
            "resources": [
                {"name": name, **amounts}
                for name, amounts in _amounts(machine, numa, free[numa.id]).items()
            ],
        }
        for numa in machine.numa_nodes
    ]
    rules = {"topologyManagerPolicy": machine.policy, "topologyManagerScope": machine.scope}
    return made.topology(NODE, **rules) | {"zones": zones}


def running(pod, started_second):
    """The pod as an API server shows it. Nothing in it says where on the node it runs."""
    status = {
        "phase": "Running",
        "conditions": [{"type": "Initialized", "status": "True"}],
        "startTime": f"2025-01-01T00:00:{started_second:02}Z",
    }
    return pod | {"spec": pod["spec"] | {"nodeName": NODE}, "status": status}


def _amounts(machine, numa, free):
    amounts = {
        name: {"allocatable": amount, "available": free[name]}
        for name, amount in machine.allocatable(numa).items()
    }
    amounts["cpu"]["capacity"] = len(numa.cpus)
    return amounts


def _cpu_ids(text):
    spans = (part.split("-") for part in text.split(","))
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}

"""Machines, pinned pods, and the plain enumeration of masks that the search must equal."""

import contextlib
import json
from itertools import combinations
from unittest import mock

from fleetcrew.jobs.hints import search

NRT = "topology.node.k8s.io/v1alpha2"


def _is_hint(hints, mask):
    sockets = {hints.sockets[numa] for numa in mask if numa in hints.sockets}
    return (
        len(mask) in hints.sizes
        and hints.required <= set(mask)
        and all(
            sum(amounts[numa] for numa in mask) >= request for amounts, request in hints.demands
        )
        and all(hints.cells[numa] == mask for numa in mask if numa in hints.cells)
        and (len(mask) > hints.per_socket or len(sockets) <= 1)
    )


def _enumerated(hints, sizes=None, *, narrowest_first=False):
    ids = sorted(hints.candidates)
    every = (mask for size in range(1, len(ids) + 1) for mask in combinations(ids, size))
    listed = [mask for mask in every if _is_hint(hints, mask)]
    if narrowest_first:
        listed.sort(key=lambda mask: (len(mask), sum(2**numa for numa in mask)))
    wanted = hints.sizes if sizes is None else sizes
    return iter([mask for size in wanted for mask in listed if len(mask) == size])


@contextlib.contextmanager
def by_enumeration():
    """Within this, every list of hints is made by visiting all masks."""
    with mock.patch.object(search, "masks", _enumerated):
        yield


def machine(name, *free_cpus, provider="kubelet", policy="restricted", memory="64Gi", **fields):
    numa_nodes = [
        {
            "id": number,
            "socket": number // 2,
            "resources": {
                "cpu": {"allocatable": 8, "available": free},
                "memory": {"allocatable": memory},
            },
        }
        for number, free in enumerate(free_cpus)
    ]
    return {
        "name": name,
        "provider": provider,
        "topologyManagerPolicy": policy,
        "numaNodes": numa_nodes,
        **fields,
    }


def topology(name, *free_cpus, **attributes):
    attributes = {"topologyManagerPolicy": "single-numa-node"} | attributes
    return {
        "apiVersion": NRT,
        "kind": "NodeResourceTopology",
        "metadata": {"name": name},
        "attributes": [{"name": key, "value": value} for key, value in attributes.items()],
        "zones": [
            {
                "name": f"node-{n}",
                "type": "Node",
                "resources": [{"name": "cpu", "allocatable": "8", "available": str(free)}],
            }
            for n, free in enumerate(free_cpus)
        ],
    }


def container(cpu, memory="1Gi", name="app", **more):
    return {
        "name": name,
        "image": "app",
        "resources": {"limits": {"cpu": str(cpu), "memory": memory, **more}},
    }


def pod(cpu, memory="1Gi", name="app", namespace="default", **spec):
    metadata = {"name": name, "namespace": namespace}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": [container(cpu, memory)], **spec},
    }


def dedicated(pod, *, exclusive):
    wishes = json.dumps({"numa_binding": "true", "numa_exclusive": str(exclusive).lower()})
    annotations = {"qos_level": "dedicated_cores", "memory_enhancement": wishes}
    named = {f"katalyst.kubewharf.io/{key}": value for key, value in annotations.items()}
    return pod | {"metadata": pod["metadata"] | {"annotations": named}}

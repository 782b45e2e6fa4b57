"""`evict` in one namespace with a disruption budget for each workload, while every node is hot."""

from collections.abc import Iterator

import fleetcrew
from benchmarks import growth, made_up
from benchmarks.made_up import Manifest
from benchmarks.paged_server import PagedServer, Resource
from benchmarks.rows import Row

_NODES = 1000
_REPLICAS = 10
_NAMESPACE = "shop"
_REQUEST = {"policy": {"enable": True}, "nodeMetricExpirationSeconds": 3600}


def _workload_count(nodes: int) -> int:
    return nodes * made_up.PODS_PER_NODE // _REPLICAS


def _pods(nodes: int) -> Iterator[Manifest]:
    for pod in made_up.pods(nodes, replicas=_REPLICAS):
        pod["metadata"]["namespace"] = _NAMESPACE
        yield pod


def _budget(workload: int) -> Manifest:
    """Every second one allows no disruption, so that the result shows that they were matched."""
    app, allowed = made_up.app_name(workload), workload % 2
    return {
        "metadata": {"name": app, "namespace": _NAMESPACE, "generation": 1},
        "spec": {"maxUnavailable": allowed, "selector": {"matchLabels": {"app": app}}},
        "status": {
            "observedGeneration": 1,
            "expectedPods": _REPLICAS,
            "currentHealthy": _REPLICAS,
            "desiredHealthy": _REPLICAS - allowed,
            "disruptionsAllowed": allowed,
        },
    }


def _server(nodes: int) -> PagedServer:
    items = map(_budget, range(_workload_count(nodes)))
    budgets = Resource(
        "policy/v1", "poddisruptionbudgets", "PodDisruptionBudget", items, is_namespaced=True
    )
    return PagedServer(nodes, pods=_pods(nodes), hot_every=1, resources=[budgets])


def _job(cluster: str, nodes: int) -> None:
    result = fleetcrew.run("evict", _REQUEST | {"cluster": cluster})
    assert sum(node["bytesToRelease"] > 0 for node in result["nodes"]) == nodes
    reasons = {pod["reason"] for node in result["nodes"] for pod in node["passedOver"]}
    assert "DisruptionBudget" in reasons
    # Half the workloads that request nothing may lose one pod each.
    assert 0 < result["victimCount"] <= _workload_count(nodes) // 10


def rows(nodes: int = _NODES) -> Iterator[Row]:
    pods, budgets = nodes * made_up.PODS_PER_NODE, _workload_count(nodes)
    work = f"`evict`, {pods:,} pods and {budgets:,} budgets in one namespace"
    yield growth.row(work, nodes, _server, _job)

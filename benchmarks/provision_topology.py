"""`provision` on a large cluster in which every pod has a zone spread and an anti-affinity."""

import random
from collections.abc import Iterator

import fleetcrew
from benchmarks import growth, made_up, packing_workloads, ruled_cluster
from benchmarks.made_up import PODS_PER_WORKLOAD, Manifest
from benchmarks.paged_server import PagedServer, Resource
from benchmarks.rows import Row
from tests.support import provision

_NODES = 5000
_BOUND_PER_PENDING = 50
# A container's CPU and the pod's node selector, for the pending workloads in turn. The first two
# fit on existing nodes. No existing node is arm64, and none has the 32 CPUs that the last needs.
_PENDING = (
    ("250m", {}),
    ("1", {}),
    ("250m", {"kubernetes.io/arch": "arm64"}),
    ("1", {"kubernetes.io/arch": "arm64"}),
    ("16", {}),
)
_REQUEST = {"instanceTypes": packing_workloads.catalog_for_request()}


def _pending_count(nodes: int) -> int:
    return nodes * made_up.PODS_PER_NODE // _BOUND_PER_PENDING


def _pods(nodes: int) -> Iterator[Manifest]:
    """Pending workloads lie among the bound ones, so that they share namespaces with them."""
    dice, period = random.Random(nodes), _BOUND_PER_PENDING + 1
    for turn in range(_pending_count(nodes) // PODS_PER_WORKLOAD):
        *bound, pending = range(turn * period, (turn + 1) * period)
        for workload in bound:
            yield from ruled_cluster.bound_pods(workload, nodes, dice)
        yield from _pending_pods(pending, *_PENDING[turn % len(_PENDING)], dice)


def _pending_pods(
    workload: int, cpu: str, selector: dict[str, str], dice: random.Random
) -> Iterator[Manifest]:
    sizes = {"requests": {"cpu": cpu, "memory": f"{dice.randint(1, 32) * 64}Mi"}}
    for _ in range(PODS_PER_WORKLOAD):
        pod = made_up.pending_pod(workload, sizes, dice)
        pod["spec"]["nodeSelector"] = selector
        yield pod


def _server(nodes: int) -> PagedServer:
    pools = Resource("karpenter.sh/v1", "nodepools", "NodePool", [provision.pool()])
    return PagedServer(nodes, pods=map(ruled_cluster.with_rules, _pods(nodes)), resources=[pools])


def _job(cluster: str, nodes: int) -> None:
    result = fleetcrew.run("provision", _REQUEST | {"cluster": cluster})
    on_new = [pod for node in result["nodes"] for pod in node["pods"]]
    on_existing = [pod for node in result["existingNodes"] for pod in node["pods"]]
    assert not result["unschedulable"], result["unschedulable"][0]
    assert len(on_new) + len(on_existing) == len({*on_new, *on_existing}) == _pending_count(nodes)
    assert on_new
    assert on_existing


def rows(nodes: int = _NODES) -> Iterator[Row]:
    """`nodes` must be a multiple of 500 and at least 1,500, so that a tenth has both outcomes."""
    work = f"`provision`, {_pending_count(nodes):,} pods with topology rules, {nodes:,} nodes"
    yield growth.row(work, nodes, _server, _job)

"""The made-up cluster with topology rules, which its pods obey."""

import random
from collections.abc import Iterator

from benchmarks import made_up
from benchmarks.made_up import PODS_PER_WORKLOAD, ZONES, Manifest
from benchmarks.paged_server import PagedServer, Resource
from tests.support import provision

_RULED_EVERY = 5


def bound_pods(workload: int, nodes: int, dice: random.Random) -> Iterator[Manifest]:
    """They obey their own rules: each has its own node, and every zone has equally many."""
    sizes = made_up.container_sizes(workload, dice)
    for zone in range(len(ZONES)):
        for number in dice.sample(range(zone, nodes, len(ZONES)), PODS_PER_WORKLOAD // len(ZONES)):
            yield made_up.running_pod(workload, sizes, made_up.node_name(number), dice)


def with_rules(pod: Manifest) -> Manifest:
    own = {"labelSelector": {"matchLabels": {"app": pod["metadata"]["labels"]["app"]}}}
    spread = {"topologyKey": provision.ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    apart = [own | {"topologyKey": provision.HOSTNAME}]
    rules = {
        "topologySpreadConstraints": [own | spread],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}},
    }
    return pod | {"spec": pod["spec"] | rules}


def _pods(nodes: int) -> Iterator[Manifest]:
    dice = random.Random(nodes)
    for workload in range(nodes * made_up.PODS_PER_NODE // PODS_PER_WORKLOAD):
        for pod in bound_pods(workload, nodes, dice):
            for toleration in pod["spec"]["tolerations"]:
                toleration["tolerationSeconds"] = 300  # as the API server's admission sets it
            # Not every fifth from the first on, since those request nothing.
            yield with_rules(pod) if workload % _RULED_EVERY == 1 else pod


def server(nodes: int) -> PagedServer:
    """A fifth of its workloads have a zone spread and an anti-affinity."""
    pools = Resource("karpenter.sh/v1", "nodepools", "NodePool", [provision.pool()])
    return PagedServer(nodes, pods=_pods(nodes), resources=[pools])

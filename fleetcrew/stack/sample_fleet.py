"""The made-up fleet of `fleetcrew demo`: three clusters, the same on every run."""

import json
import random
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

Manifest = dict[str, Any]

GPU = "nvidia.com/gpu"
HOT_NODE = "general-3"


class _Pool(NamedTuple):
    name: str
    nodes: int
    cpus: int
    gibibytes: int
    gpus: int = 0


class _Cluster(NamedTuple):
    environment: str
    region: str
    fullness: float
    pools: tuple[_Pool, ...]


_CLUSTERS = {
    "east": _Cluster(
        "prod", "us-east", 0.8, (_Pool("general", 9, 16, 64), _Pool("gpu", 3, 32, 128, 4))
    ),
    "west": _Cluster(
        "prod", "us-west", 0.45, (_Pool("general", 6, 16, 64), _Pool("large", 2, 64, 256))
    ),
    "lab": _Cluster("dev", "eu-north", 0.95, (_Pool("small", 4, 4, 16),)),
}
NAMES = tuple(_CLUSTERS)
# Each with its millicores and mebibytes.
_SERVICES = (("web", 250, 512), ("api", 500, 2048), ("search", 1000, 4096), ("db", 2000, 8192))


def _pod_spec(name: str, requests: dict[str, str]) -> Manifest:
    return {"containers": [{"name": name, "image": name, "resources": {"requests": requests}}]}


_STOREFRONT = {"apiVersion": "shop.example/v1", "kind": "Storefront"}
CHECKOUT: Manifest = {
    **_STOREFRONT,
    "metadata": {"name": "checkout", "namespace": "shop"},
    "spec": {"tills": 12, "pod": {"spec": _pod_spec("app", {"cpu": "2", "memory": "4Gi"})}},
}


_PINNED = {"limits": {"cpu": "12", "memory": "32Gi"}}
DATABASE: Manifest = {"spec": {"containers": [{"name": "db", "resources": _PINNED}]}}
RELEASE: list[Manifest] = [
    CHECKOUT,
    {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db", "namespace": "shop"}} | DATABASE,
]


def _customization() -> Manifest:
    script = (resources.files(__package__) / "scripts/storefront.lua").read_text("utf-8")
    return {
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": "storefront"},
        "spec": {
            "target": _STOREFRONT,
            "customizations": {"replicaResource": {"luaScript": script}},
        },
    }


def _node(name: str, pool: _Pool) -> Manifest:
    size = {"cpu": str(pool.cpus), "memory": f"{pool.gibibytes}Gi", "pods": "110"}
    size |= {GPU: str(pool.gpus)} if pool.gpus else {}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"pool": pool.name}},
        "spec": {"taints": [{"key": GPU, "effect": "NoSchedule"}] if pool.gpus else []},
        "status": {
            "capacity": size,
            "allocatable": size,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def _pod(name: str, node: str, requests: dict[str, str]) -> Manifest:
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"nodeName": node, **_pod_spec("app", requests)},
        "status": {"phase": "Running" if node else "Pending"},
    }


def _pods_on(node: str, pool: _Pool, fullness: float, dice: random.Random) -> Iterator[Manifest]:
    millicores_left = pool.cpus * 1000 * min(fullness * dice.uniform(0.6, 1.25), 1)
    if pool.gpus:
        millicores_left -= 8000
        yield _pod(f"train-{node}", node, {"cpu": "8", "memory": "32Gi", GPU: "3"})
    for number in range(100):
        service, millicores, mebibytes = dice.choice(_SERVICES)
        if (millicores_left := millicores_left - millicores) < 0:
            return
        requests = {"cpu": f"{millicores}m", "memory": f"{mebibytes}Mi"}
        yield _pod(f"{service}-{node}-{number}", node, requests)


def _hot_node() -> Iterator[Manifest]:
    """Batch pods that request nothing have filled a node's memory."""
    sampled = {"apiVersion": "metrics.k8s.io/v1beta1", "timestamp": "2026-01-05T09:30:00Z"}
    yield sampled | {
        "kind": "NodeMetrics",
        "metadata": {"name": HOT_NODE},
        "usage": {"memory": "60Gi"},
    }
    for name, gibibytes in {
        "reindex": 9,
        "backup": 8,
        "thumbnails": 5,
        "transcode": 4,
        "crawl": 1,
    }.items():
        named = {"name": name, "namespace": "batch"}
        owned = {"uid": f"uid-{name}", "ownerReferences": [{"kind": "Job", "name": name}]}
        protection = {"karpenter.sh/do-not-disrupt": "true"} if name == "backup" else {}
        yield _pod(name, HOT_NODE, {}) | {"metadata": named | owned | {"annotations": protection}}
        usage = [{"usage": {"memory": f"{gibibytes}Gi"}}]
        yield sampled | {"kind": "PodMetrics", "metadata": named, "containers": usage}


def _topology(node: str, *free_cpus: int) -> Manifest:
    return {
        "apiVersion": "topology.node.k8s.io/v1alpha2",
        "kind": "NodeResourceTopology",
        "metadata": {"name": node},
        "attributes": [{"name": "topologyManagerPolicy", "value": "single-numa-node"}],
        "zones": [
            {
                "name": f"node-{number}",
                "type": "Node",
                "resources": [{"name": "cpu", "allocatable": "16", "available": str(free)}],
            }
            for number, free in enumerate(free_cpus)
        ],
    }


def catalog() -> list[Manifest]:
    place = {"topology.kubernetes.io/zone": "a", "karpenter.sh/capacity-type": "on-demand"}
    requirements = [{"key": k, "operator": "In", "values": [v]} for k, v in place.items()]
    return [
        {
            "name": f"general-{cpus}",
            "resources": {"cpu": str(cpus), "memory": f"{cpus * 4}Gi"},
            "offerings": [{"Price": price, "Requirements": requirements}],
        }
        for cpus, price in {4: 0.2, 8: 0.36, 16: 0.7}.items()
    ]


def objects(name: str) -> Iterator[Manifest]:
    cluster, dice = _CLUSTERS[name], random.Random(name)
    for pool in cluster.pools:
        for number in range(1, pool.nodes + 1):
            yield _node(node := f"{pool.name}-{number}", pool)
            yield from _pods_on(node, pool, cluster.fullness, dice)
    if name == "east":
        yield from _hot_node()
    if name == "lab":
        yield from (_pod(f"notebook-{n}", "", {"cpu": "3", "memory": "8Gi"}) for n in range(3))
        yield {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "small"}}
    if name == "west":
        yield from (_topology("large-1", 11, 10, 14, 11), _topology("large-2", 10, 11, 9, 10))
        yield {
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "metadata": {"name": "compute", "namespace": "shop"},
            "status": {"hard": {"requests.cpu": "150"}, "used": {"requests.cpu": "94"}},
        }


def write(folder: Path) -> Path:
    """Save the snapshots, and give the settings file that names them."""
    clusters = []
    for name, cluster in _CLUSTERS.items():
        snapshot = {"apiVersion": "v1", "kind": "List", "items": list(objects(name))}
        (folder / f"{name}.json").write_text(json.dumps(snapshot))
        labels = {"env": cluster.environment, "region": cluster.region}
        clusters.append({"name": name, "snapshot": f"{name}.json", "labels": labels})
    (folder / "storefront.json").write_text(json.dumps(_customization()))
    settings = folder / "fleetcrew.json"
    settings.write_text(json.dumps({"clusters": clusters, "customizations": ["storefront.json"]}))
    return settings

"""The made-up fleet of `fleetcrew demo`: three clusters, the same on every run."""

import itertools
import json
import random
import zlib
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from fleetcrew.kube import labels

Manifest = dict[str, Any]

GPU = "nvidia.com/gpu"
HOT_NODE = "general-3"


class _Machine(NamedTuple):
    cpus: int
    gibibytes: int
    hourly_price: float
    gpus: int = 0

    @property
    def size(self) -> dict[str, str]:
        size = {"cpu": str(self.cpus), "memory": f"{self.gibibytes}Gi", "pods": "110"}
        return size | ({GPU: str(self.gpus)} if self.gpus else {})


class _Group(NamedTuple):
    name: str
    nodes: int
    instance_type: str


class _Cluster(NamedTuple):
    environment: str
    region: str
    zones: str
    fullness: float
    groups: tuple[_Group, ...]


class _Service(NamedTuple):
    namespace: str
    name: str
    millicores: int
    mebibytes: int


_MACHINES = {
    "general-4": _Machine(4, 16, 0.2),
    "general-8": _Machine(8, 32, 0.36),
    "general-16": _Machine(16, 64, 0.7),
    "large-64": _Machine(64, 256, 2.95),
    "gpu-32": _Machine(32, 128, 4.4, gpus=4),
}
_ZONES = "abc"
_CLUSTERS = {
    "east": _Cluster(
        "prod",
        "us-east",
        _ZONES,
        0.8,
        (_Group("general", 9, "general-16"), _Group("gpu", 3, "gpu-32")),
    ),
    "west": _Cluster(
        "prod",
        "us-west",
        _ZONES,
        0.45,
        (_Group("general", 6, "general-16"), _Group("large", 2, "large-64")),
    ),
    "lab": _Cluster("dev", "eu-north", "a", 0.95, (_Group("small", 4, "general-4"),)),
}
NAMES = tuple(_CLUSTERS)
_SERVICES = (
    _Service("shop", "web", 250, 512),
    _Service("shop", "api", 500, 2048),
    _Service("search", "query", 1000, 4096),
    _Service("search", "indexer", 2000, 8192),
)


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


def _node(name: str, group: _Group, region: str, zone: str) -> Manifest:
    machine = _MACHINES[group.instance_type]
    origin = {
        "kops.k8s.io/instancegroup": group.name,
        labels.INSTANCE_TYPE: group.instance_type,
        labels.REGION: region,
        labels.ZONE: zone,
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"pool": group.name} | origin},
        "spec": {"taints": [{"key": GPU, "effect": "NoSchedule"}] if machine.gpus else []},
        "status": {
            "capacity": machine.size,
            "allocatable": machine.size,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def _pod(
    namespace: str, name: str, owner: tuple[str, str], node: str, requests: dict[str, str]
) -> Manifest:
    kind, owner_name = owner
    metadata = {
        "name": name,
        "namespace": namespace,
        "uid": f"uid-{name}",
        "ownerReferences": [{"kind": kind, "name": owner_name, "controller": True}],
    }
    tolerations = [{"key": GPU, "operator": "Exists"}] if GPU in requests else []
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"nodeName": node, "tolerations": tolerations, **_pod_spec("app", requests)},
        "status": {"phase": "Running" if node else "Pending"},
    }


def _replica(service: _Service, suffix: str, node: str, gpus: int = 0) -> Manifest:
    """A Deployment's pod, which names its ReplicaSet."""
    revision = f"{zlib.crc32(service.name.encode()):08x}"
    requests = {"cpu": f"{service.millicores}m", "memory": f"{service.mebibytes}Mi"}
    requests |= {GPU: str(gpus)} if gpus else {}
    owner = "ReplicaSet", f"{service.name}-{revision}"
    pod = _pod(service.namespace, f"{service.name}-{suffix}", owner, node, requests)
    pod["metadata"]["labels"] = {"app": service.name, "pod-template-hash": revision}
    return pod


def _pods_on(
    node: str, machine: _Machine, fullness: float, dice: random.Random
) -> Iterator[Manifest]:
    if machine.gpus:
        yield _replica(_Service("ml", "ranker", 24_000, 96 * 1024), node, node, gpus=3)
        return
    millicores_left = machine.cpus * 1000 * min(fullness * dice.uniform(0.6, 1.25), 1)
    for number in itertools.count():
        service = dice.choice(_SERVICES)
        if (millicores_left := millicores_left - service.millicores) < 0:
            return
        yield _replica(service, f"{node}-{number}", node)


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
        pod = _pod("batch", name, ("Job", name), HOT_NODE, {})
        if name == "backup":
            pod["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
        yield pod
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
    return [
        {
            "name": name,
            "resources": machine.size,
            "offerings": [
                {"zone": zone, "capacityType": "on-demand", "price": machine.hourly_price}
                for zone in _ZONES
            ],
        }
        for name, machine in _MACHINES.items()
    ]


def objects(name: str) -> Iterator[Manifest]:
    cluster, dice = _CLUSTERS[name], random.Random(name)
    for group in cluster.groups:
        for number, zone in zip(range(1, group.nodes + 1), itertools.cycle(cluster.zones)):
            yield _node(node := f"{group.name}-{number}", group, cluster.region, zone)
            yield from _pods_on(node, _MACHINES[group.instance_type], cluster.fullness, dice)
    if name == "east":
        yield from _hot_node()
        # The only replica of a StatefulSet is what a drill should find.
        requests = {"cpu": "500m", "memory": "2Gi"}
        yield _pod("shop", "orders-0", ("StatefulSet", "orders"), "general-2", requests)
    if name == "lab":
        yield from (_replica(_Service("ml", "notebook", 3000, 8192), str(n), "") for n in range(3))
        yield {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "small"}}
    if name == "west":
        yield from (_topology("large-1", 11, 10, 14, 11), _topology("large-2", 10, 11, 9, 10))
        yield {
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "metadata": {"name": "compute", "namespace": "shop"},
            "status": {"hard": {"requests.cpu": "74"}, "used": {"requests.cpu": "16250m"}},
        }


def write(folder: Path) -> Path:
    """Save the snapshots and the catalog, and give the settings file that names them."""
    clusters = []
    for name, cluster in _CLUSTERS.items():
        snapshot = {"apiVersion": "v1", "kind": "List", "items": list(objects(name))}
        (folder / f"{name}.json").write_text(json.dumps(snapshot))
        files = {"snapshot": f"{name}.json", "instanceTypes": "catalog.json"}
        place = {"env": cluster.environment, "region": cluster.region}
        clusters.append({"name": name, "labels": place} | files)
    (folder / "catalog.json").write_text(json.dumps(catalog()))
    (folder / "storefront.json").write_text(json.dumps(_customization()))
    settings = folder / "fleetcrew.json"
    settings.write_text(json.dumps({"clusters": clusters, "customizations": ["storefront.json"]}))
    return settings

"""Nodes without machines, which KWOK keeps ready. For rehearsals."""

import msgspec

from fleetcrew.clusters.live import LiveCluster, path_of
from fleetcrew.jobs.launching import nodes
from fleetcrew.jobs.launching.launch import LAUNCH_ID, Launch, node_name
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.kube.listing import Listing
from fleetcrew.model.node import NODE, Node
from fleetcrew.planning import catalog
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.providers.base import Provider, api_errors, require

_CPU_PRICE, _GIBIBYTE_PRICE = 0.03, 0.004


class Kwok(Provider):
    def __init__(self, cluster: LiveCluster) -> None:
        self._cluster = cluster

    def instance_types(self) -> list[InstanceType]:
        """Made up, as the nodes are."""
        sizes = [(cpus, cpus * ratio) for cpus in (2, 4, 8, 16, 32, 64) for ratio in (2, 4, 8)]
        return [_instance_type(cpus, gibibytes) for cpus, gibibytes in sizes]

    def create(self, launch: Launch) -> str:
        provider_id, taints = _provider_id(launch.id), launch.taints + launch.startup_taints
        node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": launch.name,
                "labels": launch.labels_at_registration | {HOSTNAME: launch.name},
                "annotations": {"kwok.x-k8s.io/node": "fake"},
            },
            "spec": {
                "providerID": provider_id,
                "taints": msgspec.to_builtins(taints),
            },
            "status": launch.status | {"conditions": [{"type": "Ready", "status": "True"}]},
        }
        with api_errors():
            require(self._cluster.server.send("POST", path_of(NODE), body=node), 409)
        return provider_id

    def machines(self) -> list[Machine]:
        with api_errors():
            listed = self._cluster.reduce(Listing(NODE, Node, label_selector=LAUNCH_ID), list)
        ids = [(node, nodes.launch_id(node)) for node in listed]
        return [
            Machine(launch_id=launch_id, provider_id=_provider_id(launch_id))
            for node, launch_id in ids
            if node.name == node_name(launch_id)
        ]

    def delete(self, launch_id: str) -> None:
        with api_errors():
            path = path_of(NODE, name=node_name(launch_id))
            require(self._cluster.server.send("DELETE", path), 404)


def _provider_id(launch_id: str) -> str:
    return f"kwok://{node_name(launch_id)}"


def _instance_type(cpus: int, gibibytes: int) -> InstanceType:
    price = round(cpus * _CPU_PRICE + gibibytes * _GIBIBYTE_PRICE, 4)
    return InstanceType(
        name=f"fake-{cpus}-{gibibytes}",
        resources={"cpu": str(cpus), "memory": f"{gibibytes}Gi", "ephemeral-storage": "100Gi"},
        offerings=tuple(catalog.offering(price, f"zone-{zone}", "on-demand") for zone in "abc"),
    )

"""Nodes without machines, which KWOK keeps ready. For rehearsals."""

from fleetcrew.clusters.live import LiveCluster, path_of
from fleetcrew.jobs.provision import launches
from fleetcrew.jobs.provision.launches import Launch
from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.model.node import NODE
from fleetcrew.planning import catalog
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.providers.base import Machine, Provider, api_errors, require

_CPU_PRICE, _GIBIBYTE_PRICE = 0.03, 0.004


class Kwok(Provider):
    def __init__(self, cluster: LiveCluster) -> None:
        self._cluster = cluster

    def instance_types(self) -> list[InstanceType]:
        """Made up, as the nodes are."""
        sizes = [(cpus, cpus * ratio) for cpus in (2, 4, 8, 16, 32, 64) for ratio in (2, 4, 8)]
        return [_instance_type(cpus, gibibytes) for cpus, gibibytes in sizes]

    def create(self, launch: Launch) -> Machine:
        machine, taints = _machine(launch.id), launch.taints + launch.startup_taints
        node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": launch.name,
                "labels": launch.labels_at_registration | {HOSTNAME: launch.name},
                "annotations": {"kwok.x-k8s.io/node": "fake"},
            },
            "spec": {
                "providerID": machine.provider_id,
                "taints": [launches.taint_written(taint) for taint in taints],
            },
            "status": launch.status | {"conditions": [{"type": "Ready", "status": "True"}]},
        }
        with api_errors():
            require(self._cluster.server.send("POST", path_of(NODE), body=node), 409)
        return machine

    def find(self, launch_id: str) -> Machine | None:
        with api_errors():
            node = self._cluster.get(NODE, "", launches.node_name(launch_id))
        return _machine(launch_id) if node else None

    def delete(self, launch_id: str) -> None:
        with api_errors():
            path = path_of(NODE, name=launches.node_name(launch_id))
            require(self._cluster.server.send("DELETE", path), 404)


def _machine(launch_id: str) -> Machine:
    return Machine(f"kwok://{launches.node_name(launch_id)}")


def _instance_type(cpus: int, gibibytes: int) -> InstanceType:
    price = round(cpus * _CPU_PRICE + gibibytes * _GIBIBYTE_PRICE, 4)
    return InstanceType(
        name=f"fake-{cpus}-{gibibytes}",
        resources={"cpu": str(cpus), "memory": f"{gibibytes}Gi", "ephemeral-storage": "100Gi"},
        offerings=tuple(catalog.offering(price, f"zone-{zone}", "on-demand") for zone in "abc"),
    )

"""Reads and writes the management cluster for one job.

Machines are many, so their listing is kept. MachineDeployments are few, and are read before each
write, which holds only for the version that was read.
"""

from collections import defaultdict
from typing import Any

import msgspec

from fleetcrew.clusters.exchange import Reply
from fleetcrew.clusters.live import LiveCluster, path_of
from fleetcrew.kube import values
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.values import ApiType
from fleetcrew.providers.base import require
from fleetcrew.providers.clusterapi.group import Changes, Group
from fleetcrew.providers.clusterapi.objects import (
    DELETE_MACHINE,
    LAUNCH,
    REMOVED_FOR,
    Deployment,
    MachineObject,
)

_GROUP = "cluster.x-k8s.io"


class Management:
    def __init__(self, cluster: LiveCluster, namespace: str, cluster_name: str) -> None:
        self._cluster, self._namespace, self._cluster_name = cluster, namespace, cluster_name
        self._deployments: dict[str, Deployment] = {}
        self._observed: dict[str, Deployment] = {}
        self._members = defaultdict[str, dict[str, MachineObject]](dict)
        self._is_cluster_paused = False

    def read_all(self) -> None:
        # Deployments first: a Machine that an entry names is then listed, unless it has gone.
        self._read_machines_after(self._listed_deployments())

    def read_deployments(self) -> None:
        """Also the Machines, if the listing that is kept may no longer go with them."""
        listed, known = self._listed_deployments(), self._deployments
        if all(each.name in known and _has_only_grown(known[each.name], each) for each in listed):
            self._keep(listed)
        else:
            self._read_machines_after(listed)

    def groups(self) -> list[Group]:
        return [group for name in self._deployments if (group := self.group(name))]

    def group(self, name: str) -> Group | None:
        if (deployment := self._deployments.get(name)) is None:
            return None
        # A change of size starts no rollout, so a slow controller does not hold up the next one.
        observed = self._observed.get(name)
        return Group(
            deployment,
            self._members[name].values(),
            is_observed=bool(observed and deployment.differs_only_in_size_from(observed)),
            is_cluster_paused=self._is_cluster_paused,
        )

    def deployment_of(self, launch_id: str) -> Deployment | None:
        return next((d for d in self._deployments.values() if launch_id in d.entries), None)

    def write(self, group: Group, replicas: int, changes: Changes) -> bool:
        """Replicas and entries change together. False if the deployment has changed meanwhile."""
        annotations = {
            LAUNCH + launch_id: entry and msgspec.json.encode(entry).decode()
            for launch_id, entry in (group.upkeep() | changes).items()
        }
        version = group.deployment.metadata.text("resourceVersion")
        metadata = {"resourceVersion": version, "annotations": annotations}
        body = {"metadata": metadata, "spec": {"replicas": replicas}}
        if (reply := self._patch("MachineDeployment", group.name, body)).status == 409:
            return False
        require(reply)
        self._deployments[group.name] = Deployment(_fields(reply))
        return True

    def mark(self, machine: MachineObject, launch_id: str | None) -> None:
        annotations = {DELETE_MACHINE: launch_id, REMOVED_FOR: launch_id}
        reply = self._patch("Machine", machine.name, {"metadata": {"annotations": annotations}})
        require(reply)
        self._members[machine.deployment][machine.name] = values.decode(reply.body, MachineObject)

    def template_status(self, deployment: Deployment) -> Fields:
        named = deployment.template.at("spec", "infrastructureRef")
        api_group = named.text("apiGroup") or values.group_of(named.text("apiVersion"))
        return self._if_permitted(api_group, named.text("kind"), named.text("name")).at("status")

    def _listed_deployments(self) -> list[Deployment]:
        listing = Listing(self._type("MachineDeployment"), dict[str, Any], self._namespace)
        return [
            each
            for each in (Deployment(Fields(raw)) for raw in self._cluster.reduce(listing, list))
            if each.spec.text("clusterName") == self._cluster_name
            and (each.is_scalable or each.entries)
        ]

    def _read_machines_after(self, deployments: list[Deployment]) -> None:
        listing = Listing(self._type("Machine"), MachineObject, self._namespace)
        machines = self._cluster.reduce(listing, list)
        cluster = self._if_permitted(_GROUP, "Cluster", self._cluster_name)
        self._is_cluster_paused = cluster.at("spec").flag("paused")
        self._members.clear()
        for machine in machines:
            if machine.spec.cluster_name == self._cluster_name:
                self._members[machine.deployment][machine.name] = machine
        self._keep(deployments)

    def _keep(self, deployments: list[Deployment]) -> None:
        self._deployments = {each.name: each for each in deployments}
        self._observed |= {each.name: each for each in deployments if each.is_observed}

    def _if_permitted(self, api_group: str, kind: str, name: str) -> Fields:
        """Empty if there is no such object, or the role may not read it."""
        if (api_type := self._cluster.served_in_group(api_group, kind)) is None:
            return Fields({})
        reply = self._cluster.server.send("GET", path_of(api_type, self._namespace, name))
        if reply.status not in (200, 403, 404):
            raise self._cluster.unavailable(reply.refusal())
        return _fields(reply) if reply.status == 200 else Fields({})

    def _patch(self, kind: str, name: str, body: object) -> Reply:
        path = path_of(self._type(kind), self._namespace, name)
        return self._cluster.server.send("PATCH", path, body=body)

    def _type(self, kind: str) -> ApiType:
        if (api_type := self._cluster.served_in_group(_GROUP, kind)) is None:
            raise self._cluster.unavailable(f"it does not serve {_GROUP} {kind}")
        return api_type


def _fields(reply: Reply) -> Fields:
    return Fields(values.decode(reply.body, dict[str, Any]))


def _has_only_grown(before: Deployment, after: Deployment) -> bool:
    """By the creates of other jobs, if at all."""
    added = [entry for key, entry in after.entries.items() if key not in before.entries]
    return (
        after.differs_only_in_size_from(before)
        and after.replicas == before.replicas + len(added)
        and before.entries.items() <= after.entries.items()
        and not any(entry.machine for entry in added)
    )

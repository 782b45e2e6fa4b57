"""Machines of Cluster API, by the replicas of MachineDeployments."""

import logging
import threading
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from fleetcrew.clusters.live import LiveCluster, path_of
from fleetcrew.errors import JobError, within
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.kube import values
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.values import ApiType
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.providers import base
from fleetcrew.providers.base import api_errors, require
from fleetcrew.providers.machine_groups import (
    DELETE_MACHINE,
    LAUNCH,
    Group,
    RecordedLaunch,
    name_of,
)
from fleetcrew.settings import schema

GROUP = "cluster.x-k8s.io"

_CONFLICT_TRIES = 20

Change = tuple[Group, int, dict[str, RecordedLaunch | None]]
"""A group, its new replicas, and the entries to write or drop."""

# Not structlog: a plan also runs in a program that has not set it up, where it prints to stdout.
log = logging.getLogger(__name__)


class ClusterApi(base.Provider):
    deletes_nodes = True

    def __init__(self, management: LiveCluster, settings: schema.Provider) -> None:
        self._cluster, self._settings = management, settings
        self._namespace = str(settings.namespace)
        self._updating = threading.Lock()

    def instance_types(self) -> list[InstanceType]:
        types = []
        for group in self._groups():
            try:
                types.append(self._type_of(group))
            except JobError as error:
                if error.code != "InvalidRequest":
                    raise
                log.warning("machine_deployment.left_out: %s", error)
        return types

    def _type_of(self, group: Group) -> InstanceType:
        with within(f"MachineDeployment {group.name}"):
            if (price := self._settings.prices.get(group.name)) is None:
                raise JobError("the provider's `prices` has none for it", "InvalidRequest")
            return group.instance_type(price, lambda: self._template(group).at("status"))

    def create(self, launch: Launch) -> str:
        def grow(groups: list[Group]) -> Change | None:
            group = next((each for each in groups if each.name == launch.instance_type), None)
            if group is None:
                raise base.FatalError(f"no scalable MachineDeployment {launch.instance_type}")
            if launch.id in group.entries:
                return None
            if group.replicas >= group.most:
                raise base.InsufficientCapacityError(f"{group.name} is at its maximum size")
            entries = dict.fromkeys(group.replaced()) | {launch.id: group.next_entry()}
            return group, group.replicas + 1, entries

        self._update(grow)
        return ""

    def machines(self) -> list[Machine]:
        with api_errors():
            return [each for group in self._groups() for each in _machines_of(group)]

    def confirm(self, launch_id: str) -> None:
        def fix(groups: list[Group]) -> Change | None:
            for group in groups:
                if launch_id in group.entries and (machine := group.machine_of(launch_id)):
                    return (
                        group,
                        group.replicas,
                        {launch_id: RecordedLaunch(machine=name_of(machine))},
                    )
            return None

        self._update(fix)

    def delete(self, launch_id: str) -> None:
        def shrink(groups: list[Group]) -> Change | None:
            group = next((each for each in groups if launch_id in each.entries), None)
            if group is None:
                return None
            machine = group.machine_of(launch_id)
            # If someone has taken its replica back, one less would cost a Machine that is at work.
            has_a_replica = launch_id not in group.replaced() and (
                machine or group.lacks_a_machine()
            )
            if not has_a_replica or group.replicas <= group.least:
                return group, group.replicas, {launch_id: None}
            for other in group.half_removed():
                if other is not machine:  # Cluster API would take either
                    self._mark(other, None)
            if machine:
                self._mark(machine, launch_id)
            return group, group.replicas - 1, {launch_id: None}

        self._update(shrink)

    def _mark(self, machine: Fields, doomed_by: str | None) -> None:
        path = path_of(self._type("Machine"), self._namespace, name_of(machine))
        changes = {"metadata": {"annotations": {DELETE_MACHINE: doomed_by}}}
        require(self._cluster.server.send("PATCH", path, body=changes))

    def _update(self, decide: Callable[[list[Group]], Change | None]) -> None:
        """Replicas and entries change together, and only in the version that was decided on."""
        with self._updating, api_errors():
            for _ in range(_CONFLICT_TRIES):
                if (change := decide(self._groups())) is None:
                    return
                group, replicas, entries = change
                annotations = {
                    LAUNCH + launch_id: entry and msgspec.json.encode(entry).decode()
                    for launch_id, entry in entries.items()
                }
                version = group.deployment.at("metadata").text("resourceVersion")
                patch = {
                    "metadata": {"resourceVersion": version, "annotations": annotations},
                    "spec": {"replicas": replicas},
                }
                path = path_of(self._type("MachineDeployment"), self._namespace, group.name)
                if (reply := self._cluster.server.send("PATCH", path, body=patch)).status != 409:
                    break
            require(reply)

    def _groups(self) -> list[Group]:
        deployments, machines = self._listed("MachineDeployment"), self._listed("Machine")
        return [Group(each, machines) for each in deployments if Group.is_scalable(each)]

    def _listed(self, kind: str) -> list[Fields]:
        listing = Listing(self._type(kind), dict[str, Any], self._namespace)
        found = map(Fields, self._cluster.reduce(listing, list))
        return [f for f in found if f.at("spec").text("clusterName") == self._settings.cluster_name]

    def _template(self, group: Group) -> Fields:
        named = group.deployment.at("spec", "template", "spec", "infrastructureRef")
        api_group = named.text("apiGroup") or values.group_of(named.text("apiVersion"))
        api_type = self._cluster.served_in_group(api_group, named.text("kind"))
        found = api_type and self._cluster.get(api_type, self._namespace, named.text("name"))
        return Fields(found or {})

    def _type(self, kind: str) -> ApiType:
        if (api_type := self._cluster.served_in_group(GROUP, kind)) is None:
            raise self._cluster.unavailable(f"it does not serve {GROUP} {kind}")
        return api_type


def _machines_of(group: Group) -> Iterator[Machine]:
    for launch_id, entry in group.entries.items():
        if (machine := group.machine_of(launch_id)) or not entry.machine:
            yield Machine(
                launch_id=launch_id,
                provider_id=machine.at("spec").text("providerID") if machine else "",
                instance_type=group.name,
                is_removable=group.replicas > group.least,
            )

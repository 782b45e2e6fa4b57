"""A MachineDeployment of Cluster API, read by the annotations of the cluster autoscaler."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from fleetcrew.errors import invalid
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.labels import ARCH, CAPACITY_TYPE, OS, ZONE
from fleetcrew.kube.taints import Taint
from fleetcrew.planning import catalog
from fleetcrew.planning.catalog import InstanceType

DELETE_MACHINE = "cluster.x-k8s.io/delete-machine"
LAUNCH = "launch.fleetcrew.io/"
"""With a launch's id, the annotation that holds its RecordedLaunch."""

_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
_CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
_RESOURCES = {
    "cpu": "cpu",
    "memory": "memory",
    "ephemeral-disk": "ephemeral-storage",
    "maxPods": "pods",
}


class _TaintedType(InstanceType, frozen=True):
    taints: tuple[Taint, ...] = ()

    def own_taints(self) -> tuple[Taint, ...]:
        return self.taints


class RecordedLaunch(msgspec.Struct, omit_defaults=True):
    """Raising replicas names no Machine, so a launch gets the first that was not there before."""

    turn: int = 0
    newest: str = ""
    """When the newest Machine had been created."""
    as_new: list[str] = []
    """The Machines of that second."""
    machine: str = ""
    """Fixed once its Node has registered."""

    def predates(self, machine: Fields) -> bool:
        return _created(machine) >= self.newest and name_of(machine) not in self.as_new


def name_of(item: Fields) -> str:
    return item.at("metadata").text("name")


def _created(machine: Fields) -> str:
    return machine.at("metadata").text("creationTimestamp")


def _deployment_of(machine: Fields) -> str:
    return machine.at("metadata", "labels").text("cluster.x-k8s.io/deployment-name")


def _doomed_by(machine: Fields) -> str:
    return machine.at("metadata", "annotations").text(DELETE_MACHINE)


class Group:
    def __init__(self, deployment: Fields, all_machines: Sequence[Fields]) -> None:
        self.name, self.deployment = name_of(deployment), deployment
        self.replicas = deployment.at("spec").integer("replicas")
        self._annotations = deployment.at("metadata", "annotations")
        own = [machine for machine in all_machines if _deployment_of(machine) == self.name]
        self.machines = sorted(own, key=lambda machine: (_created(machine), name_of(machine)))
        self.entries: dict[str, RecordedLaunch] = {}
        for key, text in self._annotations.raw.items():
            if key.startswith(LAUNCH):
                with contextlib.suppress(msgspec.DecodeError):  # then it is not ours
                    self.entries[key.removeprefix(LAUNCH)] = msgspec.json.decode(
                        text, type=RecordedLaunch
                    )

    @staticmethod
    def is_scalable(deployment: Fields) -> bool:
        annotations = deployment.at("metadata", "annotations")
        return annotations.has(f"{_SIZE}min-size") and annotations.has(f"{_SIZE}max-size")

    @property
    def least(self) -> int:
        return self._size("min-size")

    @property
    def most(self) -> int:
        return self._size("max-size")

    def _size(self, key: str) -> int:
        """Read when it is needed, so that a mistake in it spoils no other group."""
        if not (text := self._annotations.text(_SIZE + key)).isdecimal():
            raise invalid(f"MachineDeployment {self.name}: {_SIZE}{key} is not a number")
        return int(text)

    def next_entry(self) -> RecordedLaunch:
        newest = max(map(_created, self.machines), default="")
        as_new = [name_of(machine) for machine in self.machines if _created(machine) == newest]
        return RecordedLaunch(
            max((e.turn for e in self.entries.values()), default=0) + 1, newest, as_new
        )

    def machine_of(self, launch_id: str) -> Fields | None:
        by_name = {name_of(machine): machine for machine in self.machines}
        owned = {_doomed_by(m): m for m in self.machines if _doomed_by(m)}
        taken = {entry.machine for entry in self.entries.values()}
        unowned = [m for m in self.machines if name_of(m) not in taken and not _doomed_by(m)]
        for each_id, entry in sorted(self.entries.items(), key=lambda item: item[1].turn):
            if entry.machine in by_name:
                owned[each_id] = by_name[entry.machine]
            elif not entry.machine and each_id not in owned:
                for machine in filter(entry.predates, unowned):
                    unowned.remove(machine)
                    owned[each_id] = machine
                    break
        return owned.get(launch_id)

    def replaced(self) -> list[str]:
        """The launches whose Machine has gone, as in a rollout."""
        names = {"", *map(name_of, self.machines)}
        return [each_id for each_id, entry in self.entries.items() if entry.machine not in names]

    def half_removed(self) -> list[Fields]:
        """The Machines that a delete has marked without going on to lower the replicas."""
        return [machine for machine in self.machines if _doomed_by(machine) in self.entries]

    def lacks_a_machine(self) -> bool:
        """Whether one replica less would leave every Machine that is meant to stay."""
        leaving = [
            machine
            for machine in self.machines
            if machine.at("metadata").has("deletionTimestamp")
            or _doomed_by(machine) not in ("", *self.entries)
        ]
        return self.replicas > len(self.machines) - len(leaving)

    def instance_type(self, price: float, template_status: Callable[[], Fields]) -> InstanceType:
        def noted(key: str) -> str:
            return self._annotations.text(_CAPACITY + key)

        size: dict[str, Any] = {name: noted(key) for key, name in _RESOURCES.items() if noted(key)}
        if noted("gpu-count"):
            size[noted("gpu-type") or "nvidia.com/gpu"] = noted("gpu-count")
        status = Fields({}) if {"cpu", "memory"} <= size.keys() else template_status()
        labels = dict(_pair(text) for text in noted("labels").split(",") if text)
        zone = self.deployment.at("spec", "template", "spec").text("failureDomain")
        offering = catalog.offering(
            price,
            labels.get(ZONE, zone),
            labels.get(CAPACITY_TYPE, "on-demand"),
            available=self.replicas < self.most,
        )
        made = _TaintedType(
            name=self.name,
            architecture=labels.get(ARCH, status.at("nodeInfo").text("architecture")),
            operating_systems=(labels.get(OS, "linux"),),
            resources=status.at("capacity").raw | size,
            labels=labels,
            offerings=(offering,),
            taints=tuple(_taint(text) for text in noted("taints").split(",") if text),
        )
        made.check()
        return made


def _pair(text: str) -> tuple[str, str]:
    key, _, value = text.strip().partition("=")
    return key, value


def _taint(text: str) -> Taint:
    pair, _, effect = text.strip().rpartition(":")
    if not pair:
        raise invalid(f"{_CAPACITY}taints: write each as key=value:Effect")
    return Taint(*_pair(pair), effect)

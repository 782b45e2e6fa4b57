"""Cluster API's Machine and MachineDeployment, in v1beta1 and v1beta2."""

import contextlib
from functools import cached_property

import msgspec

from fleetcrew.errors import invalid
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.values import FullMetadata, Object, Value

DELETE_MACHINE = "cluster.x-k8s.io/delete-machine"
REMOVED_FOR = "fleetcrew.io/removed-for"
"""Beside the mark above, it tells our marks from those of others."""
LAUNCH = "launch.fleetcrew.io/"
"""With a launch's id, the annotation of a MachineDeployment that holds its Entry."""

_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"


class _MachineSpec(Value, frozen=True):
    cluster_name: str = ""
    provider_id: str = msgspec.field(default="", name="providerID")


class MachineObject(Object, frozen=True):
    metadata: FullMetadata = FullMetadata()
    spec: _MachineSpec = _MachineSpec()

    @property
    def created(self) -> str:
        return self.metadata.creation_timestamp

    @property
    def deployment(self) -> str:
        return self.metadata.labels.get("cluster.x-k8s.io/deployment-name", "")

    @property
    def machine_set(self) -> str:
        return self.metadata.labels.get("cluster.x-k8s.io/set-name", "")

    @property
    def is_deleting(self) -> bool:
        return bool(self.metadata.deletion_timestamp)

    @property
    def mark(self) -> str | None:
        """Any value counts for Cluster API, even an empty one. Ours is a launch's id."""
        return self.metadata.annotations.get(DELETE_MACHINE)

    @property
    def removed_for(self) -> str:
        return self.metadata.annotations.get(REMOVED_FOR, "") if self.mark else ""


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """The record of one replica that we added. It is stored, so a new field needs a default."""

    turn: int = 0
    newest: str = ""
    """A Machine that was created before this second is older than the launch."""
    as_new: tuple[str, ...] = ()
    """The Machines of that second that are older too."""
    machine: str = ""
    """Fixed before its Node registers."""
    others: int | None = None
    """How many replicas were not ours. Earlier releases did not record it."""
    pool: str = ""
    digest: str = ""

    def predates(self, machine: MachineObject) -> bool:
        return machine.created >= self.newest and machine.name not in self.as_new


class Deployment:
    def __init__(self, fields: Fields) -> None:
        self.metadata, self.spec = fields.at("metadata"), fields.at("spec")
        self.name, self.annotations = self.metadata.text("name"), self.metadata.at("annotations")
        self.replicas, self.template = self.spec.integer("replicas"), self.spec.at("template")
        self._status, self._version = fields.at("status"), fields.text("apiVersion")

    @cached_property
    def entries(self) -> dict[str, Entry]:
        found = {}
        for key, text in self.annotations.raw.items():
            if key.startswith(LAUNCH):
                with contextlib.suppress(msgspec.DecodeError):  # then it is not ours
                    found[key.removeprefix(LAUNCH)] = msgspec.json.decode(text, type=Entry)
        return found

    @property
    def is_scalable(self) -> bool:
        return self.annotations.has(f"{_SIZE}min-size") and self.annotations.has(f"{_SIZE}max-size")

    @property
    def may_grow(self) -> bool:
        if not (most := self.annotations.text(f"{_SIZE}max-size")).isdecimal():
            raise invalid(f"MachineDeployment {self.name}: {_SIZE}max-size is not a number")
        return self.replicas < int(most)

    @property
    def spare(self) -> int:
        """The replicas above its minimum size."""
        least = self.annotations.text(f"{_SIZE}min-size")
        return max(self.replicas - int(least), 0) if self.is_scalable and least.isdecimal() else 0

    @property
    def is_halted(self) -> bool:
        """No controller scales it. The condition also tells of a paused Cluster."""
        is_paused = self.annotations.has("cluster.x-k8s.io/paused") or self._holds("Paused")
        return is_paused or self.metadata.has("deletionTimestamp")

    @property
    def is_observed(self) -> bool:
        """Until then its status may not show a rollout that has been asked for."""
        observed = self._status.integer("observedGeneration")
        return not observed or observed >= self.metadata.integer("generation")

    @property
    def reports_a_rollout(self) -> bool:
        status, is_v1beta1 = self._status, self._version.endswith("/v1beta1")
        key = "updatedReplicas" if is_v1beta1 else "upToDateReplicas"
        is_counted = is_v1beta1 or status.has(key)  # v1beta1 may leave out a zero
        has_old_machines = is_counted and status.integer(key) < status.integer("replicas")
        return has_old_machines or self._holds("RollingOut")

    def differs_only_in_size_from(self, other: "Deployment") -> bool:
        return self.spec.raw | {"replicas": 0} == other.spec.raw | {"replicas": 0}

    def _holds(self, condition: str) -> bool:
        listed = self._status.each("conditions") + self._status.at("v1beta2").each("conditions")
        return any(c.text("type") == condition and c.text("status") == "True" for c in listed)

"""Makes Pods of the API's pod objects, and finds the templates that they share."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from fleetcrew.errors import JobError, placed, quoted
from fleetcrew.kube import pods, values
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.pod_spec import PodSpec
from fleetcrew.kube.pods import PodCondition, SizedStatus
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import FullMetadata, Object, Value
from fleetcrew.model.pod import Owner, Pod, PodTemplate

_CLAIMED = frozenset(("persistentVolumeClaim", "ephemeral"))


class _Metadata(FullMetadata, frozen=True):
    owner_references: tuple[Owner, ...] = ()
    deletion_grace_period_seconds: int = 0


class _Condition(Value, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""


_EVICTED = _Condition("DisruptionTarget", "True", "EvictionByEvictionAPI")


class _Status(Value, frozen=True):
    phase: str = ""
    conditions: tuple[_Condition, ...] = ()
    container_statuses: tuple[pods.ContainerStatus, ...] = ()
    init_container_statuses: tuple[pods.ContainerStatus, ...] = ()
    nominated_node_name: str = ""
    qos_class: str = ""
    start_time: str = ""


class PodObject(Object, frozen=True):
    """A pod as the API sends it. A workload's pod template has this shape too."""

    metadata: _Metadata = _Metadata()
    spec: PodSpec = PodSpec()
    status: _Status = _Status()


class Shared(Value, frozen=True):
    """What replicas have in common. Its JSON tells one template from another."""

    namespace: str
    labels: dict[str, str]
    owners: tuple[Owner, ...]
    spec: PodSpec
    volume_sources: list[str]
    resized: SizedStatus

    @classmethod
    def of(cls, given: PodObject) -> "Shared":
        metadata, spec = given.metadata, replace(given.spec, node_name="", volumes=())
        if any(owner.kind == "DaemonSet" for owner in metadata.owner_references):
            spec = spec.with_node_affinity(None)  # its controller has put the node's name there
        sources, resized = sorted(volume_sources(given.spec.volumes)), _resized(given.status)
        return cls(
            given.namespace, metadata.labels, metadata.owner_references, spec, sources, resized
        )

    def template(self, request: Amounts | None = None) -> PodTemplate:
        return PodTemplate(
            namespace=self.namespace,
            labels=self.labels,
            owners=self.owners,
            spec=self.spec,
            volume_sources=frozenset(self.volume_sources),
            resized=self.resized,
            known_request=request,
        )


class PodReader:
    def __init__(self, *, has_scheduler: bool) -> None:
        """Where no scheduler has tried them, all unbound pods await a node."""
        self._has_scheduler = has_scheduler
        self._templates: dict[bytes, PodTemplate] = {}

    def read_all(self, objects: Iterable[PodObject]) -> list[Pod]:
        return [self.read(each) for each in objects]

    def read(self, given: PodObject) -> Pod:
        shared = Shared.of(given)
        return self.read_replica(given, shared, msgspec.json.encode(shared))

    def read_replica(self, given: PodObject, shared: Shared, identity: bytes) -> Pod:
        metadata, status, node = given.metadata, given.status, given.spec.node_name
        try:
            if (template := self._templates.get(identity)) is None:
                template = self._templates[identity] = shared.template()
            claims = _claims(given.name, given.spec) if template.volume_sources & _CLAIMED else ()
        except JobError as error:
            raise placed(error, f"Pod {quoted(f'{given.namespace}/{given.name}')}") from None
        is_free = not (node or metadata.deletion_timestamp or template.is_tied_to_a_node)
        return Pod(
            name=metadata.name,
            template=template,
            uid=metadata.uid,
            node=node,
            phase=status.phase,
            claims=claims,
            annotations=metadata.annotations,
            awaits_node=is_free and (not self._has_scheduler or _was_refused(status)),
            nominated_node="" if node else status.nominated_node_name,
            is_initialized=status.phase == "Running" or _holds(status, "Initialized"),
            is_ready=_holds(status, "Ready"),
            qos_class=status.qos_class,
            created_at=metadata.creation_timestamp,
            started_at=status.start_time,
            deleted_at=metadata.deletion_timestamp,
            deletion_grace_seconds=metadata.deletion_grace_period_seconds,
            is_evicted=bool(metadata.deletion_timestamp) and _EVICTED in status.conditions,
        )


def read(written: dict[str, Any]) -> Pod:
    """One pod of a live cluster."""
    return PodReader(has_scheduler=True).read(values.convert(written, PodObject))


def volume_sources(volumes: Iterable[dict[str, Any]]) -> frozenset[str]:
    return frozenset(
        key
        for volume in volumes
        for key, value in volume.items()
        if key != "name" and value is not None
    )


def _claims(pod_name: str, spec: PodSpec) -> tuple[str, ...]:
    names = set()
    for volume in (Fields(written, "volumes") for written in spec.volumes):
        if volume.has("persistentVolumeClaim"):
            names.add(volume.at("persistentVolumeClaim").text("claimName"))
        elif volume.has("ephemeral"):
            names.add(f"{pod_name}-{volume.text('name')}")
    return tuple(sorted(names))


def _holds(status: _Status, condition: str) -> bool:
    return any(c.type == condition and c.status == "True" for c in status.conditions)


def _was_refused(status: _Status) -> bool:
    return any(c.type == "PodScheduled" and c.reason == "Unschedulable" for c in status.conditions)


def _resized(status: _Status) -> SizedStatus:
    pending = (c for c in status.conditions if c.type == "PodResizePending")
    return SizedStatus(
        conditions=tuple(PodCondition(c.type, c.reason) for c in pending),
        container_statuses=status.container_statuses,
        init_container_statuses=status.init_container_statuses,
    )

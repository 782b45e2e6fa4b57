"""Pods and DaemonSets, with everything that decides where one may run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from fleetcrew.kube import pods
from fleetcrew.kube.nodes import LabelledMetadata
from fleetcrew.kube.selectors import LabelSelector, NodeAffinity
from fleetcrew.kube.taints import Toleration
from fleetcrew.kube.values import ApiType, Object, Value

DAEMON_SET = ApiType("apps", "v1", "DaemonSet", "daemonsets", namespaced=True)

_REQUIRED_OR_PREFERRED = {
    "required": "requiredDuringSchedulingIgnoredDuringExecution",
    "preferred": "preferredDuringSchedulingIgnoredDuringExecution",
}
_EVERY_ADDRESS = ("", "0.0.0.0", "::")


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def conflicts_with(self, other: "HostPort") -> bool:
        shares_address = self.address == other.address or not (self.address and other.address)
        return shares_address and (self.number, self.protocol) == (other.number, other.protocol)


class _Port(Value, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = ""
    host_ip: str = msgspec.field(default="", name="hostIP")


class _Container(pods.Container, frozen=True):
    ports: tuple[_Port, ...] = ()


class PodTerm(Value, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class Spread(PodTerm, frozen=True):
    max_skew: int = 1
    min_domains: int = 0
    when_unsatisfiable: str = ""
    node_affinity_policy: str = ""
    node_taints_policy: str = ""


class _ToNodes(Value, frozen=True, rename=_REQUIRED_OR_PREFERRED):
    required: NodeAffinity | None = None
    preferred: tuple[Any, ...] = ()


class _ToPods(Value, frozen=True, rename=_REQUIRED_OR_PREFERRED):
    required: tuple[PodTerm, ...] = ()
    preferred: tuple[Any, ...] = ()


class _Affinity(Value, frozen=True):
    node_affinity: _ToNodes = _ToNodes()
    pod_affinity: _ToPods = _ToPods()
    pod_anti_affinity: _ToPods = _ToPods()


class Spec(pods.PodSpec, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    node_selector: dict[str, str] = {}
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[Spread, ...] = ()
    volumes: tuple[dict[str, Any], ...] = ()
    host_network: bool = False
    priority: int = 0
    scheduler_name: str = ""
    scheduling_gates: tuple[Any, ...] = ()
    resource_claims: tuple[Any, ...] = ()

    def host_ports(self) -> Iterator[HostPort]:
        sidecars = [each for each in self.init_containers if each.restart_policy == "Always"]
        for container in (*self.containers, *sidecars):
            for port in container.ports:
                if number := (port.container_port if self.host_network else port.host_port):
                    address = "" if port.host_ip in _EVERY_ADDRESS else port.host_ip
                    yield HostPort(number, port.protocol or "TCP", address)

    @property
    def hard_spreads(self) -> list[Spread]:
        return [
            s for s in self.topology_spread_constraints if s.when_unsatisfiable != "ScheduleAnyway"
        ]

    @property
    def required_terms(self) -> tuple[PodTerm, ...]:
        return self.affinity.pod_affinity.required + self.affinity.pod_anti_affinity.required

    @property
    def has_preferences(self) -> bool:
        kinds = (
            self.affinity.node_affinity,
            self.affinity.pod_affinity,
            self.affinity.pod_anti_affinity,
        )
        has_soft_spread = len(self.hard_spreads) < len(self.topology_spread_constraints)
        return has_soft_spread or any(kind.preferred for kind in kinds)


class _Owner(Value, frozen=True):
    kind: str = ""
    name: str = ""


class _Metadata(LabelledMetadata, frozen=True):
    deletion_timestamp: str = ""
    owner_references: tuple[_Owner, ...] = ()


class _Status(pods.PodStatus, frozen=True):
    nominated_node_name: str = ""


class Pod(pods.Pod, frozen=True):
    metadata: _Metadata = _Metadata()
    spec: Spec = Spec()
    status: _Status = _Status()

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def node(self) -> str:
        return self.spec.node_name or self.status.nominated_node_name

    @property
    def is_tied_to_a_node(self) -> bool:
        return any(owner.kind in ("DaemonSet", "Node") for owner in self.metadata.owner_references)

    def waits_for_a_node(self, *, is_live: bool) -> bool:
        """In a snapshot no scheduler need have tried, so that plain manifests can be priced."""
        was_refused = pods.PodCondition("PodScheduled", "Unschedulable") in self.status.conditions
        return not (self.node or self.is_tied_to_a_node or self.metadata.deletion_timestamp) and (
            was_refused or not is_live
        )


class _Template(Value, frozen=True):
    spec: Spec = Spec()


class _DaemonSpec(Value, frozen=True):
    template: _Template = _Template()


class DaemonSet(Object, frozen=True):
    spec: _DaemonSpec = _DaemonSpec()

"""A pod's spec, as far as it decides whether the pod is admitted and where it may run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from fleetcrew.kube import pods
from fleetcrew.kube.selectors import LabelSelector, NodeAffinity, NodeSelectorTerm
from fleetcrew.kube.taints import Toleration
from fleetcrew.kube.values import Value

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


class Container(pods.Container, frozen=True):
    ports: tuple[_Port, ...] = ()


class PodAffinityTerm(Value, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class SpreadConstraint(PodAffinityTerm, frozen=True):
    max_skew: int = 1
    min_domains: int = 0
    when_unsatisfiable: str = ""
    node_affinity_policy: str = ""
    node_taints_policy: str = ""


class _WeightedTerm(Value, frozen=True):
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()


class _WeightedNodes(Value, frozen=True):
    weight: int = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class ToNodes(Value, frozen=True, rename=_REQUIRED_OR_PREFERRED):
    required: NodeAffinity | None = None
    preferred: tuple[_WeightedNodes, ...] = ()


class ToPods(Value, frozen=True, rename=_REQUIRED_OR_PREFERRED):
    required: tuple[PodAffinityTerm, ...] = ()
    preferred: tuple[_WeightedTerm, ...] = ()

    @property
    def preferred_terms(self) -> list[PodAffinityTerm]:
        return [each.pod_affinity_term for each in self.preferred]


class Affinity(Value, frozen=True):
    node_affinity: ToNodes = ToNodes()
    pod_affinity: ToPods = ToPods()
    pod_anti_affinity: ToPods = ToPods()


class _OperatingSystem(Value, frozen=True):
    name: str = ""


class PodSpec(pods.SizedSpec, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[dict[str, Any], ...] = ()
    host_network: bool = False
    os: _OperatingSystem = _OperatingSystem()
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = ""
    scheduling_gates: tuple[Any, ...] = ()
    resource_claims: tuple[Any, ...] = ()
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30

    def host_ports(self) -> Iterator[HostPort]:
        sidecars = [each for each in self.init_containers if each.restart_policy == "Always"]
        for container in (*self.containers, *sidecars):
            for port in container.ports:
                if number := (port.container_port if self.host_network else port.host_port):
                    address = "" if port.host_ip in _EVERY_ADDRESS else port.host_ip
                    yield HostPort(number, port.protocol or "TCP", address)

    @property
    def node_affinity(self) -> NodeAffinity | None:
        """The required one."""
        return self.affinity.node_affinity.required

    def with_node_affinity(self, required: NodeAffinity | None) -> "PodSpec":
        to_nodes = ToNodes(required, self.affinity.node_affinity.preferred)
        affinity = msgspec.structs.replace(self.affinity, node_affinity=to_nodes)
        return msgspec.structs.replace(self, affinity=affinity)

    @property
    def hard_spreads(self) -> list[SpreadConstraint]:
        return [
            s for s in self.topology_spread_constraints if s.when_unsatisfiable != "ScheduleAnyway"
        ]

    @property
    def required_terms(self) -> tuple[PodAffinityTerm, ...]:
        return self.affinity.pod_affinity.required + self.affinity.pod_anti_affinity.required

    @property
    def soft_spreads(self) -> list[SpreadConstraint]:
        return [
            s for s in self.topology_spread_constraints if s.when_unsatisfiable == "ScheduleAnyway"
        ]

    @property
    def preferred_terms(self) -> list[PodAffinityTerm]:
        affinity = self.affinity
        return affinity.pod_affinity.preferred_terms + affinity.pod_anti_affinity.preferred_terms

    @property
    def favourite_nodes(self) -> NodeSelectorTerm | None:
        """The heaviest term of its preferred node affinity."""
        preferred = self.affinity.node_affinity.preferred
        return max(preferred, key=lambda each: each.weight).preference if preferred else None

    @property
    def has_preferences(self) -> bool:
        return bool(self.soft_spreads or self.preferred_terms or self.favourite_nodes)

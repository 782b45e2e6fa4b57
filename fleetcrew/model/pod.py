"""The one Pod. Replicas share a template, so whatever follows from it is worked out once."""

import copy
import dataclasses
from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field
from functools import cached_property

import msgspec

from fleetcrew.kube import pod_request, resources
from fleetcrew.kube.pod_spec import HostPort, PodSpec
from fleetcrew.kube.pods import TERMINAL_PHASES, SizedStatus
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import Value


class Owner(Value, frozen=True):
    kind: str = ""
    name: str = ""
    controller: bool = False


@dataclass(eq=False, kw_only=True)
class PodTemplate:
    namespace: str
    labels: Mapping[str, str]
    owners: tuple[Owner, ...] = ()
    spec: PodSpec
    """Without the node and the volumes, which differ between replicas."""
    volume_sources: frozenset[str] = frozenset()
    """The kinds of its volumes, such as emptyDir."""
    resized: SizedStatus = SizedStatus()  # noqa: RUF009 - it is frozen
    """What the containers hold, which differs from the spec during a resize."""
    request: Amounts = field(init=False)
    """With the pod slot, and without zeros."""
    known_request: InitVar[Amounts | None] = None

    def __post_init__(self, known_request: Amounts | None) -> None:
        if known_request:
            self.request = known_request
            return
        request = pod_request.effective_request(self.spec, self.resized) | {resources.PODS: 1}
        self.request = {name: amount for name, amount in request.items() if amount}

    def with_spec(self, spec: PodSpec) -> "PodTemplate":
        return dataclasses.replace(self, spec=spec)

    def with_labels(self, more: Mapping[str, str]) -> "PodTemplate":
        labelled = copy.copy(self)
        labelled.labels = {**self.labels, **more}
        return labelled

    @cached_property
    def host_ports(self) -> tuple[HostPort, ...]:
        return tuple(self.spec.host_ports())

    @cached_property
    def daemon_set(self) -> str | None:
        """The name of the DaemonSet that owns it."""
        return next((owner.name for owner in self.owners if owner.kind == "DaemonSet"), None)

    @property
    def is_tied_to_a_node(self) -> bool:
        """Whether it is a DaemonSet's pod or a static one."""
        return any(owner.kind in ("DaemonSet", "Node") for owner in self.owners)


class Pod(msgspec.Struct, frozen=True, kw_only=True, eq=False, gc=False):
    name: str
    template: PodTemplate
    uid: str = ""
    node: str = ""
    phase: str = ""
    claims: tuple[str, ...] = ()
    """The PersistentVolumeClaims that it mounts."""
    annotations: Mapping[str, str] = {}
    awaits_node: bool = False
    """Whether a plan is to find it a place."""
    promised_node: str = ""
    """A node that was bought for it, and on which a plan therefore counts it."""
    hold: str = ""
    """Why no node may be bought for it now."""
    follows_previous: bool = False
    """Whether it is created only once the pod listed before it runs, as in a StatefulSet."""
    nominated_node: str = ""
    is_initialized: bool = False
    is_ready: bool = False
    qos_class: str = ""
    created_at: str = ""
    started_at: str = ""
    deleted_at: str = ""
    """When it is due to be gone, if it is terminating."""
    deletion_grace_seconds: int = 0
    is_evicted: bool = False
    """Whether it was asked to leave through the Eviction API, by anyone."""

    @property
    def namespace(self) -> str:
        return self.template.namespace

    @property
    def labels(self) -> Mapping[str, str]:
        return self.template.labels

    @property
    def spec(self) -> PodSpec:
        return self.template.spec

    @property
    def key(self) -> tuple[str, str]:
        return self.template.namespace, self.name

    def as_pending(self) -> "Pod":
        """As its controller would make it again: an ephemeral volume is made anew."""
        claims = self.claims
        if "ephemeral" in self.template.volume_sources:
            claims = tuple(name for name in claims if not name.startswith(f"{self.name}-"))
        return msgspec.structs.replace(
            self, node="", phase="Pending", awaits_node=True, claims=claims
        )

    @property
    def full_name(self) -> str:
        return f"{self.template.namespace}/{self.name}"

    @property
    def is_terminal(self) -> bool:
        return self.phase in TERMINAL_PHASES

"""One cluster at one moment. A question about a change is asked of a changed copy."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from fleetcrew.kube import resources
from fleetcrew.kube.pods import POD
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import ApiType, Object, Value
from fleetcrew.model import policies, storage
from fleetcrew.model.node import NODE, NODE_CLAIM, Node
from fleetcrew.model.pod import Pod
from fleetcrew.model.pod_reader import PodObject
from fleetcrew.model.source import ListForbiddenError, Source

T = TypeVar("T", bound=Object)

DAEMON_SET = ApiType("apps", "v1", "DaemonSet", "daemonsets", namespaced=True)


class _DaemonSetSpec(Value, frozen=True):
    template: PodObject = PodObject()


class DaemonSet(Object, frozen=True):
    spec: _DaemonSetSpec = _DaemonSetSpec()


# In the order of reading. A NodeClaim that registers meanwhile is then seen as a Node, and not
# lost; in the same way a claim that gets bound comes before its volume.
_BEFORE_PODS: dict[str, tuple[ApiType, type[Object]]] = {
    "node_claims": (NODE_CLAIM, Node),
    "nodes": (NODE, Node),
}
_AFTER_PODS: dict[str, tuple[ApiType, type[Object]]] = {
    "daemon_sets": (DAEMON_SET, DaemonSet),
    "claims": (storage.CLAIM, storage.Claim),
    "volumes": (storage.VOLUME, storage.Volume),
    "storage_classes": (storage.STORAGE_CLASS, storage.StorageClass),
    "quotas": (policies.RESOURCE_QUOTA, policies.ResourceQuota),
}
# A role that an earlier release printed does not grant these, and must still serve.
_IF_GRANTED: dict[str, tuple[ApiType, type[Object]]] = {
    "csi_nodes": (storage.CSI_NODE, storage.CsiNode),
    "csi_drivers": (storage.CSI_DRIVER, storage.CsiDriver),
    "storage_capacities": (storage.STORAGE_CAPACITY, storage.StorageCapacity),
    "namespaces": (policies.NAMESPACE, policies.Namespace),
    "limit_ranges": (policies.LIMIT_RANGE, policies.LimitRange),
    "priority_classes": (policies.PRIORITY_CLASS, policies.PriorityClass),
    "runtime_classes": (policies.RUNTIME_CLASS, policies.RuntimeClass),
}
_FIELDS = _BEFORE_PODS | _AFTER_PODS | _IF_GRANTED

OBJECT_TYPES = tuple(api_type for api_type, _ in _FIELDS.values())
READS = (POD, *OBJECT_TYPES)
OPTIONAL_READS = tuple(api_type for api_type, _ in _IF_GRANTED.values())


@dataclass(frozen=True, kw_only=True)
class ClusterView:
    """Objects are sorted as they are read, so that their order never changes an answer."""

    nodes: Sequence[Node] = ()
    node_claims: Sequence[Node] = ()
    pods: Sequence[Pod] = ()
    """Those that have not finished."""
    daemon_sets: Sequence[DaemonSet] = ()
    claims: Sequence[storage.Claim] = ()
    volumes: Sequence[storage.Volume] = ()
    storage_classes: Sequence[storage.StorageClass] = ()
    csi_nodes: Sequence[storage.CsiNode] = ()
    csi_drivers: Sequence[storage.CsiDriver] = ()
    storage_capacities: Sequence[storage.StorageCapacity] = ()
    namespaces: Sequence[policies.Namespace] = ()
    limit_ranges: Sequence[policies.LimitRange] = ()
    quotas: Sequence[policies.ResourceQuota] = ()
    priority_classes: Sequence[policies.PriorityClass] = ()
    runtime_classes: Sequence[policies.RuntimeClass] = ()
    new_claims: frozenset[tuple[str, str]] = frozenset()
    """The claims that a question adds, by namespace and name."""
    starting_nodes: frozenset[str] = frozenset()
    """The nodes that stand here as they will be once they are up."""
    is_live: bool = False
    forbidden: Sequence[ApiType] = ()
    """The types that the role may not list. They are taken as absent."""
    unknown: Collection[ApiType] = ()
    """Those, and the types of which a snapshot has no object, although its cluster may have."""

    @classmethod
    def read(cls, source: Source) -> Self:
        found: dict[str, Any] = {"node_claims": _sorted(source, NODE_CLAIM, Node)}
        nodes, pods = source.nodes_and_pods()
        found["nodes"], pods = sorted(nodes, key=_key), sorted(pods, key=attrgetter("full_name"))
        found |= {name: _sorted(source, *of) for name, of in _AFTER_PODS.items()}
        forbidden = []
        for name, (api_type, shape) in _IF_GRANTED.items():
            try:
                found[name] = _sorted(source, api_type, shape)
            except ListForbiddenError:
                forbidden.append(api_type)
        lacking = [_FIELDS[name][0] for name, objects in found.items() if not objects]
        unknown = forbidden if source.is_live else lacking
        return cls(pods=pods, is_live=source.is_live, forbidden=forbidden, unknown=unknown, **found)

    def with_pods(self, pods: Iterable[Pod], claims: Sequence[storage.Claim] = ()) -> Self:
        return dataclasses.replace(
            self,
            pods=[*self.pods, *pods],
            claims=[*self.claims, *claims],
            new_claims=self.new_claims.union(map(_key, claims)),
        )

    def without_pods(self, is_gone: Callable[[Pod], bool]) -> Self:
        return dataclasses.replace(self, pods=[pod for pod in self.pods if not is_gone(pod)])

    def without_plans(self) -> Self:
        """Its own pending pods stay, as quotas count them, but no plan looks for their place."""
        pods = [replace(pod, awaits_node=False) if pod.awaits_node else pod for pod in self.pods]
        return dataclasses.replace(self, pods=pods)

    def with_applied(self, applied: "ClusterView") -> Self:
        """With the other's objects, as after `kubectl apply`. Its pods are left out."""
        changed: dict[str, Any] = {
            name: _applied(getattr(self, name), objects)
            for name in _FIELDS
            if (objects := getattr(applied, name))
        }
        added = applied.claims_by_key.keys() - self.claims_by_key.keys()
        return dataclasses.replace(self, new_claims=self.new_claims | added, **changed)

    def without(self, nodes: Collection[str]) -> Self:
        """The pods of these nodes become pending, except those that are tied to their node."""

        def after(pod: Pod) -> Pod | None:
            if pod.node not in nodes:
                return pod
            is_gone = pod.template.is_tied_to_a_node or pod.deleted_at
            return None if is_gone else pod.as_pending()

        return dataclasses.replace(
            self,
            nodes=[node for node in self.nodes if node.name not in nodes],
            pods=list(filter(None, map(after, self.pods))),
        )

    def requested_by_node(self) -> Mapping[str, Amounts]:
        """Unbound pods are under the empty name."""
        requested = defaultdict[str, Amounts](dict)
        for pod in self.pods:
            resources.add_to(requested[pod.node], pod.template.request)
        return requested

    def namespace_labels(self, name: str) -> Mapping[str, str]:
        found = self.namespaces_by_name.get(name)
        return (found.metadata.labels if found else {}) | {"kubernetes.io/metadata.name": name}

    @cached_property
    def namespaces_by_name(self) -> Mapping[str, policies.Namespace]:
        return {namespace.name: namespace for namespace in self.namespaces}

    @cached_property
    def claims_by_key(self) -> Mapping[tuple[str, str], storage.Claim]:
        return {_key(claim): claim for claim in self.claims}

    @cached_property
    def default_storage_class(self) -> str:
        """Of several defaults the newest counts. Empty if there is none."""
        defaults = [each for each in self.storage_classes if each.is_default]
        newest = max(defaults, key=lambda each: each.metadata.creation_timestamp, default=None)
        return newest.name if newest else ""

    def class_of(self, claim: storage.Claim) -> str:
        return self.default_storage_class if claim.class_name is None else claim.class_name

    @property
    def of_pending_pods(self) -> list[str]:
        """The warning for a question that leaves them out."""
        if not (pending := sum(not (pod.node or pod.nominated_node) for pod in self.pods)):
            return []
        left_out = f"The cluster's own pending pods ({pending:,}) are left out"
        return [f"{left_out}: they may take this room first."]

    @property
    def warnings(self) -> list[str]:
        if not self.forbidden:
            return []
        plurals = ", ".join(api_type.plural for api_type in self.forbidden)
        return [
            f"The role may not list {plurals}, so they are taken as absent. "
            "Apply the role that `fleetcrew rbac` prints."
        ]


def _key(item: Object) -> tuple[str, str]:
    return item.namespace, item.name


def _sorted(source: Source, api_type: ApiType, shape: type[T]) -> list[T]:
    return sorted(source.objects(api_type, shape), key=_key)


def _applied(present: Iterable[Object], applied: Iterable[Object]) -> list[Object]:
    by_key = {_key(each): each for each in present}
    for new in applied:
        match by_key.get(_key(new)), new:
            case storage.Claim() | storage.Volume(), _:
                pass  # what the cluster has bound stays bound
            case policies.ResourceQuota(status=status), policies.ResourceQuota():
                by_key[_key(new)] = replace(new, status=policies.QuotaStatus(used=status.used))
            case _:
                by_key[_key(new)] = new
    return sorted(by_key.values(), key=_key)

"""Pending pods, grouped into shapes: pods that no rule can tell apart."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from fleetcrew.errors import quoted, within
from fleetcrew.jobs.provision import sites, volumes
from fleetcrew.jobs.provision.pods import HostPort, Pod
from fleetcrew.jobs.provision.sites import VOLUME_SLOTS, Site
from fleetcrew.jobs.provision.volumes import Obstacle, Storage
from fleetcrew.kube.pod_request import PodRequests
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.selectors import LabelSelector, NodeAffinity


@dataclass(eq=False)
class Shape:
    pod: Pod
    """Any one of them."""
    request: Amounts
    ports: tuple[HostPort, ...]
    reaches: tuple[NodeAffinity, ...]
    names: list[str] = field(default_factory=list)

    def reaches_volumes_from(self, site: Site) -> bool:
        return all(reach.matches(site.name, site.labels) for reach in self.reaches)

    @property
    def placement(self) -> bytes:
        """Equal for shapes that the same sites admit, room aside."""
        spec = self.pod.spec
        parts = (spec.node_selector, spec.affinity.node_affinity.required, spec.tolerations)
        return msgspec.json.encode((parts, self.reaches, self.ports), order="deterministic")


def labels_that_matter(pods: Iterable[Pod]) -> set[str]:
    """The keys that some rule between pods looks at. The others must not split a shape."""
    keys: set[str] = set()
    for pod in pods:
        for term in (*pod.spec.required_terms, *pod.spec.topology_spread_constraints):
            selector = term.label_selector or LabelSelector()
            keys.update(selector.match_labels, term.match_label_keys, term.mismatch_label_keys)
            keys.update(expression.key for expression in selector.match_expressions)
    return keys


def group(
    pending: Sequence[Pod], storage: Storage, label_keys: set[str], schedulers: Collection[str]
) -> tuple[list[Shape], dict[str, Obstacle]]:
    """The shapes, and the pods that can be placed nowhere."""
    shapes: dict[bytes, Shape] = {}
    hopeless, requests = {}, PodRequests()
    for pod in sorted(pending, key=lambda pod: pod.full_name):
        spec, claims = pod.spec, volumes.claims_of(pod)
        request = {
            name: n for name, n in {**requests.of(pod), VOLUME_SLOTS: len(claims)}.items() if n
        }
        if affinity := spec.affinity.node_affinity.required:
            with within(f"Pod {quoted(pod.full_name)}"):
                sites.check_affinity(affinity)
        reaches = _unsupported(pod, schedulers) or storage.reaches(pod, claims)
        if isinstance(reaches, Obstacle):
            hopeless[pod.full_name] = reaches
            continue
        shape = Shape(pod, request, tuple(spec.host_ports()), reaches)
        labels = {key: pod.metadata.labels[key] for key in label_keys & pod.metadata.labels.keys()}
        among_pods = (pod.namespace, labels, spec.affinity, spec.hard_spreads)
        key = msgspec.json.encode((request, spec.priority, among_pods), order="deterministic")
        shapes.setdefault(key + shape.placement, shape).names.append(pod.full_name)
    return list(shapes.values()), hopeless


def _unsupported(pod: Pod, schedulers: Collection[str]) -> Obstacle | None:
    spec = pod.spec
    if spec.scheduling_gates:
        return Obstacle("SchedulingGated", "it has schedulingGates")
    selects_namespaces = any(
        t.namespace_selector not in (None, LabelSelector()) for t in spec.required_terms
    )
    features = {
        "resourceClaims": spec.resource_claims,
        "its schedulerName": (spec.scheduler_name or "default-scheduler") not in schedulers,
        "a namespaceSelector": selects_namespaces,
        "a toleration's operator": any(
            t.operator not in ("", "Equal", "Exists") for t in spec.tolerations
        ),
    }
    feature = next(filter(features.get, features), None)
    return Obstacle("UnsupportedConstraint", f"{feature} is not modelled") if feature else None

"""Pending pods, sorted into equivalence classes: pods that no filter can tell apart."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from fleetcrew.kube.pod_spec import HostPort, PodSpec
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.model.pod import Pod, PodTemplate
from fleetcrew.scheduling import unsupported
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.rules import Rules
from fleetcrew.scheduling.volumes.claims import Claims
from fleetcrew.scheduling.volumes.needs import NO_VOLUMES, VolumeNeeds


@dataclass(eq=False)
class EquivalenceClass:
    template: PodTemplate
    """That of any one of its pods."""
    volumes: VolumeNeeds = NO_VOLUMES
    obstacle: Obstacle | None = None
    """What keeps its pods off every node."""
    after: "EquivalenceClass | None" = None
    """Its pods are created only once all of that class run."""
    pods: list[Pod] = field(default_factory=list)
    rules: Rules = field(default_factory=Rules)

    @property
    def spec(self) -> PodSpec:
        return self.template.spec

    @property
    def ports(self) -> tuple[HostPort, ...]:
        return self.template.host_ports

    @property
    def promised_node(self) -> str:
        return self.pods[0].promised_node

    @property
    def hold(self) -> str:
        return self.pods[0].hold

    @property
    def is_ruled(self) -> bool:
        return bool(self.rules.ledgers)

    @cached_property
    def request(self) -> Amounts:
        return self.template.request | self.volumes.slots

    @cached_property
    def placement(self) -> Hashable:
        """Equal for classes that the same nodes would admit if they were empty."""
        return selection(self.spec), self.volumes.node_affinities, self.volumes.unbound


def selection(spec: PodSpec) -> bytes:
    return _identity(spec.node_selector, spec.node_affinity, spec.tolerations, spec.os)


def classes(
    pending: Iterable[Pod],
    templates: Iterable[PodTemplate],
    claims: Claims,
    schedulers: Collection[str],
) -> list[EquivalenceClass]:
    """`templates` are those of all pods, whose rules may name the pending ones."""
    label_keys = _labels_that_matter(templates)
    read: dict[PodTemplate, tuple[bytes, Obstacle | None]] = {}
    found: dict[Hashable, EquivalenceClass] = {}
    previous: EquivalenceClass | None = None
    previous_key = None
    for pod in pending:
        if (template := pod.template) not in read:
            obstacle = unsupported.obstacle(template, schedulers)
            read[template] = _template_identity(template, label_keys), obstacle
        identity, obstacle = read[template]
        needs = obstacle or claims.needs_of(pod)
        key = identity, needs, pod.promised_node, pod.hold
        if previous is None or key != previous_key or not pod.follows_previous:
            after = previous if pod.follows_previous else None
            if (key, after) not in found:
                found[key, after] = (
                    EquivalenceClass(template, obstacle=needs, after=after)
                    if isinstance(needs, Obstacle)
                    else EquivalenceClass(template, volumes=needs, after=after)
                )
            previous, previous_key = found[key, after], key
        previous.pods.append(pod)
    return list(found.values())


def _labels_that_matter(templates: Iterable[PodTemplate]) -> set[str]:
    """The keys that some rule between pods looks at. The others must not split a class."""
    keys: set[str] = set()
    for template in templates:
        for term in (*template.spec.required_terms, *template.spec.topology_spread_constraints):
            selector = term.label_selector or LabelSelector()
            keys.update(selector.match_labels, term.match_label_keys, term.mismatch_label_keys)
            keys.update(expression.key for expression in selector.match_expressions)
    return keys


def _template_identity(template: PodTemplate, label_keys: set[str]) -> bytes:
    spec = template.spec
    labels = {key: value for key, value in template.labels.items() if key in label_keys}
    rules = spec.affinity.pod_affinity.required, spec.affinity.pod_anti_affinity.required
    among_pods = template.namespace, labels, rules, spec.hard_spreads, template.daemon_set
    own = template.request, template.host_ports, spec.priority, spec.preemption_policy
    return _identity(own, among_pods) + selection(spec)


def _identity(*parts: object) -> bytes:
    return msgspec.json.encode(parts, order="deterministic")

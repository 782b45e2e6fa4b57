"""A term of a rule between pods, as the pod that carries it means it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import msgspec

from fleetcrew.kube.pod_spec import PodAffinityTerm
from fleetcrew.kube.selectors import LabelSelector, Requirement
from fleetcrew.model.pod import PodTemplate

NamespaceLabels = Callable[[str], Mapping[str, str]]

_NOTHING = LabelSelector(match_expressions=(Requirement("", "In"),))


@dataclass(frozen=True, eq=False)
class Term:
    key: str
    selector: LabelSelector
    namespaces: tuple[str, ...]
    namespace_selector: LabelSelector | None

    @classmethod
    def of(cls, written: PodAffinityTerm, owner: PodTemplate) -> "Term":
        own = [(key, "In") for key in written.match_label_keys]
        own += [(key, "NotIn") for key in written.mismatch_label_keys]
        added = (
            Requirement(key, op, (owner.labels[key],)) for key, op in own if key in owner.labels
        )
        selector = written.label_selector or _NOTHING
        is_local = not written.namespaces and written.namespace_selector is None
        return cls(
            written.topology_key,
            LabelSelector(selector.match_labels, (*selector.match_expressions, *added)),
            (owner.namespace,) if is_local else written.namespaces,
            written.namespace_selector,
        )

    @cached_property
    def identity(self) -> bytes:
        parts = self.key, self.selector, self.namespaces, self.namespace_selector
        return msgspec.json.encode(parts, order="deterministic")

    @property
    def only_namespace(self) -> str | None:
        is_one = len(self.namespaces) == 1 and self.namespace_selector is None
        return self.namespaces[0] if is_one else None

    def matches(self, pod: PodTemplate, labels_of: NamespaceLabels) -> bool:
        return self.selector.matches(pod.labels) and (
            pod.namespace in self.namespaces
            or bool(
                self.namespace_selector
                and self.namespace_selector.matches(labels_of(pod.namespace))
            )
        )

"""A pod's way through the admission plugins, quotas aside."""

from msgspec.structs import replace

from fleetcrew.kube.pod_spec import PodSpec
from fleetcrew.model.pod import PodTemplate
from fleetcrew.model.policies import LimitRange
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling.admission import classes, limit_ranges
from fleetcrew.scheduling.obstacle import Obstacle


def refusal(message: str) -> Obstacle:
    return Obstacle("AdmissionRefused", message)


def ranges_in(namespace: str, view: ClusterView) -> list[LimitRange]:
    return [each for each in view.limit_ranges if each.namespace == namespace]


def admitted(
    template: PodTemplate, view: ClusterView, *, has_real_containers: bool = True
) -> PodTemplate | Obstacle:
    """A customization gives only a pod's total request, to which no LimitRange applies."""
    namespace = view.namespaces_by_name.get(template.namespace)
    if namespace and namespace.metadata.deletion_timestamp:
        return refusal(f"the namespace {namespace.name} is being deleted")
    spec: PodSpec | str = template.spec
    if has_real_containers:
        spec = _within_limit_ranges(template.spec, ranges_in(template.namespace, view))
    for plugin in (classes.with_priority, classes.with_runtime):
        spec = spec if isinstance(spec, str) else plugin(spec, view)
    return refusal(spec) if isinstance(spec, str) else template.with_spec(spec)


def _within_limit_ranges(spec: PodSpec, ranges: list[LimitRange]) -> PodSpec | str:
    spec = replace(
        spec,
        containers=tuple(limit_ranges.with_defaults(c, ranges) for c in spec.containers),
        init_containers=tuple(limit_ranges.with_defaults(c, ranges) for c in spec.init_containers),
    )
    return limit_ranges.why_refused(spec, ranges) or spec

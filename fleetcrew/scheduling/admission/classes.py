"""The Priority and RuntimeClass admission plugins.

A class that is named and missing refuses the pod, unless no class of its type could be read.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from fleetcrew.kube.pod_spec import PodSpec
from fleetcrew.model.policies import PRIORITY_CLASS, RUNTIME_CLASS
from fleetcrew.model.view import ClusterView

# Every cluster has these.
_SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}


def with_priority(spec: PodSpec, view: ClusterView) -> PodSpec | str:
    """A string says why the pod is refused."""
    if not (name := spec.priority_class_name):
        defaults = [each for each in view.priority_classes if each.global_default]
        found = None if spec.priority else min(defaults, key=lambda c: c.value, default=None)
    elif name in _SYSTEM_PRIORITIES:
        return replace(spec, priority=_SYSTEM_PRIORITIES[name])
    else:
        found = next((each for each in view.priority_classes if each.name == name), None)
    if found is None:
        is_missing = name and PRIORITY_CLASS not in view.unknown
        return f"there is no PriorityClass {name}" if is_missing else spec
    policy = found.preemption_policy or spec.preemption_policy
    return replace(
        spec, priority=found.value, priority_class_name=found.name, preemption_policy=policy
    )


def with_runtime(spec: PodSpec, view: ClusterView) -> PodSpec | str:
    """A string says why the pod is refused."""
    name = spec.runtime_class_name
    if (found := next((each for each in view.runtime_classes if each.name == name), None)) is None:
        is_missing = name and RUNTIME_CLASS not in view.unknown
        return f"there is no RuntimeClass {name}" if is_missing else spec
    for key, value in found.scheduling.node_selector.items():
        if spec.node_selector.get(key, value) != value:
            return f"its nodeSelector contradicts that of the RuntimeClass {name} in {key}"
    return replace(
        spec,
        overhead=found.overhead.pod_fixed or spec.overhead,
        node_selector=spec.node_selector | found.scheduling.node_selector,
        tolerations=spec.tolerations + found.scheduling.tolerations,
    )


def warnings(spec: PodSpec, view: ClusterView) -> Iterator[str]:
    priority, runtime = spec.priority_class_name, spec.runtime_class_name
    known = {*_SYSTEM_PRIORITIES, *(each.name for each in view.priority_classes)}
    if priority and priority not in known and PRIORITY_CLASS in view.unknown:
        yield f"The PriorityClass {priority} was not read, so its value is not counted."
    is_known = any(each.name == runtime for each in view.runtime_classes)
    if runtime and not is_known and RUNTIME_CLASS in view.unknown:
        yield f"The RuntimeClass {runtime} was not read, so its overhead and nodes are not counted."

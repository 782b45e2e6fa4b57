"""Why a pod is spared even though its class could go."""

from collections.abc import Iterator, Mapping
from typing import get_args

from fleetcrew.jobs.evict.request import DefaultProtection, EvictRequest
from fleetcrew.model.pod import Pod
from fleetcrew.scheduling import disruption

_SYSTEM_CRITICAL_PRIORITY = 2_000_000_000
_ALWAYS = ("StaticPod", "OptedOut", "Namespace", "LabelSelector")


def in_force(request: EvictRequest) -> frozenset[str]:
    chosen = request.pod_protections
    defaults = set(get_args(DefaultProtection)).difference(chosen.default_disabled)
    return frozenset([*_ALWAYS, *defaults, *chosen.extra_enabled])


def that_apply(pod: Pod, request: EvictRequest, usage: int, *, has_budget: bool) -> Iterator[str]:
    """In the order in which they are reported."""
    owners, volumes = pod.template.owners, pod.template.volume_sources
    checks = {
        "StaticPod": _is_static(pod.annotations),
        "OptedOut": _has_opted_out(pod),
        "Namespace": not request.evictable_namespaces.holds(pod.namespace),
        "LabelSelector": not request.label_selector.matches(pod.labels),
        "SystemCriticalPods": pod.spec.priority >= _SYSTEM_CRITICAL_PRIORITY,
        "DaemonSetPods": pod.template.daemon_set is not None,
        "BarePods": not owners,
        "PodsWithLocalStorage": "emptyDir" in volumes or "hostPath" in volumes,
        "PodsWithPVC": "persistentVolumeClaim" in volumes,
        "PodsWithoutPDB": not has_budget,
        # Evicting these would credit nothing, so a gap in the metrics would empty the node.
        "PodsWithoutMetrics": usage == 0,
    }
    return (reason for reason, applies in checks.items() if applies)


def _is_static(annotations: Mapping[str, str]) -> bool:
    source = annotations.get("kubernetes.io/config.source", "api")
    return "kubernetes.io/config.mirror" in annotations or source != "api"


def _has_opted_out(pod: Pod) -> bool:
    asks_the_descheduler = "descheduler.alpha.kubernetes.io/prefer-no-eviction" in pod.annotations
    return asks_the_descheduler or bool(disruption.pod_opt_out(pod))

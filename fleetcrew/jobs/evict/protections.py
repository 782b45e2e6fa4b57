"""Why a pod is spared even though its class could go."""

from collections.abc import Iterator
from typing import get_args

from fleetcrew.jobs.evict.objects import Pod
from fleetcrew.jobs.evict.request import DefaultProtection, EvictRequest

_SYSTEM_CRITICAL_PRIORITY = 2_000_000_000
_ALWAYS = ("StaticPod", "OptedOut", "Namespace", "LabelSelector")


def in_force(request: EvictRequest) -> frozenset[str]:
    chosen = request.pod_protections
    defaults = set(get_args(DefaultProtection)).difference(chosen.default_disabled)
    return frozenset([*_ALWAYS, *defaults, *chosen.extra_enabled])


def that_apply(pod: Pod, request: EvictRequest, usage: int, *, has_budget: bool) -> Iterator[str]:
    """In the order in which they are reported."""
    owners, volumes = pod.metadata.owner_references, pod.spec.volumes
    checks = {
        "StaticPod": _is_static(pod.metadata.annotations),
        "OptedOut": _has_opted_out(pod.metadata.annotations),
        "Namespace": not request.evictable_namespaces.holds(pod.namespace),
        "LabelSelector": not request.label_selector.matches(pod.metadata.labels),
        "SystemCriticalPods": pod.spec.priority >= _SYSTEM_CRITICAL_PRIORITY,
        "DaemonSetPods": any(owner.kind == "DaemonSet" for owner in owners),
        "BarePods": not owners,
        "PodsWithLocalStorage": any((v.empty_dir, v.host_path) != (None, None) for v in volumes),
        "PodsWithPVC": any(v.persistent_volume_claim is not None for v in volumes),
        "PodsWithoutPDB": not has_budget,
        # Evicting these would credit nothing, so a gap in the metrics would empty the node.
        "PodsWithoutMetrics": usage == 0,
    }
    return (reason for reason, applies in checks.items() if applies)


def _is_static(annotations: dict[str, str]) -> bool:
    source = annotations.get("kubernetes.io/config.source", "api")
    return "kubernetes.io/config.mirror" in annotations or source != "api"


def _has_opted_out(annotations: dict[str, str]) -> bool:
    return (
        "descheduler.alpha.kubernetes.io/prefer-no-eviction" in annotations
        or annotations.get("karpenter.sh/do-not-disrupt", "false") != "false"
        or annotations.get("cluster-autoscaler.kubernetes.io/safe-to-evict") == "false"
    )

"""The built-in kinds, and the counters in their status."""

from collections.abc import Iterable

from fleetcrew.kube.fields import Fields

WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
CLAIM, BUDGET, AUTOSCALER = (
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "HorizontalPodAutoscaler",
)

_BY_VERSION = {
    "apps/v1": WORKLOADS,
    "batch/v1": ("Job", "CronJob"),
    "v1": ("Pod", "Service", "Secret", "ServiceAccount", "PersistentVolume", CLAIM),
    "networking.k8s.io/v1": ("Ingress",),
    "policy/v1": (BUDGET,),
    "autoscaling/v2": (AUTOSCALER,),
    "multicluster.x-k8s.io/v1alpha1": ("ServiceImport",),
}
KINDS = {(version, kind) for version, kinds in _BY_VERSION.items() for kind in kinds}

# Per kind: the counters that the API always writes, and those that it leaves out when they are 0.
_COUNTERS = {
    "Deployment": (
        "",
        "replicas updatedReplicas readyReplicas availableReplicas unavailableReplicas",
    ),
    "ReplicaSet": ("replicas", "readyReplicas availableReplicas"),
    "StatefulSet": ("replicas availableReplicas", "readyReplicas currentReplicas updatedReplicas"),
    "DaemonSet": (
        "currentNumberScheduled desiredNumberScheduled numberMisscheduled numberReady",
        "updatedNumberScheduled numberAvailable numberUnavailable",
    ),
    "Job": ("", "active succeeded failed"),
    AUTOSCALER: ("desiredReplicas", "currentReplicas"),
    BUDGET: ("currentHealthy desiredHealthy expectedPods disruptionsAllowed", ""),
}


def counter_names(kind: str) -> list[str]:
    return " ".join(_COUNTERS[kind]).split()


def summed_counters(kind: str, statuses: Iterable[Fields]) -> dict[str, int]:
    statuses, always = list(statuses), _COUNTERS[kind][0].split()
    sums = {name: sum(status.integer(name) for status in statuses) for name in counter_names(kind)}
    return {name: total for name, total in sums.items() if total or name in always}


def is_load_balancer(service: Fields) -> bool:
    return service.at("spec").text("type") == "LoadBalancer"


def true_conditions(status: Fields) -> list[str]:
    return [c.text("type") for c in status.each("conditions") if c.text("status") == "True"]

from typing import cast

from fleetcrew.errors import within
from fleetcrew.jobs.interpret import typed
from fleetcrew.jobs.interpret.result import ReplicaNeeds
from fleetcrew.kube import workloads
from fleetcrew.kube.fields import Fields

SCALED = ("Deployment", "ReplicaSet", "StatefulSet", "Job")
COUNTED = (*SCALED, "Pod")


def count(kind: str, item: Fields, *, absent: int) -> int:
    return workloads.count(kind, item.at("spec"), absent=absent) if kind in SCALED else 1


def requirements(item: Fields) -> ReplicaNeeds | None:
    pod = workloads.pod_spec(item)
    needs = workloads.pod_requirements(pod)
    if "nodeClaim" in needs:
        with within(pod.path):
            needs["nodeClaim"] = typed.node_claim(needs["nodeClaim"])
    return cast(ReplicaNeeds, needs) or None


def revise(kind: str, item: Fields, replicas: int) -> None:
    spec, key = item.at("spec"), workloads.count_key(kind)
    if spec.has(key) and spec.integer(key) != replicas:
        spec.raw[key] = replicas

from fleetcrew.errors import within
from fleetcrew.jobs.interpret import typed
from fleetcrew.jobs.request import Result
from fleetcrew.kube import workloads
from fleetcrew.kube.fields import Fields

SCALED = ("Deployment", "ReplicaSet", "StatefulSet", "Job")
COUNTED = (*SCALED, "Pod")


def count(kind: str, item: Fields, *, absent: int) -> int:
    return workloads.count(kind, item.at("spec"), absent=absent) if kind in SCALED else 1


def of(kind: str, item: Fields) -> Result:
    pod = workloads.pod_spec(item)
    requirements = workloads.pod_requirements(pod)
    if "nodeClaim" in requirements:
        with within(pod.path):
            requirements["nodeClaim"] = typed.node_claim(requirements["nodeClaim"])
    return {"replicas": count(kind, item, absent=0), "replicaRequirements": requirements or None}


def revise(kind: str, item: Fields, replicas: int) -> None:
    spec, key = item.at("spec"), workloads.count_key(kind)
    if spec.has(key) and spec.integer(key) != replicas:
        spec.raw[key] = replicas

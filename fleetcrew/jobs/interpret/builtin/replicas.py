from fleetcrew.errors import within
from fleetcrew.jobs.interpret import typed
from fleetcrew.jobs.request import Result
from fleetcrew.kube import workloads
from fleetcrew.kube.fields import Fields

FIELDS = {
    "Deployment": "replicas",
    "ReplicaSet": "replicas",
    "StatefulSet": "replicas",
    "Job": "parallelism",
}
COUNTED = (*FIELDS, "Pod")


def count(kind: str, item: Fields, *, absent: int) -> int:
    if kind not in FIELDS:
        return 1
    spec = item.at("spec")
    wanted = spec.integer(FIELDS[kind]) if spec.has(FIELDS[kind]) else absent
    is_capped = kind == "Job" and spec.has("completions")
    return min(wanted, spec.integer("completions")) if is_capped else wanted


def of(kind: str, item: Fields) -> Result:
    pod = workloads.pod_spec(item)
    requirements = workloads.pod_requirements(pod)
    if "nodeClaim" in requirements:
        with within(pod.path):
            requirements["nodeClaim"] = typed.node_claim(requirements["nodeClaim"])
    return {"replicas": count(kind, item, absent=0), "replicaRequirements": requirements or None}


def revise(kind: str, item: Fields, replicas: int) -> None:
    spec = item.at("spec")
    if spec.has(FIELDS[kind]) and spec.integer(FIELDS[kind]) != replicas:
        spec.raw[FIELDS[kind]] = replicas

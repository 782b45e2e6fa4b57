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


def of(kind: str, item: Fields) -> Result:
    spec, pod = item.at("spec"), workloads.pod_spec(item)
    count = spec.integer(FIELDS[kind]) if kind in FIELDS else 1
    if kind == "Job" and spec.has("completions"):
        count = min(count, spec.integer("completions"))
    requirements = workloads.pod_requirements(pod)
    if "nodeClaim" in requirements:
        with within(pod.path):
            requirements["nodeClaim"] = typed.node_claim(requirements["nodeClaim"])
    return {"replicas": count, "replicaRequirements": requirements or None}


def revise(kind: str, item: Fields, replicas: int) -> None:
    spec = item.at("spec")
    if spec.has(FIELDS[kind]) and spec.integer(FIELDS[kind]) != replicas:
        spec.raw[FIELDS[kind]] = replicas

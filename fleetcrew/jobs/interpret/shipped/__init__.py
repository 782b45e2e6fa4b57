"""The customizations that ship in the package. Each is read when its kind is first met.

Beside Karmada's functions they have `GetPods`, which gives whole pod templates.
"""

import functools
import re
from collections.abc import Iterator
from importlib import resources
from typing import Any

from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.operations import OPERATIONS
from fleetcrew.kube import values
from fleetcrew.lua.vm import Vm

SCRIPTS = {
    ("argoproj.io/v1alpha1", "Rollout"): "rollout",
    ("batch.volcano.sh/v1alpha1", "Job"): "volcano_job",
    ("flink.apache.org/v1beta1", "FlinkDeployment"): "flink_deployment",
    ("jobset.x-k8s.io/v1alpha2", "JobSet"): "job_set",
    ("kubeflow.org/v1", "PyTorchJob"): "pytorch_job",
    ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"): "leader_worker_set",
    ("serving.knative.dev/v1", "Service"): "knative_service",
    ("sparkoperator.k8s.io/v1beta2", "SparkApplication"): "spark_application",
} | {
    (f"ray.io/{version}", kind): "ray"
    for version in ("v1", "v1alpha1")
    for kind in ("RayCluster", "RayJob", "RayService")
}
_OF_ONE_COMPONENT = ("rollout", "knative_service")
_POSITION = re.compile(r"^luaScript:\d+: ")


def answering(target: tuple[str, str], operation: str) -> list[Customization]:
    if target not in SCRIPTS:
        return []
    found = _customization(target)
    return [found] if found.script(operation) else []


def pods(vm: Vm, target: tuple[str, str], manifest: dict[str, Any]) -> Any:
    """The scripts are ours, so the object is to blame for an error."""
    try:
        returned, _ = vm.call(_source(SCRIPTS[target]), "GetPods", [manifest], 0)
    except JobError as error:
        raise invalid(_POSITION.sub("", str(error))) from None
    # `labelSelector: {}` is not the same as none, and any part may have moved into a template.
    places = [(part, {"spec": part}) for part in _mappings(manifest.get("spec"))]
    return vm.reader([{"components": {"template": [*each]}} for each in places]).read(returned)


def _mappings(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and value:
        yield value
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _mappings(each)


@functools.cache
def _source(name: str) -> str:
    folder = resources.files(__package__) / "scripts"
    return "\n".join((folder / f"{each}.lua").read_text("utf-8") for each in ("common", name))


@functools.cache
def _customization(target: tuple[str, str]) -> Customization:
    name = SCRIPTS[target]
    operations = ["InterpretComponent", *["InterpretReplica"] * (name in _OF_ONE_COMPONENT)]
    scripts = {OPERATIONS[each].script_key: {"luaScript": _source(name)} for each in operations}
    spec = {"target": {"apiVersion": target[0], "kind": target[1]}, "customizations": scripts}
    return values.convert({"metadata": {"name": f"fleetcrew/{name}"}, "spec": spec}, Customization)

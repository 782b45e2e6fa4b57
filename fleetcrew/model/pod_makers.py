"""Whether an object of a kind that nothing explains looks as if it makes pods."""

from typing import Any

from fleetcrew.kube import values
from fleetcrew.kube.fields import Fields

# These describe, check or change the pods of others, and so may quote parts of them.
_GROUPS_WITHOUT_PODS = (
    ".admissionregistration.k8s.io",
    ".apiextensions.k8s.io",
    ".apiextensions.crossplane.io",
    ".autoscaling",
    ".autoscaling.k8s.io",
    ".gatekeeper.sh",
    ".image.toolkit.fluxcd.io",
    ".karmada.io",
    ".karpenter.sh",
    ".kyverno.io",
)
_KINDS_WITHOUT_PODS = ("Policy", "Topic", "Stream", "ScaledObject", "Instrumentation", "PodDefault")
# These make pods even if their spec says nothing about any.
_OPERATED = {
    "argoproj.io": ("Workflow", "CronWorkflow", "EventBus", "EventSource", "Sensor"),
    "kafka.strimzi.io": ("Kafka",),
    "kubevirt.io": ("VirtualMachine", "VirtualMachineInstance"),
    "monitoring.coreos.com": ("Alertmanager", "Prometheus", "PrometheusAgent", "ThanosRuler"),
    "opentelemetry.io": ("OpenTelemetryCollector",),
    "rabbitmq.com": ("RabbitmqCluster",),
    "serving.kserve.io": ("InferenceService",),
    "tekton.dev": ("PipelineRun", "TaskRun"),
    "trainer.kubeflow.org": ("TrainJob",),
}
_COUNTS = ("replicas", "replicaCount", "instances", "numberOfInstances", "members", "count")


def may_make_pods(manifest: Fields) -> bool:
    group, kind = values.group_of(manifest.text("apiVersion")), manifest.text("kind")
    if f".{group}".endswith(_GROUPS_WITHOUT_PODS) or kind.endswith(_KINDS_WITHOUT_PODS):
        return False
    if kind in _OPERATED.get(group, ()):
        return True
    if not isinstance(spec := manifest.raw.get("spec"), dict):
        return False
    parts = [each for each in spec.values() if isinstance(each, dict)]
    return (
        any(key in spec for key in ("replicas", "image", "imageName", "nodeSets"))
        or any(type(spec.get(key)) is int for key in _COUNTS)
        or any(type(each.get("replicas")) is int for each in parts)
        or _describes_a_pod(spec)
    )


def _describes_a_pod(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_describes_a_pod, value))
    return isinstance(value, dict) and (
        isinstance(value.get("containers"), list)
        or "podTemplate" in value
        or _is_sized(value.get("resources"))
        or any(map(_describes_a_pod, value.values()))
    )


def _is_sized(resources: Any) -> bool:
    amounts = map(resources.get, ("requests", "limits")) if isinstance(resources, dict) else ()
    return any(isinstance(each, dict) and each.keys() & {"cpu", "memory"} for each in amounts)

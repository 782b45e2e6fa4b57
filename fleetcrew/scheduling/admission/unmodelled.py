"""What may change or refuse a workload's pods, and cannot be known from the objects."""

from collections.abc import Iterator

from fleetcrew.errors import hint
from fleetcrew.model.policies import NAMESPACE
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Workload
from fleetcrew.scheduling.admission import classes, pods

# The labels and annotations, of a namespace or a pod, that ask for each injector.
_INJECTORS = {
    "Istio": ("istio-injection", "istio.io/rev", "sidecar.istio.io/inject"),
    "Linkerd": ("linkerd.io/inject",),
    "Kuma": ("kuma.io/sidecar-injection",),
    "Consul": ("consul.hashicorp.com/connect-inject",),
    "App Mesh": ("appmesh.k8s.aws/sidecarInjectorWebhook",),
    "Vault": ("vault.hashicorp.com/agent-inject",),
    "Dapr": ("dapr.io/enabled",),
    "OpenTelemetry": ("sidecar.opentelemetry.io/inject",),
    "Cloud Storage FUSE": ("gke-gcsfuse/volumes",),
}
_SWITCHED_OFF = ("false", "disabled")
_NODE_SELECTORS = ("scheduler.alpha.kubernetes.io/node-selector", "openshift.io/node-selector")


def warnings(workload: Workload, view: ClusterView) -> Iterator[str]:
    yield from classes.warnings(workload.template.spec, view)
    name = workload.namespace
    namespace = view.namespaces_by_name.get(name)
    if namespace is None and NAMESPACE not in view.unknown:
        yield f"The namespace {name} does not exist; {hint(name, view.namespaces_by_name)}"
    marks = (namespace.metadata.labels | namespace.metadata.annotations) if namespace else {}
    asked = {**marks, **workload.annotations, **workload.template.labels}
    for injector, keys in _INJECTORS.items():
        values = [asked[key] for key in keys if key in asked]
        if values and not any(value.lower() in _SWITCHED_OFF for value in values):
            yield f"{injector} may add a sidecar to {workload.title}, whose request is not counted."
    for key in filter(marks.get, _NODE_SELECTORS):
        yield f"The annotation {key} of the namespace {name} is not counted: it may allow fewer."
    level = marks.get("pod-security.kubernetes.io/enforce")
    if level == "restricted" or (level == "baseline" and _uses_its_host(workload)):
        yield f"The namespace {name} enforces the Pod Security level {level}, which is not checked."
    if workload.is_scripted and _has_rules_for_containers(name, view):
        yield (
            f"A customization tells only what {workload.title} requests, so LimitRanges and "
            "quotas on limits are not counted: they may allow fewer."
        )


def _uses_its_host(workload: Workload) -> bool:
    template = workload.template
    return bool(template.spec.host_network or template.host_ports) or (
        "hostPath" in template.volume_sources
    )


def _has_rules_for_containers(namespace: str, view: ClusterView) -> bool:
    keys = (key for quota in view.quotas if quota.namespace == namespace for key in quota.hard)
    return bool(pods.ranges_in(namespace, view)) or any(key.startswith("limits.") for key in keys)

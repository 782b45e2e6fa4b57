"""InterpretDependency."""

from collections.abc import Callable
from typing import Any

from fleetcrew.jobs.interpret.builtin.kinds import CLAIM, WORKLOADS
from fleetcrew.kube import dependencies, workloads
from fleetcrew.kube.fields import Fields

_References = list[dict[str, Any]]


def _namespace(item: Fields) -> str:
    return item.at("metadata").text("namespace")


def _of_pods(item: Fields) -> _References:
    return dependencies.of_pod(workloads.pod_spec(item), _namespace(item))


def _of_stateful_set(item: Fields) -> _References:
    templates = item.at("spec").each("volumeClaimTemplates")
    own = {(CLAIM, template.at("metadata").text("name")) for template in templates}
    return [found for found in _of_pods(item) if (found["kind"], found["name"]) not in own]


def _of_ingress(item: Fields) -> _References:
    names = [entry.text("secretName") for entry in item.at("spec").each("tls")]
    return [dependencies.reference("Secret", _namespace(item), name) for name in names if name]


def _of_service_import(item: Fields) -> _References:
    service = f"derived-{item.at('metadata').text('name')}"
    slices = dependencies.reference("EndpointSlice", _namespace(item), "", "discovery.k8s.io/v1")
    slices["labelSelector"] = {"matchLabels": {"kubernetes.io/service-name": service}}
    return [dependencies.reference("Service", _namespace(item), service), slices]


RULES: dict[str, Callable[[Fields], _References]] = {
    **dict.fromkeys((*WORKLOADS, "Job", "CronJob", "Pod"), _of_pods),
    "StatefulSet": _of_stateful_set,
    "Ingress": _of_ingress,
    "ServiceImport": _of_service_import,
}

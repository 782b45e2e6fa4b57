"""Retain: what a member cluster has set, copied into the desired object."""

from collections.abc import Callable
from typing import Any

from fleetcrew.errors import invalid
from fleetcrew.jobs.interpret.builtin.kinds import CLAIM
from fleetcrew.kube.fields import Fields

_RETAIN_REPLICAS = "resourcetemplate.karmada.io/retain-replicas"


def _put(desired: Fields, path: tuple[str, ...], value: Any) -> None:
    for key in path[:-1]:
        inner = desired.at(key)
        desired.raw[key] = inner.raw
        desired = inner
    desired.raw[path[-1]] = value


def _copy_mapping(desired: Fields, observed: Fields, *path: str) -> None:
    if observed.at(*path[:-1]).has(path[-1]):
        _put(desired, path, observed.at(*path).raw)


def _copy_unless_empty(desired: Fields, key: str, value: str | int) -> None:
    if value:
        _put(desired, ("spec", key), value)


def _mirror(desired: Fields, path: tuple[str, ...], value: Any) -> None:
    if value:
        _put(desired, path, value)
    else:
        desired.at(*path[:-1]).raw.pop(path[-1], None)


def _raw(entries: list[Fields]) -> list[dict[str, Any]]:
    return [entry.raw for entry in entries]


def _deployment(desired: Fields, observed: Fields) -> None:
    if desired.at("metadata", "labels").text(_RETAIN_REPLICAS) == "true":
        if not observed.at("spec").has("replicas"):
            raise invalid(f"observedObject: needs `spec.replicas`, which {_RETAIN_REPLICAS} keeps")
        _put(desired, ("spec", "replicas"), observed.at("spec").integer("replicas"))


def _service(desired: Fields, observed: Fields) -> None:
    spec = observed.at("spec")
    _copy_unless_empty(desired, "clusterIP", spec.text("clusterIP"))
    _copy_unless_empty(desired, "healthCheckNodePort", spec.integer("healthCheckNodePort"))


def _claim(desired: Fields, observed: Fields) -> None:
    _copy_unless_empty(desired, "volumeName", observed.at("spec").text("volumeName"))


def _job(desired: Fields, observed: Fields) -> None:
    _copy_mapping(desired, observed, "spec", "selector", "matchLabels")
    _copy_mapping(desired, observed, "spec", "template", "metadata", "labels")


def _secret(desired: Fields, observed: Fields) -> None:
    if desired.text("type") == "kubernetes.io/service-account-token":
        _copy_mapping(desired, observed, "data")


def _pod(desired: Fields, observed: Fields) -> None:
    spec = observed.at("spec")
    for key in ("nodeName", "serviceAccountName"):
        _mirror(desired, ("spec", key), spec.text(key))
    _mirror(desired, ("spec", "volumes"), _raw(spec.each("volumes")))
    for group in ("containers", "initContainers"):
        running = {container.text("name"): container for container in spec.each(group)}
        for container in desired.at("spec").each(group):
            if (twin := running.get(container.text("name"))) is not None:
                _mirror(container, ("volumeMounts",), _raw(twin.each("volumeMounts")))


def _service_account(desired: Fields, observed: Fields) -> None:
    for key in ("secrets", "imagePullSecrets"):
        entries = desired.each(key)
        names = {entry.text("name") for entry in entries}
        for entry in observed.each(key):
            if entry.text("name") not in names:
                names.add(entry.text("name"))
                entries.append(entry)
        if entries:
            desired.raw[key] = _raw(entries)


RULES: dict[str, Callable[[Fields, Fields], None]] = {
    "Deployment": _deployment,
    "Service": _service,
    CLAIM: _claim,
    "Job": _job,
    "PersistentVolume": lambda desired, observed: _copy_mapping(
        desired, observed, "spec", "claimRef"
    ),
    "Secret": _secret,
    "Pod": _pod,
    "ServiceAccount": _service_account,
}

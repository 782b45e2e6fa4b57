"""The objects that a pod needs beside it."""

from collections.abc import Iterator
from typing import Any

from fleetcrew.kube.fields import Fields

_SECRET_REF_VOLUMES = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")


def reference(kind: str, namespace: str, name: str, api_version: str = "v1") -> dict[str, Any]:
    parts = {"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name}
    return {key: value for key, value in parts.items() if value}


def of_pod(spec: Fields, namespace: str) -> list[dict[str, Any]]:
    named = sorted({(kind, name) for kind, name in _named_by_pod(spec) if name})
    return [reference(kind, namespace, name) for kind, name in named]


def _named_by_pod(spec: Fields) -> Iterator[tuple[str, str]]:
    if (account := spec.text("serviceAccountName")) != "default":
        yield "ServiceAccount", account
    for secret in spec.each("imagePullSecrets"):
        yield "Secret", secret.text("name")
    for group in ("containers", "initContainers", "ephemeralContainers"):
        for container in spec.each(group):
            yield from _named_by_container(container)
    for volume in spec.each("volumes"):
        yield from _named_by_volume(volume)


def _named_by_container(container: Fields) -> Iterator[tuple[str, str]]:
    for source in container.each("envFrom"):
        yield "ConfigMap", source.at("configMapRef").text("name")
        yield "Secret", source.at("secretRef").text("name")
    for variable in container.each("env"):
        yield "ConfigMap", variable.at("valueFrom", "configMapKeyRef").text("name")
        yield "Secret", variable.at("valueFrom", "secretKeyRef").text("name")


def _named_by_volume(volume: Fields) -> Iterator[tuple[str, str]]:
    yield "PersistentVolumeClaim", volume.at("persistentVolumeClaim").text("claimName")
    yield "ConfigMap", volume.at("configMap").text("name")
    yield "Secret", volume.at("secret").text("secretName")
    yield "Secret", volume.at("azureFile").text("secretName")
    yield "Secret", volume.at("csi", "nodePublishSecretRef").text("name")
    for driver in volume.raw.keys() & _SECRET_REF_VOLUMES:
        yield "Secret", volume.at(driver, "secretRef").text("name")
    for source in volume.at("projected").each("sources"):
        yield "ConfigMap", source.at("configMap").text("name")
        yield "Secret", source.at("secret").text("name")

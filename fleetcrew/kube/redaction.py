"""Objects without the places where people put secrets, and without what no job reads."""

from typing import Any

_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")
_CONTAINER_SECRETS = (
    "command",
    "args",
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
)
_STATUS_LISTS = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
# A termination message is a program's last output.
_STATUS_SECRETS = ("state", "lastState")


def _without(mapping: Any, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


def _container(container: dict[str, Any]) -> dict[str, Any]:
    kept = _without(container, *_CONTAINER_SECRETS)
    if kept.get("env"):
        kept["env"] = [_without(variable, "value") for variable in kept["env"]]
    return kept


def _holds_a_manifest(annotation: object) -> bool:
    """kubectl, kapp and others keep a copy of what they applied, environment included."""
    return any(key in str(annotation) for key in ('"containers"', '"env"', '"userData"'))


def safe_annotations(annotations: dict[str, Any]) -> dict[str, Any]:
    return {key: text for key, text in annotations.items() if not _holds_a_manifest(text)}


def redacted(item: dict[str, Any]) -> dict[str, Any]:
    metadata = _without(item.get("metadata") or {}, "managedFields")
    if annotations := metadata.get("annotations"):
        metadata["annotations"] = safe_annotations(annotations)
    spec, status = (
        _without(item.get("spec") or {}, "userData"),
        _without(item.get("status") or {}, "images"),
    )
    for key in spec.keys() & _CONTAINER_LISTS:
        spec[key] = [_container(container) for container in spec[key] or []]
    for key in ("template", "jobTemplate"):
        if isinstance(spec.get(key), dict):
            spec[key] = redacted(spec[key])
    if isinstance(spec.get("csi"), dict):  # a driver's attributes can hold credentials
        spec["csi"] = _without(spec["csi"], "volumeAttributes")
    for key in status.keys() & _STATUS_LISTS:
        status[key] = [_without(entry, *_STATUS_SECRETS) for entry in status[key] or []]
    parts = {"metadata": metadata, "spec": spec, "status": status}
    return _without(item, "parameters") | {
        name: part for name, part in parts.items() if name in item
    }

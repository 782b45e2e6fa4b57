"""A release's manifests, as Helm or kubectl would apply them."""

from collections.abc import Sequence
from typing import Any

from fleetcrew.kube import object_lists
from fleetcrew.kube.fields import Fields
from fleetcrew.model import view
from fleetcrew.planning.node_classes import EC2_NODE_CLASS
from fleetcrew.planning.pools import NODE_POOL

_NOT_NAMESPACED = {
    each.kind for each in (*view.OBJECT_TYPES, NODE_POOL, EC2_NODE_CLASS) if not each.namespaced
}


def applied(objects: Sequence[Any], namespace: str | None) -> list[Fields]:
    """Without the hooks that run only for a test, a rollback or a deletion."""
    items = object_lists.flatten(objects, "manifests")
    found = (Fields(item.whole(), f"manifests[{n}]") for n, item in enumerate(items))
    return [_in_namespace(each, namespace) for each in found if _is_applied(each)]


def hook_events(manifest: Fields) -> list[str]:
    events = manifest.at("metadata", "annotations").text("helm.sh/hook").split(",")
    return [event.strip() for event in events if event.strip()]


def is_namespaced(manifest: Fields) -> bool:
    return manifest.text("kind") not in _NOT_NAMESPACED


def _is_applied(manifest: Fields) -> bool:
    events = hook_events(manifest)
    return not events or any(event.endswith(("install", "upgrade")) for event in events)


def _in_namespace(manifest: Fields, namespace: str | None) -> Fields:
    metadata = manifest.at("metadata")
    if not namespace or metadata.text("namespace") or not is_namespaced(manifest):
        return manifest
    named = metadata.raw | {"namespace": namespace}
    return Fields(manifest.raw | {"metadata": named}, manifest.path)

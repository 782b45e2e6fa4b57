"""What a pod's Katalyst annotations ask for."""

import json
from typing import NamedTuple

from fleetcrew.jobs.hints.merge import RefusedError
from fleetcrew.jobs.hints.pod import Need
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.kube import resources
from fleetcrew.kube.quantity import divide_up
from fleetcrew.kube.resources import Amounts

_PREFIX = "katalyst.kubewharf.io/"
_LEVELS = ("shared_cores", "reclaimed_cores", "dedicated_cores", "system_cores")
_ENHANCEMENTS = ("cpu_enhancement", "memory_enhancement", "network_enhancement")


class Binding(NamedTuple):
    main: Need
    requests: Amounts
    is_exclusive: bool


def binding(request: HintsRequest, needs: list[Need]) -> Binding | None:
    """None for a pod with no preference. Raises RefusedError."""
    annotations = request.pod.metadata.annotations
    level = annotations.get(f"{_PREFIX}qos_level", "shared_cores")
    wishes = request.enhancement_default_values | _enhancements(annotations)
    if level not in _LEVELS:
        raise RefusedError("InvalidQoSAnnotation")
    if not annotations.keys().isdisjoint(request.pod_debug_anno_keys):
        return None
    apps = [need for need in needs if not need.is_init]
    named = annotations.get("kubernetes.io/main-container-name")
    main = next((need for need in apps if need.name == named), apps[0])
    is_bound = wishes.get("numa_binding") == "true"
    if level == "dedicated_cores":
        if not is_bound:
            raise RefusedError("UnsupportedQoS")
        whole = {
            n: divide_up(a, 1000) * 1000 if n == "cpu" else a for n, a in main.requests.items()
        }
        return Binding(main, whole, is_exclusive=wishes.get("numa_exclusive") == "true")
    if level == "shared_cores" and is_bound and request.shared_cores_numa_binding:
        total: Amounts = {}
        for need in apps:
            resources.add_to(total, need.requests)
        return Binding(main, total, is_exclusive=False)
    return None


def _enhancements(annotations: dict[str, str]) -> dict[str, str]:
    merged: dict[str, str] = {}
    for text in filter(None, (annotations.get(_PREFIX + name) for name in _ENHANCEMENTS)):
        try:
            wishes = json.loads(text)
        except (ValueError, RecursionError):
            wishes = None
        if not (isinstance(wishes, dict) and all(isinstance(v, str) for v in wishes.values())):
            raise RefusedError("InvalidQoSAnnotation")
        merged |= wishes
    return merged

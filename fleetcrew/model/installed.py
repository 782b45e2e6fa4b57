"""The controllers' own objects, which show what an earlier release has installed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from fleetcrew.kube.fields import Fields
from fleetcrew.kube.values import DEFAULT_NAMESPACE, ApiType
from fleetcrew.model import owners
from fleetcrew.model.owners import WorkloadName
from fleetcrew.model.source import ListForbiddenError, Source
from fleetcrew.model.view import DAEMON_SET

STATEFUL_SET = ApiType("apps", "v1", "StatefulSet", "statefulsets", namespaced=True)
AUTOSCALER = ApiType(
    "autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", namespaced=True
)
# A role that an earlier release printed may not list these, and must still serve.
OPTIONAL_READS = (
    ApiType("apps", "v1", "Deployment", "deployments", namespaced=True),
    STATEFUL_SET,
    ApiType("batch", "v1", "CronJob", "cronjobs", namespaced=True),
    AUTOSCALER,
    *owners.OPTIONAL_READS,
)
_BY_KIND = {each.kind: each for each in (*OPTIONAL_READS, DAEMON_SET)}


def name_of(manifest: Fields) -> WorkloadName:
    metadata = manifest.at("metadata")
    namespace = metadata.text("namespace") or DEFAULT_NAMESPACE
    name = metadata.text("name") or metadata.text("generateName")
    return WorkloadName(namespace, manifest.text("kind"), name)


@dataclass
class Installed:
    objects: dict[WorkloadName, Fields] = field(default_factory=dict)
    forbidden: list[ApiType] = field(default_factory=list)

    @classmethod
    def read(cls, source: Source, wanted: Iterable[WorkloadName]) -> Self:
        """Those of the same kinds and namespaces, and the autoscalers beside them."""
        found = cls()
        places = {(each.namespace, k) for each in wanted for k in (each.kind, AUTOSCALER.kind)}
        for namespace, kind in sorted(places):
            if (api_type := _BY_KIND.get(kind)) and api_type not in found.forbidden:
                try:
                    listed = source.objects(api_type, dict[str, Any], namespace)
                except ListForbiddenError:
                    found.forbidden.append(api_type)
                    continue
                manifests = (Fields(each | {"kind": kind}, kind) for each in listed)
                found.objects |= {name_of(each): each for each in manifests}
        return found

"""Which workload a pod belongs to: a Deployment, and not the ReplicaSet between the two."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from fleetcrew.kube.listing import Listing
from fleetcrew.kube.values import ApiType, Metadata, Object
from fleetcrew.model.pod import Owner, Pod
from fleetcrew.model.source import ListForbiddenError, Source

# A role that an earlier release printed may not list these, and must still serve.
OPTIONAL_READS = (
    ApiType("apps", "v1", "ReplicaSet", "replicasets", namespaced=True),
    ApiType("batch", "v1", "Job", "jobs", namespaced=True),
)
_KINDS_BY_HASH_LABEL = {"rollouts-pod-template-hash": "Rollout", "pod-template-hash": "Deployment"}
# The scheduled minute since 1970, here from 2017 to 2036. A date such as 20260131 is below that.
_SCHEDULED_JOB = re.compile(r"(.+)-(2[5-9]|3[0-4])\d{6}")


class WorkloadName(NamedTuple):
    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


class _Metadata(Metadata, frozen=True):
    owner_references: tuple[Owner, ...] = ()


class _Owned(Object, frozen=True):
    metadata: _Metadata = _Metadata()


@dataclass(frozen=True)
class Owners:
    controllers: Mapping[WorkloadName, Owner | None] = field(default_factory=dict)
    """Of ReplicaSets and Jobs. One that is absent here is judged by its name."""

    @classmethod
    def read(cls, source: Source, namespace: str | None = None) -> Self:
        controllers: dict[WorkloadName, Owner | None] = {}
        for api_type in OPTIONAL_READS:
            with suppress(ListForbiddenError):
                for each in source.reduce(Listing(api_type, _Owned, namespace), list):
                    name = WorkloadName(each.namespace, api_type.kind, each.name)
                    controllers[name] = _controller(each.metadata.owner_references)
        return cls(controllers)

    def workload_of(self, pod: Pod) -> WorkloadName:
        return self.workload(pod.namespace, pod.name, pod.node, pod.labels, pod.template.owners)

    def workload(
        self,
        namespace: str,
        pod: str,
        node: str,
        labels: Mapping[str, str],
        owners: Sequence[Owner],
    ) -> WorkloadName:
        """For a caller that builds no Pods."""
        if (owner := _controller(owners)) is None:
            return WorkloadName(namespace, "Pod", pod)
        if owner.kind == "Node":  # the kubelet appends its node's name to the manifest's
            return WorkloadName(namespace, "StaticPod", pod.removesuffix(f"-{node}"))
        own = WorkloadName(namespace, owner.kind, owner.name)
        above = self.controllers[own] if own in self.controllers else _implied(owner, labels)
        return WorkloadName(namespace, above.kind, above.name) if above else own


def _controller(owners: Iterable[Owner]) -> Owner | None:
    """Objects that were written by hand seldom mark one, so the first stands in."""
    return max(owners, key=lambda owner: owner.controller, default=None)


def _implied(owner: Owner, labels: Mapping[str, str]) -> Owner | None:
    """By the way in which controllers name what they make."""
    if owner.kind == "Job" and (scheduled := _SCHEDULED_JOB.fullmatch(owner.name)):
        return Owner("CronJob", scheduled[1])
    if owner.kind == "ReplicaSet":
        name, _, suffix = owner.name.rpartition("-")
        for label, kind in _KINDS_BY_HASH_LABEL.items():
            if name and labels.get(label) == suffix:
                return Owner(kind, name)
    return None

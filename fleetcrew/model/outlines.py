"""Pods cut down to their size and whose they are, for a job that places none."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from fleetcrew.kube import pod_sizes
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.pods import POD, UNFINISHED
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import Metadata
from fleetcrew.model.pod import Owner, Pod


class PodOutline(msgspec.Struct, frozen=True, gc=False):
    namespace: str
    name: str
    node: str
    phase: str
    request: Amounts
    """With its pod slot. Replicas share it."""
    labels: Mapping[str, str]
    owners: Sequence[Owner]


class _Metadata(Metadata, frozen=True):
    labels: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()


class _Pod(pod_sizes.PodSize, frozen=True):
    metadata: _Metadata = _Metadata()


class _SkimmedPod(pod_sizes.SkimmedPodSize, frozen=True):
    metadata: _Metadata = _Metadata()


LISTING: Listing[Any] = Listing(POD, _Pod, field_selector=UNFINISHED, skimmed_as=_SkimmedPod)


def of_listed(pods: Iterable[_Pod]) -> Iterator[PodOutline]:
    for pod, request in pod_sizes.with_requests(pods):
        labels, owners = pod.metadata.labels, pod.metadata.owner_references
        node, phase = pod.spec.node_name, pod.status.phase
        yield PodOutline(pod.namespace, pod.name, node, phase, request, labels, owners)


def of_pod(pod: Pod) -> PodOutline:
    shared = pod.template
    return PodOutline(
        shared.namespace,
        pod.name,
        pod.node,
        pod.phase,
        shared.request,
        shared.labels,
        shared.owners,
    )

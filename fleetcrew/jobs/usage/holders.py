"""The pods that hold room, each cut down to what a row needs while its page is read."""

from collections.abc import Iterable
from typing import Any

import msgspec

from fleetcrew.jobs.usage.request import BY_LABEL
from fleetcrew.kube import pod_sizes
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.pods import POD, UNFINISHED
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import Metadata
from fleetcrew.model.owners import Owners
from fleetcrew.model.pod import Owner
from fleetcrew.model.source import Source

# No label can have this value.
UNNAMED = "(none)"


class Holder(msgspec.Struct, frozen=True, gc=False):
    namespace: str
    name: str
    node: str
    is_running: bool
    request: Amounts
    """With its pod slot. Replicas share it."""
    row: str
    """Its row's name, unless the rows are of nodes."""


class _Metadata(Metadata, frozen=True):
    labels: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()


class _Pod(pod_sizes.PodSize, frozen=True):
    metadata: _Metadata = _Metadata()


class _SkimmedPod(pod_sizes.SkimmedPodSize, frozen=True):
    metadata: _Metadata = _Metadata()


_LISTING: Listing[Any] = Listing(POD, _Pod, field_selector=UNFINISHED, skimmed_as=_SkimmedPod)


def read(source: Source, by: str, owners: Owners) -> list[Holder]:
    def holders(pods: Iterable[_Pod]) -> list[Holder]:
        return [
            Holder(
                pod.namespace,
                pod.name,
                pod.spec.node_name,
                pod.status.phase == "Running",
                request,
                _row_of(pod, by, owners),
            )
            for pod, request in pod_sizes.with_requests(pods)
        ]

    return source.reduce(_LISTING, holders)


def _row_of(pod: _Pod, by: str, owners: Owners) -> str:
    labels = pod.metadata.labels
    if by == "workload":
        references = pod.metadata.owner_references
        return str(owners.workload(pod.namespace, pod.name, pod.spec.node_name, labels, references))
    if by.startswith(BY_LABEL):
        return labels.get(by.removeprefix(BY_LABEL)) or UNNAMED
    return pod.namespace

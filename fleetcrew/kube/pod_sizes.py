"""What the pods on each node request, summed without keeping a pod.

A skimmed pod's quantities are still the JSON of its page. Replicas have the same bytes there, so
only one of them needs to be read. That saves a quarter of the decoding, which is most of a large
`status` job.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec
from msgspec import Raw

from fleetcrew.kube import pod_request, resources, values
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.pods import (
    POD,
    TERMINAL_PHASES,
    UNFINISHED,
    PodCondition,
    SizedSpec,
    SizedStatus,
)
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import Object, Value

_ABSENT = Raw(b"null")
# More sizes than a cluster has workloads, and still only a few megabytes.
_SIZES_KEPT = 10_000


class PodSize(Object, frozen=True):
    spec: SizedSpec = SizedSpec()
    status: SizedStatus = SizedStatus()

    def in_full(self) -> "PodSize":
        return self


class _Container(Value, frozen=True):
    name: str = ""
    resources: Raw = _ABSENT
    restart_policy: str = ""


class _Spec(Value, frozen=True):
    node_name: str = ""
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: Raw = _ABSENT
    overhead: Raw = _ABSENT


class _ContainerStatus(Value, frozen=True):
    name: str = ""
    resources: Raw = _ABSENT
    allocated_resources: Raw = _ABSENT


class _Status(Value, frozen=True):
    phase: str = ""
    conditions: tuple[PodCondition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()


class SkimmedPodSize(PodSize, frozen=True):
    spec: _Spec = _Spec()  # type: ignore[assignment]
    status: _Status = _Status()  # type: ignore[assignment]

    def in_full(self) -> PodSize:
        return values.decode(msgspec.json.encode(self), PodSize)


LISTING = Listing(POD, PodSize, field_selector=UNFINISHED, skimmed_as=SkimmedPodSize)


P = TypeVar("P", bound=PodSize)


def requested_by_node(pods: Iterable[PodSize]) -> dict[str, Amounts]:
    """Unbound pods are under the empty name."""
    requested: dict[str, Amounts] = defaultdict(dict)
    for pod, request in with_requests(pods):
        resources.add_to(requested[pod.spec.node_name], request)
    return requested


def with_requests(pods: Iterable[P]) -> Iterator[tuple[P, Amounts]]:
    """The unfinished ones. A request has the pod slot, and is shared among pods of one size."""
    by_size: dict[bytes, Amounts] = {}
    for pod in pods:
        spec, status = pod.spec, pod.status
        if status.phase in TERMINAL_PHASES:
            continue
        size = msgspec.json.encode(
            (spec.containers, spec.init_containers, spec.resources, spec.overhead, status)
        )
        if (request := by_size.get(size)) is None:
            if len(by_size) >= _SIZES_KEPT:
                by_size.clear()
            full = pod.in_full()
            request = by_size[size] = pod_request.with_slot(full, full.spec, full.status)
        yield pod, request

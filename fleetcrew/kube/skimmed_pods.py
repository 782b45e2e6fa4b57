"""Pods whose quantities are still the JSON of their page.

Replicas have the same bytes there, so only one of them needs to be read. That saves a quarter of
the decoding, which is most of a large `status` job.
"""

import msgspec
from msgspec import Raw

from fleetcrew.kube import values
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.pods import POD, UNFINISHED, Pod, PodCondition
from fleetcrew.kube.values import Value

_ABSENT = Raw(b"null")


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


class SkimmedPod(Pod, frozen=True):
    spec: _Spec = _Spec()  # type: ignore[assignment]
    status: _Status = _Status()  # type: ignore[assignment]

    def in_full(self) -> Pod:
        return values.decode(msgspec.json.encode(self), Pod)


UNFINISHED_PODS = Listing(POD, Pod, field_selector=UNFINISHED, skimmed_as=SkimmedPod)

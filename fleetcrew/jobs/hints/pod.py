"""The pod of a request. Its shape is public, and workers store it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.errors import invalid, quoted, within
from fleetcrew.kube import pod_request, resources
from fleetcrew.kube.pods import Container, Resources, SizedSpec
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import Metadata, Object, Value
from fleetcrew.model.policies import LimitRange
from fleetcrew.scheduling.admission import limit_ranges


class _Metadata(Metadata, frozen=True):
    uid: str = ""
    annotations: dict[str, str] = {}


class _Spec(Value, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()


class Need(NamedTuple):
    """One container."""

    name: str
    requests: Amounts
    is_init: bool
    is_transient: bool
    """An init container that is no sidecar: later containers can reuse what it had."""
    is_guaranteed: bool
    has_fractional_bytes: bool = False


class AskedPod(Object, frozen=True):
    metadata: _Metadata = _Metadata()
    spec: _Spec = _Spec()

    def check(self) -> None:
        if not self.spec.containers:
            raise invalid("needs at least one entry in `spec.containers`")
        with within("spec.resources"):
            pod_request.declared_nanos(self.spec.resources)
        self.needs()

    def with_defaults(self, ranges: Sequence[LimitRange]) -> "AskedPod":
        """A LimitRange can make a pod Guaranteed, and so one whose CPUs are pinned."""
        apps, inits = (
            tuple(limit_ranges.with_defaults(container, ranges) for container in containers)
            for containers in (self.spec.containers, self.spec.init_containers)
        )
        return replace(self, spec=replace(self.spec, containers=apps, init_containers=inits))

    def needs(self) -> list[Need]:
        return needs_of(self.spec)


def needs_of(spec: _Spec | SizedSpec) -> list[Need]:
    """In the order in which the kubelet admits them."""
    inits = [_need(container, is_init=True) for container in spec.init_containers]
    return inits + [_need(container, is_init=False) for container in spec.containers]


def _need(container: Container, *, is_init: bool) -> Need:
    with within(f"container {quoted(container.name)}"):
        requests = pod_request.declared_nanos(container.resources)
        limits = pod_request.declared_nanos(Resources(limits=container.resources.limits))
    return Need(
        container.name,
        {name: resources.to_units(name, nanos) for name, nanos in requests.items()},
        is_init,
        is_transient=is_init and container.restart_policy != "Always",
        is_guaranteed=all(0 < limits.get(name, 0) == requests[name] for name in ("cpu", "memory")),
        has_fractional_bytes=requests.get("memory", 0) % resources.nanos_per_unit("memory") > 0,
    )

"""The LimitRanger admission plugin."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from fleetcrew.errors import quoted, within
from fleetcrew.kube import pod_request, resources
from fleetcrew.kube.pod_spec import PodSpec
from fleetcrew.kube.pods import Container, Resources
from fleetcrew.kube.quantity import NANOS_PER_UNIT, Quantity
from fleetcrew.kube.resources import Amounts, ResourceList
from fleetcrew.model.policies import LimitRange, LimitRangeItem
from fleetcrew.model.storage import Claim

C = TypeVar("C", bound=Container)

_Quantities = Mapping[str, Quantity]


def with_defaults(container: C, ranges: Sequence[LimitRange]) -> C:
    """A container's own limit stands in for its request before any default does."""
    limits = container.resources.limits or {}
    requests = limits | (container.resources.requests or {})
    for each in ranges:
        for item in reversed(_items(each, "Container")):
            # The API server fills these in when it stores a LimitRange.
            default = item.max | item.default
            limits, requests = (
                default | limits,
                item.min | default | item.default_request | requests,
            )
    return replace(container, resources=Resources(requests, limits))


def why_refused(spec: PodSpec, ranges: Sequence[LimitRange]) -> str | None:
    return next(_of_pod(spec, ranges), None)


def why_claim_refused(claim: Claim, ranges: Sequence[LimitRange]) -> str | None:
    size = _read(claim.spec.resources.requests)
    return next(
        _broken(ranges, "PersistentVolumeClaim", f"the claim {claim.name}", size, size), None
    )


def _of_pod(spec: PodSpec, ranges: Sequence[LimitRange]) -> Iterator[str]:
    for container in (*spec.containers, *spec.init_containers):
        subject = f"the container {container.name}"
        requests, limits = _read(container.resources.requests), _read(container.resources.limits)
        for name in sorted(requests.keys() & limits.keys()):
            if requests[name].nanos > limits[name].nanos:
                yield f"{subject} requests {name} {requests[name]}, above its limit {limits[name]}"
        yield from _broken(ranges, "Container", subject, requests, limits)
    bare = replace(spec, overhead=None)
    totals = pod_request.effective_request(bare), pod_request.effective_limits(bare)
    yield from _broken(ranges, "Pod", "the pod", *map(_as_quantities, totals))


def _broken(
    ranges: Sequence[LimitRange],
    kind: str,
    subject: str,
    requests: _Quantities,
    limits: _Quantities,
) -> Iterator[str]:
    for each in ranges:
        for item in _items(each, kind):
            with within(f"LimitRange {quoted(each.name)}"):
                demands = list(_unmet(item, requests, limits))
            yield from (f"LimitRange {each.name} demands of {subject} {what}" for what in demands)


def _unmet(item: LimitRangeItem, requests: _Quantities, limits: _Quantities) -> Iterator[str]:
    for name, least in _read(item.min).items():
        given = [each[name].nanos for each in (requests, limits) if name in each]
        if name not in requests or min(given) < least.nanos:
            yield f"a request of at least {least} {name}"
    for name, most in _read(item.max).items():
        given = [each[name].nanos for each in (requests, limits) if name in each]
        if name not in limits or max(given) > most.nanos:
            yield f"a limit of at most {most} {name}"
    for name, ratio in _read(item.max_limit_request_ratio).items():
        request, limit = (each[name].nanos if name in each else 0 for each in (requests, limits))
        if not (request and limit) or limit * NANOS_PER_UNIT > request * ratio.nanos:
            yield f"a {name} limit of at most {ratio.nanos / NANOS_PER_UNIT:g} times the request"


def _items(limit_range: LimitRange, kind: str) -> list[LimitRangeItem]:
    return [item for item in limit_range.spec.limits if item.type == kind]


def _read(written: ResourceList | None) -> _Quantities:
    listed = (written or {}).items()
    return resources.read({n: q for n, q in listed if n == "storage" or resources.is_counted(n)})


def _as_quantities(amounts: Amounts) -> _Quantities:
    return {name: resources.as_quantity(name, amount) for name, amount in amounts.items()}

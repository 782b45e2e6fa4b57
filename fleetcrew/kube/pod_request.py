"""A pod's effective request, counted as kube-scheduler 1.34 counts it."""

from collections.abc import Iterable, Mapping

from fleetcrew.errors import JobError, placed, quoted, within
from fleetcrew.kube import resources
from fleetcrew.kube.pods import Container, PodCondition, Resources, SizedSpec, SizedStatus
from fleetcrew.kube.resources import Amounts, ResourceList
from fleetcrew.kube.values import Object

_Nanos = dict[str, int]

_NO_STATUS = SizedStatus()
_RESIZE_INFEASIBLE = PodCondition("PodResizePending", "Infeasible")


def effective_request(spec: SizedSpec, status: SizedStatus = _NO_STATUS) -> Amounts:
    """What the pod holds on its node, without its pod slot."""
    total = _of_containers(spec, status)
    total |= _of_pod_level(spec)
    with within("overhead"):
        resources.add_to(total, _counted(spec.overhead))
    return {name: resources.to_units(name, nanos) for name, nanos in total.items()}


def with_slot(pod: Object, spec: SizedSpec, status: SizedStatus = _NO_STATUS) -> Amounts:
    """With its pod slot. An error names the pod."""
    try:
        return effective_request(spec, status) | {resources.PODS: 1}
    except JobError as error:
        raise placed(error, f"Pod {quoted(f'{pod.namespace}/{pod.name}')}") from None


def effective_limits(spec: SizedSpec) -> Amounts:
    """As quotas count them: a container without a limit adds nothing."""

    def limits_only(declared: Resources) -> Resources:
        return Resources(requests=declared.limits)

    def limited(containers: Iterable[Container]) -> tuple[Container, ...]:
        return tuple(
            Container(c.name, limits_only(c.resources), c.restart_policy) for c in containers
        )

    sized = SizedSpec(
        containers=limited(spec.containers),
        init_containers=limited(spec.init_containers),
        resources=limits_only(spec.resources),
    )
    limits, overhead = (
        effective_request(sized),
        resources.amounts(resources.read(spec.overhead or {})),
    )
    return {name: limit + overhead.get(name, 0) for name, limit in limits.items() if limit}


def is_best_effort(spec: SizedSpec) -> bool:
    """Whether that is the pod's QoS class."""
    containers = (*spec.containers, *spec.init_containers)
    return not any(
        _counted(written).get(name)
        for declared in (spec.resources, *(container.resources for container in containers))
        for written in (declared.requests, declared.limits)
        for name in ("cpu", "memory")
    )


def _counted(written: ResourceList | None) -> _Nanos:
    if not written:
        return {}
    return {
        name: resources.stored(name, value).nanos
        for name, value in written.items()
        if resources.is_counted(name)
    }


def _largest(*requests: _Nanos) -> _Nanos:
    largest: _Nanos = {}
    for request in requests:
        for name, nanos in request.items():
            largest[name] = max(nanos, largest.get(name, 0))
    return largest


def declared_nanos(declared: Resources) -> _Nanos:
    """A limit stands in for a missing request."""
    return _counted(declared.limits) | _counted(declared.requests)


def _of_container(container: Container, status: SizedStatus) -> _Nanos:
    """During an in-place resize a container holds the larger of its old and its new size."""
    try:
        declared = declared_nanos(container.resources)
        for entry in (*status.container_statuses, *status.init_container_statuses):
            if entry.name == container.name and entry.resources is not None:
                wanted = {} if _RESIZE_INFEASIBLE in status.conditions else declared
                held = _counted(entry.resources.requests), _counted(entry.allocated_resources)
                return _largest(wanted, *held)
    except JobError as error:
        raise placed(error, f"container {quoted(container.name)}") from None
    return declared


def peak(containers: Iterable[tuple[Mapping[str, int], bool]]) -> dict[str, int]:
    """The most that containers hold at once, given in order with whether each is transient."""
    running: dict[str, int] = {}
    start_up_peaks = []
    for request, is_transient in containers:
        if is_transient:
            start_up_peaks.append(dict(running))
        resources.add_to(start_up_peaks[-1] if is_transient else running, request)
    return _largest(running, *start_up_peaks)


def _of_containers(spec: SizedSpec, status: SizedStatus) -> _Nanos:
    inits = [
        (container, container.restart_policy != "Always") for container in spec.init_containers
    ]
    return peak(
        (_of_container(container, _NO_STATUS if is_transient else status), is_transient)
        for container, is_transient in (*inits, *((app, False) for app in spec.containers))
    )


def _of_pod_level(spec: SizedSpec) -> _Nanos:
    """The pod-level requests, with those that the API server fills in beside a pod-level limit."""
    with within("resources"):
        declared, requests = declared_nanos(spec.resources), _counted(spec.resources.requests)
    if spec.resources.limits:
        from_containers = _of_containers(spec, _NO_STATUS)
        for name in {"cpu", "memory"} & (from_containers.keys() - requests.keys()):
            declared[name] = from_containers[name]
    return {
        name: nanos
        for name, nanos in declared.items()
        if name in ("cpu", "memory") or resources.is_hugepages(name)
    }

"""Resource models: the grades into which nodes are sorted by their free room."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from fleetcrew.errors import invalid, quoted, within
from fleetcrew.kube import quantity, resources
from fleetcrew.kube.quantity import Quantity
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import ApiType, Object, Value

KARMADA_CLUSTER = ApiType("cluster.karmada.io", "v1alpha1", "Cluster", "clusters", namespaced=False)

_UNBOUNDED = quantity.parse(quantity.MAX_UNITS)
_DEFAULT_CPUS = (0, 1, 2, 4, 8, 16, 32, 64, 128)
_DEFAULT_GIBIBYTES = (0, 4, 16, 32, 64, 128, 256, 512, 1024)


class Range(Value, frozen=True):
    name: str = ""
    min: Any = None
    max: Any = None


class ResourceModel(Value, frozen=True):
    grade: int = 0
    ranges: tuple[Range, ...] = ()


class _ClusterSpec(Value, frozen=True):
    resource_models: tuple[ResourceModel, ...] = ()


class KarmadaCluster(Object, frozen=True):
    spec: _ClusterSpec = _ClusterSpec()


class Grade(NamedTuple):
    number: int
    minimum: Amounts


class _Bounds(NamedTuple):
    low: Quantity
    high: Quantity


def table(models: Sequence[ResourceModel]) -> list[Grade]:
    """Check the models and give their grades, ascending. No models mean Karmada's default."""
    if not models:
        return [
            Grade(number, {"cpu": cpus * 1000, "memory": gibibytes << 30})
            for number, (cpus, gibibytes) in enumerate(
                zip(_DEFAULT_CPUS, _DEFAULT_GIBIBYTES, strict=True)
            )
        ]
    ordered = sorted(models, key=lambda model: model.grade)
    bounds: dict[int, dict[str, _Bounds]] = {}
    for model in ordered:
        with within(f"grade {model.grade}"):
            if model.grade < 0 or model.grade in bounds:
                raise invalid("give each model its own grade, of 0 or more")
            bounds[model.grade] = _bounds(model, first=not bounds, last=model is ordered[-1])
    for below, above in pairwise(bounds):
        with within(f"grade {above}"):
            _check_adjoining(bounds[below], bounds[above])
    return [
        Grade(number, resources.amounts({name: bound.low for name, bound in ranges.items()}))
        for number, ranges in bounds.items()
    ]


def _bounds(model: ResourceModel, *, first: bool, last: bool) -> dict[str, _Bounds]:
    if not model.ranges:
        raise invalid("needs at least one entry in `ranges`")
    bounds: dict[str, _Bounds] = {}
    for entry in model.ranges:
        if not entry.name or entry.name in bounds:
            raise invalid("each range needs a `name` of its own")
        with within(f"range {quoted(entry.name)}"):
            low, high = (quantity.parse(0 if q is None else q) for q in (entry.min, entry.max))
            low, high = Quantity(0) if first else low, _UNBOUNDED if last else high
            if high.nanos <= low.nanos:
                raise invalid(f"max {high} must be greater than min {low}")
        bounds[entry.name] = _Bounds(low, high)
    return bounds


def _check_adjoining(below: dict[str, _Bounds], above: dict[str, _Bounds]) -> None:
    if list(below) != list(above):
        raise invalid(f"list the same names, in the same order, in every grade: {quoted([*below])}")
    for name, bound in above.items():
        if bound.low.nanos != below[name].high.nanos:
            raise invalid(
                f"range {quoted(name)}: min {bound.low} must equal the max of the grade "
                f"before it, {below[name].high}"
            )

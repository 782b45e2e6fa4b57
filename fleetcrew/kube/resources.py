"""Resource lists, and the whole units in which kube-scheduler counts them."""

import re
from collections.abc import Mapping
from typing import Any

from fleetcrew.errors import JobError, invalid, placed, quoted
from fleetcrew.kube import quantity
from fleetcrew.kube.quantity import NANOS_PER_MILLI, NANOS_PER_UNIT, Format, Quantity

ResourceList = dict[str, Any]
"""Quantities as they were written."""

Amounts = dict[str, int]
"""Scheduler units: millicores for cpu, whole units for everything else."""

PODS = "pods"
# By name, since some other resources that are called gpu count percents or bytes.
_WHOLE_GPU = re.compile(r"(nvidia|amd)\.com/gpu|gpu\.intel\.com/(i915|xe)")


def is_whole_gpu(name: str) -> bool:
    return bool(_WHOLE_GPU.fullmatch(name))


def is_hugepages(name: str) -> bool:
    return name.startswith("hugepages-")


def is_bytes(name: str) -> bool:
    return name in ("memory", "ephemeral-storage") or is_hugepages(name)


def is_counted(name: str) -> bool:
    """Whether kube-scheduler counts a pod's request of this name."""
    return name == "cpu" or is_bytes(name) or "/" in name or name.startswith("attachable-volumes-")


def read(written: Mapping[str, Any]) -> dict[str, Quantity]:
    """Read a resource list as the API server stores it: in whole thousandths, rounded up."""
    return {name: stored(name, value) for name, value in written.items()}


def stored(name: str, value: object) -> Quantity:
    try:
        return _stored(value)
    except JobError as error:
        raise placed(error, name) from None


@quantity.remembered
def _stored(value: object) -> Quantity:
    nanos, form = quantity.parse(0 if value is None else value)
    if nanos < 0:
        raise invalid(f"{quoted(value)} is negative; use 0 or more")
    return Quantity(quantity.divide_up(nanos, NANOS_PER_MILLI) * NANOS_PER_MILLI, form)


def nanos_per_unit(name: str) -> int:
    return NANOS_PER_MILLI if name == "cpu" else NANOS_PER_UNIT


def to_units(name: str, nanos: int) -> int:
    return quantity.divide_up(nanos, nanos_per_unit(name))


def amounts(quantities: Mapping[str, Quantity]) -> Amounts:
    return {name: to_units(name, value.nanos) for name, value in quantities.items()}


def amounts_of(written: Mapping[str, Any]) -> Amounts:
    return amounts(read(written))


def as_quantity(name: str, units: int) -> Quantity:
    form = Format.BINARY_SI if is_bytes(name) else Format.DECIMAL_SI
    return Quantity(units * nanos_per_unit(name), form)


def written(units: Mapping[str, int]) -> dict[str, str]:
    """Canonical quantities, sorted by name and without zeros."""
    return {name: str(as_quantity(name, units[name])) for name in sorted(units) if units[name]}


def add_to(total: Amounts, more: Mapping[str, int]) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount


def minus(room: Mapping[str, int], taken: Mapping[str, int]) -> Amounts:
    return {name: room.get(name, 0) - taken.get(name, 0) for name in {*room, *taken}}

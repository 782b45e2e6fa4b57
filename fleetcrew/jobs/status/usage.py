"""How much of each resource a status result says is requested. Terminal and page share this."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from fleetcrew.jobs.status.result import ResourceSums
from fleetcrew.kube import quantity, readable, resources

_FIRST_RESOURCES = ("cpu", "memory", "pods")
_PART_OF_A_GPU = re.compile(r"nvidia\.com/(mig-.+|gpu\.shared)")


@dataclass(frozen=True)
class Usage:
    resource: str
    requested_nanos: int
    offered_nanos: int
    pending_nanos: int

    @property
    def requested(self) -> str:
        return readable.amount(self.resource, self.requested_nanos)

    @property
    def offered(self) -> str:
        return readable.amount(self.resource, self.offered_nanos)

    @property
    def fraction(self) -> str:
        """Such as "3 of 8 GiB", naming a unit that both share only once."""
        _, space, unit = self.offered.partition(" ")
        return f"{self.requested.removesuffix(space + unit)} of {self.offered}"

    @property
    def pending(self) -> str:
        return readable.amount(self.resource, self.pending_nanos) if self.pending_nanos else ""

    @property
    def percent(self) -> int | None:
        """Rounded down, as by kubectl. None if no node offers the resource."""
        return self.requested_nanos * 100 // self.offered_nanos if self.offered_nanos else None

    @property
    def is_overcommitted(self) -> bool:
        return self.requested_nanos > self.offered_nanos

    @property
    def level(self) -> readable.Level:
        return "bad" if self.percent is None else readable.level(self.percent / 100)

    @property
    def requested_width(self) -> float:
        return self._width(self.requested_nanos)

    @property
    def claimed_width(self) -> float:
        return self._width(self.requested_nanos + self.pending_nanos)

    @property
    def is_whole_gpu(self) -> bool:
        return resources.is_whole_gpu(self.resource)

    @property
    def is_gpu(self) -> bool:
        return self.is_whole_gpu or bool(_PART_OF_A_GPU.fullmatch(self.resource))

    def _width(self, nanos: int) -> float:
        return round(min(nanos * 100 / max(self.offered_nanos, 1), 100), 1)


def of_summary(sums: ResourceSums | None) -> dict[str, Usage]:
    """Every resource of a `resourceSummary` that is offered or asked for."""
    parts = (sums.allocated, sums.allocatable, sums.allocating) if sums else ()
    named = {name for part in parts for name in part}
    usages = {}
    for name in (*_FIRST_RESOURCES, *sorted(named.difference(_FIRST_RESOURCES))):
        nanos = [quantity.parse(part.get(name, 0)).nanos for part in parts]
        if any(nanos):
            usages[name] = Usage(name, *nanos)
    return usages


def total(name: str, usages: Iterable[Usage]) -> Usage | None:
    """Of one resource, or for `gpu` of the whole GPUs of every vendor. None if there is none."""
    parts = [u for u in usages if (u.is_whole_gpu if name == "gpu" else u.resource == name)]
    if not parts:
        return None
    return Usage(
        name,
        sum(part.requested_nanos for part in parts),
        sum(part.offered_nanos for part in parts),
        sum(part.pending_nanos for part in parts),
    )

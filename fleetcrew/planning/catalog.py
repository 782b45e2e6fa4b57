"""Instance types, in the file format of Karpenter's kwok provider."""

import math
import re
from collections.abc import Container, Sequence

from msgspec.structs import replace

from fleetcrew.errors import hint, invalid, quoted, within
from fleetcrew.kube import resources
from fleetcrew.kube.labels import ARCH, CAPACITY_TYPE, INSTANCE_TYPE, OS, ZONE
from fleetcrew.kube.resources import Amounts, ResourceList
from fleetcrew.kube.selectors import Requirement
from fleetcrew.kube.taints import Taint
from fleetcrew.kube.values import Value

_DEFAULT_OVERHEAD = {"cpu": "100m", "memory": "10Mi"}
_EC2_SIZE = re.compile(r"\.(nano|micro|small|medium|large|metal|[0-9]*xlarge)$")
_CAPACITY_TYPES = ("on-demand", "spot", "reserved")
_KEYS = {
    "capacity_type": "capacityType",
    "capital_price": "Price",
    "capital_available": "Available",
    "capital_requirements": "Requirements",
}


class Offering(Value, frozen=True, rename=_KEYS):
    """Each key may be written with a capital, as Karpenter does, or without."""

    capital_price: float | None = None
    capital_available: bool = True
    capital_requirements: tuple[Requirement, ...] = ()
    price: float | None = None
    available: bool = True
    requirements: tuple[Requirement, ...] = ()
    zone: str = ""
    capacity_type: str = ""
    """With `zone`, the short form of `Requirements`, which prevail."""

    @property
    def hourly(self) -> float:
        price = self.price if self.capital_price is None else self.capital_price
        if price is None or not 0 <= price < math.inf:
            raise invalid("needs a `Price` of 0 or more")
        return price

    @property
    def is_available(self) -> bool:
        return self.available and self.capital_available

    def labels(self) -> dict[str, str]:
        written = self.capital_requirements or self.requirements
        if not all(r.key and r.operator == "In" and len(r.values) == 1 for r in written):
            raise invalid("each of `Requirements` is an `In` with one value")
        labels = {requirement.key: requirement.values[0] for requirement in written}
        if self.zone:
            labels.setdefault(ZONE, self.zone)
        if self.capacity_type and CAPACITY_TYPE not in labels:
            if self.capacity_type not in _CAPACITY_TYPES:
                raise invalid(f"capacityType: {hint(self.capacity_type.lower(), _CAPACITY_TYPES)}")
            labels[CAPACITY_TYPE] = self.capacity_type
        if not labels.keys() >= {ZONE, CAPACITY_TYPE}:
            raise invalid(
                f"`Requirements` needs {ZONE} and {CAPACITY_TYPE}, or `zone` and `capacityType`"
            )
        return labels


class InstanceType(Value, frozen=True):
    name: str = ""
    architecture: str = ""
    operating_systems: tuple[str, ...] = ()
    resources: ResourceList = {}
    overhead: ResourceList | None = None
    labels: dict[str, str] = {}
    offerings: tuple[Offering, ...] = ()

    def check(self) -> None:
        if not self.name or None in (self.resources.get("cpu"), self.resources.get("memory")):
            raise invalid("needs a `name`, and `resources` with cpu and memory")
        with within(quoted(self.name)):
            self.allocatable()
            for index, offering in enumerate(self.offerings):
                with within(f"offerings[{index}]"):
                    _ = offering.hourly, offering.labels()

    def capacity(self) -> Amounts:
        return {"pods": 110} | resources.amounts_of(self.resources)

    def allocatable(self) -> Amounts:
        overhead = _DEFAULT_OVERHEAD if self.overhead is None else self.overhead
        return resources.minus(self.capacity(), resources.amounts_of(overhead))

    def own_labels(self, operating_system: str) -> dict[str, str]:
        cpu, size = str(self.resources["cpu"]), _EC2_SIZE.search(self.name)
        family, *rest = re.split(r"[.-]", self.name, maxsplit=1)
        kwok = {
            "cpu": cpu,
            "memory": str(self.resources["memory"]),
            "family": family if rest else self.name[0],
            "size": size[1] if size else cpu,
        }
        named = {INSTANCE_TYPE: self.name, ARCH: self.architecture or "amd64", OS: operating_system}
        return named | {f"karpenter.kwok.sh/instance-{k}": v for k, v in kwok.items()} | self.labels

    @property
    def can_be_resized(self) -> bool:
        """A provider's template can change its size and keep its name, which older nodes bear."""
        return False

    def own_taints(self) -> tuple[Taint, ...]:
        """A catalog has no key for these. Only a provider's own types can have any."""
        return ()

    def without(self, set_aside: Container[str]) -> "InstanceType":
        """With the offerings of these keys unavailable, or all of them if its name is one."""
        offerings = tuple(
            replace(each, available=False)
            if self.name in set_aside or offering_key(self.name, each.labels()) in set_aside
            else each
            for each in self.offerings
        )
        return replace(self, offerings=offerings)

    @property
    def systems(self) -> Sequence[str]:
        return sorted(set(self.operating_systems)) or ["linux"]


def offering(price: float, zone: str, capacity_type: str, *, available: bool = True) -> Offering:
    labels = {ZONE: zone, CAPACITY_TYPE: capacity_type}
    requirements = tuple(Requirement(key=k, operator="In", values=(v,)) for k, v in labels.items())
    return Offering(price=price, available=available, requirements=requirements)


def offering_key(instance_type: str, labels: dict[str, str]) -> str:
    return f"{instance_type} {labels[ZONE]} {labels[CAPACITY_TYPE]}"


def check_names(types: Sequence[InstanceType]) -> None:
    if len({each.name for each in types}) < len(types):
        raise invalid("give each instance type its own `name`")

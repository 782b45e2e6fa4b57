from typing import Annotated, Literal, Self

import pydantic

from fleetcrew.jobs.fit.request import CapacityType
from fleetcrew.jobs.provision.request import Catalog
from fleetcrew.jobs.request import Request

Mode = Literal["Plan", "Drain"]


class ConsolidateRequest(Request):
    mode: Mode = "Plan"
    """`Drain` carries steps out, on the nodes that fleetcrew has launched."""
    max_evictions: Annotated[int, pydantic.Field(ge=0)] | None = None
    """The plan is the best saving within this many."""
    min_savings_percent: Annotated[float, pydantic.Field(ge=0, le=100)] = 5
    """A step must save this share of the price of the nodes that it removes."""
    headroom_percent: Annotated[float, pydantic.Field(ge=0, lt=100)] = 10
    """Of CPU and memory, left free on each node that is added or takes pods."""
    instance_types: Catalog | None = None
    """Default: the cluster's, else none."""
    capacity_types: Annotated[list[CapacityType], pydantic.Field(min_length=1)] = ["on-demand"]
    """The offerings to consider. Without `spot`, no pod moves from on-demand to spot."""
    evict_local_storage: bool = False
    """Whether a pod with an emptyDir or a hostPath may move, and lose that data."""
    evict_only_replicas: bool = False
    """Whether `Drain` may evict a workload's only ready pod. A plan always may."""

    @property
    def writes(self) -> bool:
        return self.mode == "Drain"

    @pydantic.model_validator(mode="after")
    def _suits_its_source(self) -> Self:
        if self.writes and self.objects is not None:
            raise ValueError("mode: a snapshot takes only Plan")
        if self.writes and self.instance_types is not None:
            raise ValueError("instanceTypes: Drain buys only from the cluster's own catalog")
        return self

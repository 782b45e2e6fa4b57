from typing import Annotated, Literal

import pydantic

from fleetcrew.jobs.interpret.request import Customizations, Manifest
from fleetcrew.jobs.provision.request import Catalog
from fleetcrew.jobs.request import Request

MAX_REPLICAS = 100_000

CapacityType = Literal["on-demand", "spot"]


class FitRequest(Request):
    workload: Manifest
    """A manifest of any kind that InterpretReplica answers."""
    replicas: Annotated[int, pydantic.Field(ge=0, le=MAX_REPLICAS)] | None = None
    """Default: the workload's own."""
    customizations: Customizations | None = None
    """Used before those in `objects`, and before the configured ones."""
    instance_types: Catalog | None = None
    """Default: the cluster's, else none."""
    capacity_types: Annotated[list[CapacityType], pydantic.Field(min_length=1)] = ["on-demand"]
    """The offerings to consider."""

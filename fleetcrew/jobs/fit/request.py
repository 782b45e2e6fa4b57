from typing import Annotated, Literal

import pydantic

from fleetcrew.jobs.interpret.request import Manifest
from fleetcrew.jobs.manifest_fields import ManifestFields
from fleetcrew.jobs.provision.request import Catalog
from fleetcrew.jobs.request import Request
from fleetcrew.model.workload import MAX_REPLICAS

CapacityType = Literal["on-demand", "spot"]


class FitRequest(ManifestFields, Request):
    workload: Manifest
    """A manifest of a built-in workload, or of a kind that a customization explains."""
    replicas: Annotated[int, pydantic.Field(ge=0, le=MAX_REPLICAS)] | None = None
    """Default: the workload's own."""
    instance_types: Catalog | None = None
    """Default: the cluster's, else none."""
    capacity_types: Annotated[list[CapacityType], pydantic.Field(min_length=1)] = ["on-demand"]
    """The offerings to consider."""

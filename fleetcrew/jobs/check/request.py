from typing import Annotated, Any

import pydantic

from fleetcrew.jobs.fit.request import CapacityType
from fleetcrew.jobs.manifest_fields import ManifestFields
from fleetcrew.jobs.provision.request import Catalog
from fleetcrew.jobs.request import Request
from fleetcrew.validation import Text


class CheckRequest(ManifestFields, Request):
    manifests: Annotated[list[Any], pydantic.Field(min_length=1)]
    """The release: its objects, or Lists of them. They count as applied."""
    namespace: Text | None = None
    """For the objects that name none. Default: `default`."""
    instance_types: Catalog | None = None
    """Default: the cluster's, else none."""
    capacity_types: Annotated[list[CapacityType], pydantic.Field(min_length=1)] = ["on-demand"]
    """The offerings to consider."""

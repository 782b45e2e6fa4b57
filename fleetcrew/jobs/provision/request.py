from typing import Annotated, Literal, Self

import pydantic

from fleetcrew.jobs.provision import catalog
from fleetcrew.jobs.request import Request
from fleetcrew.kube import times
from fleetcrew.validation import FromKube, checked

Catalog = Annotated[
    list[Annotated[catalog.InstanceType, FromKube(refuse_unknown=False)]],
    checked(catalog.check_names),
]


class ProvisionRequest(Request):
    instance_types: Catalog | None = None
    """Required with `objects`. Default: the cluster's."""
    mode: Literal["Plan", "Launch"] = "Plan"
    now: Annotated[str, checked(times.parse)] | None = None
    """The time by which a starting node is too old. In a snapshot without it, none is."""
    scheduler_names: list[str] = ["default-scheduler"]
    """The schedulers that are known to filter as kube-scheduler does."""
    max_volumes_per_node: Annotated[int, pydantic.Field(ge=0, le=2**31)] = 24

    @property
    def writes(self) -> bool:
        return self.mode == "Launch"

    @pydantic.model_validator(mode="after")
    def _suits_its_source(self) -> Self:
        if self.objects is not None and self.writes:
            raise ValueError("mode: a snapshot takes only Plan")
        if self.objects is not None and self.instance_types is None:
            raise ValueError("instanceTypes: is required with `objects`")
        if self.writes and (self.instance_types is not None or self.now is not None):
            raise ValueError(
                "Launch takes neither `instanceTypes` nor `now`, which could defeat limits"
            )
        return self

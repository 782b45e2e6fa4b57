from typing import Annotated, Literal, Self

import pydantic

from fleetcrew.jobs.manifest_fields import ManifestFields
from fleetcrew.jobs.request import Request
from fleetcrew.kube import times
from fleetcrew.planning import catalog
from fleetcrew.scheduling.options import Options
from fleetcrew.validation import FromKube, checked

Catalog = Annotated[
    list[Annotated[catalog.InstanceType, FromKube(refuse_unknown=False)]],
    checked(catalog.check_names),
]


class ProvisionRequest(ManifestFields, Request):
    instance_types: Catalog | None = None
    """Required with `objects`. Default: the cluster's."""
    mode: Literal["Plan", "Launch"] = "Plan"
    now: Annotated[str, checked(times.parse)] | None = None
    """The time by which a starting node is too old. In a snapshot without it, none is."""
    scheduler_names: list[str] = ["default-scheduler"]
    """The schedulers that are known to filter as kube-scheduler does."""
    max_volumes_per_node: Annotated[int, pydantic.Field(ge=0, le=2**31)] = 24
    """For a node without a CSINode, and so for every new one."""

    @property
    def writes(self) -> bool:
        return self.mode == "Launch"

    def options(self, *, avoids_failing_nodes: bool = True) -> Options:
        return Options(
            scheduler_names=self.scheduler_names,
            max_volumes_per_node=self.max_volumes_per_node,
            avoids_failing_nodes=avoids_failing_nodes,
        )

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
        if self.writes and self.manifests:
            raise ValueError(
                "manifests: Launch buys only for pods that are pending; apply them first"
            )
        return self

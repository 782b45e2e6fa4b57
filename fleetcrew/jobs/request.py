"""What every request has: the cluster, or the clusters, that it is about."""

from typing import Annotated, Any, ClassVar, Self

import pydantic

from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.validation import FromKube, Model, Text

Result = dict[str, Any]
"""A result as it leaves or enters a process. Within one, it has its kind's type."""

SOURCE_KEYS = ("cluster", "objects", "clusters", "clusterSelector")


class Request(Model):
    needs_cluster: ClassVar[bool] = True
    merged_with_defaults: ClassVar[tuple[str, ...]] = ()
    """Keys whose mapping is filled in from the cluster's defaults field by field."""

    cluster: Text | None = None
    """The name of a cluster in the fleet."""
    objects: list[Any] | None = None
    """A snapshot, in place of `cluster`: Kubernetes objects, or Lists of them."""
    clusters: list[str] | None = None
    """In place of `cluster`: several names. The result has a row for each."""
    cluster_selector: Annotated[LabelSelector, FromKube()] | None = None
    """In place of `cluster`: all whose labels match. The result has a row for each."""

    @property
    def has_source(self) -> bool:
        return self._sources() > 0

    def _sources(self) -> int:
        sources = (self.cluster, self.objects, self.clusters, self.cluster_selector)
        return len(sources) - sources.count(None)

    @property
    def writes(self) -> bool:
        """Whether it takes the scope `write` to ask for this."""
        return False

    @pydantic.model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (sources := self._sources()) > 1:
            raise ValueError("give only one of `cluster`, `objects`, `clusters`, `clusterSelector`")
        if self.needs_cluster and not sources:
            raise ValueError(
                "give `cluster` (a name), `objects` (a snapshot), `clusters` or `clusterSelector`"
            )
        return self

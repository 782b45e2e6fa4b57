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


def _names_or_selector(given: Any) -> str:
    return "names" if isinstance(given, list) else "selector"


class AcrossRequest(Request):
    """Of a kind whose answer for one cluster can draw on the others."""

    into: (
        Annotated[
            Annotated[list[Text], pydantic.Field(min_length=1), pydantic.Tag("names")]
            | Annotated[LabelSelector, FromKube(), pydantic.Tag("selector")],
            pydantic.Discriminator(_names_or_selector),
        ]
        | None
    ) = None
    """The other clusters: their names, or a selector. Default: all that the caller sees."""
    within: list[str] | None = None
    """No other cluster than these is read. A gateway narrows it to the token's clusters."""

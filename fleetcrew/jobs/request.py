"""What every request has: the cluster that it is about."""

from typing import Annotated, Any, ClassVar, Self

import pydantic

from fleetcrew.validation import Model

Result = dict[str, Any]


class Request(Model):
    needs_cluster: ClassVar[bool] = True
    merged_with_defaults: ClassVar[tuple[str, ...]] = ()
    """Keys whose mapping is filled in from the cluster's defaults field by field."""

    cluster: Annotated[str, pydantic.Field(min_length=1)] | None = None
    """The name of a cluster in the fleet."""
    objects: list[Any] | None = None
    """A snapshot, in place of `cluster`: Kubernetes objects, or Lists of them."""

    @property
    def writes(self) -> bool:
        """Whether it takes the scope `write` to ask for this."""
        return False

    @pydantic.model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.cluster is not None and self.objects is not None:
            raise ValueError("give `cluster` or `objects`, not both")
        if self.needs_cluster and self.cluster is None and self.objects is None:
            raise ValueError("give `cluster` (a name) or `objects` (a snapshot)")
        return self

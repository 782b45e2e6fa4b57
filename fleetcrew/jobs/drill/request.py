from typing import Annotated, Any, Literal, Self

import pydantic

from fleetcrew.jobs.provision.request import Catalog
from fleetcrew.jobs.request import AcrossRequest
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.validation import FromKube, Model, Text

How = Literal["Failure", "Removal", "Drain"]
Each = Literal["zone", "nodeGroup", "node"]


def _as_selector(given: Any) -> Any:
    is_plain = isinstance(given, dict) and not given.keys() & {"matchLabels", "matchExpressions"}
    return {"matchLabels": given} if is_plain else given


NodeSelector = Annotated[LabelSelector, FromKube(), pydantic.BeforeValidator(_as_selector)]


class Lose(Model):
    zone: Text | None = None
    node_group: Text | None = None
    nodes: Annotated[list[Text], pydantic.Field(min_length=1)] | None = None
    node_selector: NodeSelector | None = None
    """Labels, or a label selector with `matchLabels` and `matchExpressions`."""
    cluster: Literal[True] | None = None
    """The whole cluster, whose workloads go `into` others."""

    @pydantic.model_validator(mode="after")
    def _names_one_loss(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError(f"give exactly one of {', '.join(self.known_keys())}")
        return self


class DrillRequest(AcrossRequest):
    lose: Lose | None = None
    each: Each | None = None
    """In place of `lose`: one scenario for each. Default: `zone`."""
    how: How = "Failure"
    """The nodes become unreachable, are deleted, or are cordoned and drained."""
    instance_types: Catalog | None = None
    """Default: the cluster's, else none."""

    @property
    def loses_cluster(self) -> bool:
        return bool(self.lose and self.lose.cluster)

    @pydantic.model_validator(mode="after")
    def _asks_one_question(self) -> Self:
        if self.lose and self.each:
            raise ValueError("give only one of `lose` and `each`")
        if self.into is not None and not self.loses_cluster:
            raise ValueError("into: goes only with `lose: {cluster: true}`")
        if self.loses_cluster and self.objects is not None:
            raise ValueError("lose.cluster: needs a fleet to move into, which a snapshot has not")
        return self

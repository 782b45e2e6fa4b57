"""Karmada's own shapes stay the dicts that `typed` makes, which spares a conversion."""

from typing import Any, NotRequired, TypedDict

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from fleetcrew.jobs.result import Record

BY_SCRIPT, BUILT_IN = "customization", "builtin"


class ReplicaNeeds(TypedDict, total=False):
    """Karmada's ReplicaRequirements, without empty parts."""

    resourceRequest: dict[str, str]
    nodeClaim: dict[str, Any]
    priorityClassName: str
    namespace: str


class Component(TypedDict):
    name: str
    replicas: int
    replicaRequirements: NotRequired[ReplicaNeeds]


class Dependency(TypedDict):
    apiVersion: str
    kind: str
    namespace: NotRequired[str]
    name: NotRequired[str]
    labelSelector: NotRequired[dict[str, Any]]


class BriefInterpretation(Record, frozen=True, omit_defaults=True):
    """A result without the user's own object or status, for a reader that need not build those."""

    operation: str
    interpreter: str
    replicas: int | None = None
    replica_requirements: ReplicaNeeds | UnsetType | None = UNSET
    components: list[Component] | None = None
    healthy: bool | None = None
    dependencies: list[Dependency] | None = None


class InterpretResult(BriefInterpretation, frozen=True):
    """Beside `operation` and `interpreter`, it has only the fields of its operation."""

    object: dict[str, Any] | None = None
    raw_status: Any = UNSET

    def as_builtins(self) -> dict[str, Any]:
        """The user's own object or status is handed on as it is, and not copied."""
        if self.object is not None:
            return replace(self, object=None).as_builtins() | {"object": self.object}
        if self.raw_status is not UNSET:
            return replace(self, raw_status=UNSET).as_builtins() | {"rawStatus": self.raw_status}
        return super().as_builtins()

from typing import Annotated, Any, ClassVar, Self

import pydantic

from fleetcrew.errors import hint, invalid, quoted
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.operations import MAX_REPLICAS, OPERATIONS
from fleetcrew.jobs.request import Request
from fleetcrew.kube import times
from fleetcrew.kube.values import Value
from fleetcrew.validation import FromKube, Model, Text, checked

NEVER_CALLED = "Prune"
"""Karmada declares this operation, and has no use for it."""


def _check_operation(name: str) -> None:
    if name not in OPERATIONS and name != NEVER_CALLED:
        raise invalid(f"{quoted(name)} is not an operation; {hint(name, OPERATIONS)}")


def _check_typed(manifest: dict[str, Any]) -> None:
    for key in ("apiVersion", "kind"):
        if not (isinstance(manifest.get(key), str) and manifest[key]):
            raise invalid(f"needs `{key}`")


Manifest = Annotated[dict[str, Any], checked(_check_typed)]
Customizations = list[Annotated[Customization, FromKube(refuse_unknown=False)]]


class ObjectRef(Model):
    api_version: Text
    kind: Text
    namespace: str = ""
    name: Text


class MemberStatus(Value, frozen=True):
    cluster_name: str = ""
    status: Any = None
    applied: bool = False
    applied_message: str = ""
    health: str = ""


_MEMBER_FIELDS = {name.lower(): name for name in MemberStatus.__struct_encode_fields__}


def _as_go_reads(item: Any) -> Any:
    """Field names match in any letter case, and a null item is an empty one."""
    if isinstance(item, dict):
        return {_MEMBER_FIELDS.get(str(key).lower(), key): value for key, value in item.items()}
    return {} if item is None else item


def _each_as_go_reads(items: Any) -> Any:
    return [*map(_as_go_reads, items)] if isinstance(items, list) else items


_Members = Annotated[
    list[Annotated[MemberStatus, FromKube(refuse_unknown=False)]],
    pydantic.BeforeValidator(_each_as_go_reads),
]


class InterpretRequest(Request):
    needs_cluster: ClassVar[bool] = False

    operation: Annotated[
        str, checked(_check_operation), pydantic.Field(json_schema_extra={"enum": [*OPERATIONS]})
    ]
    object: Manifest | None = None
    """The object to ask about."""
    object_ref: ObjectRef | None = None
    """In place of `object`: one to find in `objects` or in `cluster`."""
    observed_object: Any = None
    """For Retain: the member cluster's copy."""
    replicas: Any = None
    """For ReviseReplica."""
    aggregated_status: _Members | None = None
    """For AggregateStatus: what each member cluster reports."""
    customizations: Customizations | None = None
    """Used before those in `objects`, and before the configured ones."""
    now: Annotated[str, checked(times.parse)] | None = None
    """The time for built-in rules and for scripts. Default: the clock."""

    @pydantic.model_validator(mode="after")
    def _has_what_its_operation_needs(self) -> Self:
        if (self.object is None) == (self.object_ref is None):
            raise ValueError("give exactly one of `object` and `objectRef`")
        if self.object_ref and not self.has_source:
            raise ValueError("objectRef: give `cluster` or `objects` to find it in")
        if self.operation == "Retain" and not isinstance(self.observed_object, dict):
            raise ValueError("observedObject: Retain needs the member cluster's copy of the object")
        is_count = type(self.replicas) is int and 0 <= self.replicas <= MAX_REPLICAS
        if self.operation == "ReviseReplica" and not is_count:
            raise ValueError(f"replicas: ReviseReplica needs an integer from 0 to {MAX_REPLICAS}")
        return self

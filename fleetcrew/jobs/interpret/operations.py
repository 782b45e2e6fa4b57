"""Karmada's eight operations."""

from typing import NamedTuple


class Operation(NamedTuple):
    script_key: str
    """Where a customization has its script, under `spec.customizations`."""
    function: str


OPERATIONS = {
    "InterpretReplica": Operation("replicaResource", "GetReplicas"),
    "InterpretComponent": Operation("componentResource", "GetComponents"),
    "ReviseReplica": Operation("replicaRevision", "ReviseReplica"),
    "Retain": Operation("retention", "Retain"),
    "AggregateStatus": Operation("statusAggregation", "AggregateStatus"),
    "InterpretStatus": Operation("statusReflection", "ReflectStatus"),
    "InterpretHealth": Operation("healthInterpretation", "InterpretHealth"),
    "InterpretDependency": Operation("dependencyInterpretation", "GetDependencies"),
}
MAX_REPLICAS = 2**31 - 1

"""The base of every job's result, and the parts that several kinds share."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")


class Record(msgspec.Struct, rename="camel", frozen=True):
    """Results are stored, so a field that a later release adds needs a default."""

    def as_builtins(self) -> dict[str, Any]:
        written: dict[str, Any] = msgspec.to_builtins(self)
        return written


class ClusterResult(Record, frozen=True, kw_only=True):
    observed_at: str | msgspec.UnsetType = msgspec.UNSET
    """Only from the mirror: it then held every change up to this time. Otherwise the job listed."""


class ClusterFailure(Record, frozen=True):
    code: str
    message: str


class FleetRow(Record, Generic[T], frozen=True, omit_defaults=True):
    """Has either a result or an error."""

    name: str
    result: T | None = None
    error: ClusterFailure | None = None


class FleetResult(Record, Generic[T], frozen=True):
    clusters: list[FleetRow[T]]

    def as_builtins(self) -> dict[str, Any]:
        """Each result converts itself, since some kinds have a cheaper way."""
        rows = [
            {"name": row.name, "result": row.result.as_builtins()}
            if isinstance(row.result, Record)
            else row.as_builtins()
            for row in self.clusters
        ]
        return {"clusters": rows}


class SkippedNodePool(Record, frozen=True, omit_defaults=True):
    name: str
    reason: str
    message: str = ""

    @property
    def described(self) -> str:
        cause = f" ({self.message})" if self.message else ""
        return f"The NodePool {self.name} is skipped: {self.reason}{cause}."


class WhyPending(Record, frozen=True):
    """Pods that do not run on today's nodes, for the same cause."""

    pods: int
    first: str
    message: str


def merged(entries: Iterable[WhyPending]) -> list[WhyPending]:
    by_message: dict[str, WhyPending] = {}
    for each in sorted(entries, key=lambda entry: entry.first):
        earlier = by_message.get(each.message, WhyPending(0, each.first, each.message))
        by_message[each.message] = WhyPending(earlier.pods + each.pods, earlier.first, each.message)
    return list(by_message.values())

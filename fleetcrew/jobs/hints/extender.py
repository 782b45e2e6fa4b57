"""The calls that the gateway and the clock make for kube-scheduler's extender. Not public."""

from typing import Any, Literal

from fleetcrew.jobs.request import Request
from fleetcrew.jobs.result import Record

KIND = "extender"


class ExtenderCall(Request):
    verb: Literal["filter", "prioritize", "bind", "sweep"]
    pod: dict[str, Any] = {}
    node_names: list[str] = []
    """For `bind`, the one node."""


class Filtered(Record, frozen=True):
    refused: dict[str, str]
    """The reason, by node."""


class Prioritized(Record, frozen=True):
    scores: dict[str, int]


class Bound(Record, frozen=True):
    error: str


class Swept(Record, frozen=True):
    requeued: int

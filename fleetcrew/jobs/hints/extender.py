"""The calls that the gateway and the clock make for kube-scheduler's extender. Not public."""

from typing import Any, Literal

from fleetcrew.jobs.request import Request

KIND = "extender"


class ExtenderCall(Request):
    verb: Literal["filter", "prioritize", "bind", "sweep"]
    pod: dict[str, Any] = {}
    node_names: list[str] = []
    """For `bind`, the one node."""

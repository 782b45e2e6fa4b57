"""The registry of job kinds. Queues, tasks, routes, commands and roles derive from it."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from fleetcrew.errors import hint, invalid, quoted

if TYPE_CHECKING:
    from fleetcrew.jobs.request import Request
    from fleetcrew.jobs.result import Record
    from fleetcrew.kube.values import ApiType
    from fleetcrew.runs.context import Context
    from fleetcrew.settings import Cluster

R = TypeVar("R", bound="Request")

# Each has a module of its name in runs/, tasks/ and cli/, which is loaded on first use.
SUMMARIES = {
    "status": "Show the health and free room of a cluster.",
    "estimate": "Count how many replicas of a workload fit in a cluster.",
    "interpret": "Ask a Lua customization, or a built-in rule, about one object.",
    "evict": "Relieve nodes that are short of memory, or plan how.",
    "hints": "Predict which nodes would admit a pod, and on which NUMA nodes.",
    "provision": "Plan the cheapest new nodes for pending pods, and launch them.",
    "fit": "Show what of a workload runs now, and what the rest would cost.",
    "usage": "Show who holds the room of a cluster, and what it costs.",
    "check": "Tell whether a whole release would run, and what it lacks.",
    "drill": "Lose a zone, a node group or a cluster on paper.",
    "consolidate": "Plan cheaper nodes for the pods that run, and drain towards them.",
}
NAMES = tuple(SUMMARIES)


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str


@dataclass(frozen=True)
class Kind(Generic[R]):
    name: str
    request: type[R]
    result: "type[Record]"
    run: "Callable[[R, Context], Record]"
    reads: "tuple[ApiType, ...]" = ()
    """What it lists: `fleetcrew rbac` grants these, and `fleetcrew snapshot` saves them."""
    permissions: "Callable[[Cluster | None], list[Permission]]" = lambda _cluster: []
    """What else it needs in a cluster."""


def named(name: object) -> Kind[Any]:
    if not isinstance(name, str) or name not in SUMMARIES:
        raise invalid(f"kind: {quoted(name)} is not a kind of job; {hint(name, NAMES)}")
    return _load(name)


def every() -> list[Kind[Any]]:
    return [_load(name) for name in NAMES]


def everything_read() -> "list[ApiType]":
    return list(dict.fromkeys(api_type for kind in every() for api_type in kind.reads))


@functools.cache
def _load(name: str) -> Kind[Any]:
    kind: Kind[Any] = importlib.import_module(f"fleetcrew.runs.{name}").KIND
    return kind

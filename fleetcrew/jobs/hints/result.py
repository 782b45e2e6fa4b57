from typing import Any

from msgspec.structs import replace

from fleetcrew.jobs.result import ClusterResult, Record


class Hint(Record, frozen=True, gc=False):
    nodes: list[int]
    preferred: bool


class ContainerHints(Record, frozen=True):
    name: str
    affinity: Hint | None
    hints: dict[str, list[Hint]]
    truncated: list[str]


class NumaAllocation(Record, frozen=True, omit_defaults=True):
    id: int
    resources: dict[str, str]
    cells: list[int] = []


class NumaSupply(Record, frozen=True):
    allocatable: str
    available: str


class NumaRoom(Record, frozen=True):
    id: int
    resources: dict[str, NumaSupply]


class BriefVerdict(Record, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    fits: bool
    reason: str | None
    message: str = ""
    score: int
    provider: str | None
    policy: str | None
    scope: str | None
    numa_nodes: list[int]


class BriefHints(Record, frozen=True):
    """A result without its bulk, for a reader that need not build that."""

    nodes: list[BriefVerdict]


class NodeVerdict(BriefVerdict, frozen=True, kw_only=True):
    allocations: list[NumaAllocation]
    containers: list[ContainerHints]
    room: list[NumaRoom] | None = None
    """Only with `showRoom`."""
    initialized_allocations: list[NumaAllocation] | None = None
    """What the pod holds after its init containers, if that is less than `allocations`."""


class HintsResult(ClusterResult, frozen=True):
    nodes: list[NodeVerdict]
    warnings: list[str] = []

    def as_builtins(self) -> dict[str, Any]:
        """Nodes that were judged as one share their lists, and differ only in their names.

        They go on sharing them, since a copy for each of thousands of nodes takes gigabytes.
        Other nodes share single hints in the same way.
        """
        alike: dict[int, dict[str, Any]] = {}
        hints: dict[int, dict[str, Any]] = {}
        nodes = []
        for node in self.nodes:
            if (written := alike.get(id(node.containers))) is None:
                written = alike[id(node.containers)] = _written(node, hints)
            nodes.append(written | {"name": node.name})
        return {"nodes": nodes, "warnings": self.warnings}


def _written(node: NodeVerdict, known: dict[int, dict[str, Any]]) -> dict[str, Any]:
    """`known` has the hints that were written before, by their identity."""

    def of_list(hints: list[Hint]) -> list[dict[str, Any]]:
        return [known.get(id(h)) or known.setdefault(id(h), h.as_builtins()) for h in hints]

    containers = [
        replace(each, hints={}).as_builtins()
        | {"hints": {name: of_list(hints) for name, hints in each.hints.items()}}
        for each in node.containers
    ]
    return replace(node, containers=[]).as_builtins() | {"containers": containers}

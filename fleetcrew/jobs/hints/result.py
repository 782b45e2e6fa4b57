from typing import Any

from fleetcrew.jobs.result import Record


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


class HintsResult(Record, frozen=True):
    nodes: list[NodeVerdict]
    warnings: list[str] = []

    def as_builtins(self) -> dict[str, Any]:
        """Nodes that were judged as one share their lists, and differ only in their names.

        They go on sharing them, since a copy for each of thousands of nodes takes gigabytes.
        """
        alike: dict[int, dict[str, Any]] = {}
        nodes = []
        for node in self.nodes:
            if (written := alike.get(id(node.containers))) is None:
                written = alike[id(node.containers)] = node.as_builtins()
            nodes.append(written | {"name": node.name})
        return {"nodes": nodes, "warnings": self.warnings}

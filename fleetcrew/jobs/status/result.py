"""A cluster's history stores these, so a field may be added but never renamed or removed."""

from fleetcrew.jobs.result import ClusterResult, Record


class ClusterCondition(Record, frozen=True):
    type: str
    status: str
    reason: str
    message: str
    last_transition_time: str


class ProbeFault(Record, frozen=True):
    reason: str
    message: str


class ApiResource(Record, frozen=True):
    name: str
    kind: str


class ApiEnablement(Record, frozen=True):
    group_version: str
    resources: list[ApiResource]


class NodeSummary(Record, frozen=True):
    total_num: int
    ready_num: int


class GradeCount(Record, frozen=True, gc=False):
    grade: int
    count: int


class ResourceSums(Record, frozen=True, omit_defaults=True):
    allocatable: dict[str, str]
    allocated: dict[str, str]
    allocating: dict[str, str]
    allocatable_modelings: list[GradeCount] | None = None


class UngradedNode(Record, frozen=True):
    name: str
    reason: str


class StatusResult(ClusterResult, frozen=True, kw_only=True, omit_defaults=True):
    """A snapshot has only the numbers, and a cluster that never answered has none."""

    observed_ready: bool | None = None
    conditions: list[ClusterCondition] = []
    observed_fault: ProbeFault | None = None
    collected_at: str | None = None
    kubernetes_version: str | None = None
    api_enablements: list[ApiEnablement] | None = None
    node_summary: NodeSummary | None = None
    resource_summary: ResourceSums | None = None
    ungraded_nodes: list[UngradedNode] | None = None
    cordoned_nodes: list[str] = []

    @property
    def unmet(self) -> list[ClusterCondition]:
        return [condition for condition in self.conditions if condition.status != "True"]

    @property
    def faults(self) -> list[ProbeFault | ClusterCondition]:
        """The latest probe's comes first, and stands in for that of `Ready`, which lags."""
        if self.observed_fault is None:
            return [*self.unmet]
        return [self.observed_fault, *(each for each in self.unmet if each.type != "Ready")]

    @property
    def is_ready(self) -> bool | None:
        """By the latest probe and by `Ready` alike. None for a snapshot, which has no server."""
        if self.observed_ready is None:
            return None
        return self.observed_ready and all(condition.type != "Ready" for condition in self.unmet)

    @property
    def grades(self) -> list[GradeCount]:
        return (self.resource_summary.allocatable_modelings or []) if self.resource_summary else []

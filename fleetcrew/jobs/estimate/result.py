from fleetcrew.jobs.result import ClusterResult, Record


class Room(Record, frozen=True):
    """Of a node or a quota."""

    name: str
    replicas: int
    limited_by: list[str]


class ExcludedNode(Record, frozen=True, omit_defaults=True):
    name: str
    reason: str
    taint: str | None = None
    limited_by: list[str] = []


class EstimateResult(ClusterResult, frozen=True, kw_only=True):
    max_replicas: int
    node_replicas: int
    quota_replicas: int | None
    summary_replicas: int
    model_replicas: int | None
    nodes: list[Room]
    excluded_nodes: list[ExcludedNode]
    quotas: list[Room]
    resource_request: dict[str, str] = {}
    """Of one replica, after admission."""
    warnings: list[str] = []

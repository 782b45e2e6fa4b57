from fleetcrew.jobs.result import Record, SkippedNodePool, WhyPending


class NewNodes(Record, frozen=True):
    node_pool: str
    instance_type: str
    zone: str
    capacity_type: str
    count: int


class Unplaced(Record, frozen=True, omit_defaults=True):
    reason: str
    replicas: int
    message: str
    nodes: list[str] = []
    """For a DaemonSet, the nodes on which it would not fit."""


class FitResult(Record, frozen=True, kw_only=True):
    replicas: int
    on_existing_nodes: int
    on_new_nodes: int = 0
    by_preemption: int = 0
    """How many more than `onExistingNodes` would run there by preempting. Not part of the sum."""
    total_price: float = 0.0
    new_nodes: list[NewNodes] = []
    unplaced: list[Unplaced]
    why_pending: list[WhyPending] = []
    skipped_node_pools: list[SkippedNodePool] = []
    warnings: list[str]

    @property
    def unplaced_replicas(self) -> int:
        return sum(each.replicas for each in self.unplaced)

    @property
    def rank(self) -> tuple[float, ...]:
        """The best cluster sorts first: a low price counts only among those that place as many."""
        return self.unplaced_replicas, self.total_price

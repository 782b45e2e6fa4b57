from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Options:
    scheduler_names: Collection[str] = ("default-scheduler",)
    """The schedulers that are known to filter as kube-scheduler does."""
    max_volumes_per_node: int = 24
    """For a node without a CSINode."""
    avoids_failing_nodes: bool = False
    """kube-scheduler does not: it binds to a node that is down unless a taint keeps it off."""

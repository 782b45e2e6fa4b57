from collections import Counter
from collections.abc import Hashable

from fleetcrew.scheduling.node_info import Host, NodeInfo
from fleetcrew.scheduling.rules import Ledger


class Tally(Ledger):
    """How many pods of some kind are in each domain of a key. An empty domain has no entry."""

    counts_terminating = True

    def __init__(self, key: str) -> None:
        super().__init__()
        self.key = key
        self.daemons = Counter[NodeInfo]()
        """For a candidate, how many of the pods that each new node starts with."""

    def add(self, host: Host, count: int = 1) -> None:
        if (domain := host.domain(self.key)) is not None:
            self.counts[domain] += count
            if not self.counts[domain]:
                del self.counts[domain]

    def at(self, host: Host) -> int | None:
        """None if the host lacks the key."""
        if (domain := host.domain(self.key)) is None:
            return None
        return self.counts.get(domain, 0) + self.daemons.get(host.node, 0)

    def signature(self, candidate: NodeInfo) -> Hashable:
        return Host(candidate, new=True).domain(self.key), self.daemons.get(candidate)

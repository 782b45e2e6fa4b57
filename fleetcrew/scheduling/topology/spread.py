"""kube-scheduler's PodTopologySpread filter."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from fleetcrew.kube.pod_spec import SpreadConstraint
from fleetcrew.scheduling import filters
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import taints
from fleetcrew.scheduling.node_info import Host, NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.topology.tally import Tally

SKEWED = Obstacle("TopologyConflict", "do not meet its topology spread")
_NO_KEY = Obstacle("TopologyConflict", "lack a label that its topology spread needs")


class Eligibility:
    """The nodes that a constraint counts. Classes that select the same nodes share one."""

    def __init__(
        self, pods: EquivalenceClass, constraint: SpreadConstraint, nodes: Sequence[NodeInfo]
    ) -> None:
        self._pods = pods
        self._keys = {each.topology_key for each in pods.spec.hard_spreads}
        self._filters = [
            *(filters.SELECTION if constraint.node_affinity_policy != "Ignore" else ()),
            *([taints.untolerated] if constraint.node_taints_policy == "Honor" else ()),
        ]
        self._known: dict[NodeInfo, bool] = {}
        self._key = constraint.topology_key
        self._nodes_in = Counter[Hashable](n.labels[self._key] for n in nodes if self.holds(n))
        self.domains = self._nodes_in.keys()
        """Those of today's nodes."""

    def count_node(self, node: NodeInfo, count: int) -> None:
        """With -1 the node leaves, and may be changed before it comes back."""
        if self.holds(node):
            self._nodes_in[domain := node.labels[self._key]] += count
            if not self._nodes_in[domain]:
                del self._nodes_in[domain]
        if count < 0:
            del self._known[node]

    def holds(self, node: NodeInfo) -> bool:
        if (is_eligible := self._known.get(node)) is None:
            is_eligible = self._known[node] = self._keys <= node.labels.keys() and not (
                filters.first_obstacle(self._filters, self._pods, node)
            )
        return is_eligible


class SpreadTally(Tally):
    """It also knows the empty domains, since those hold the minimum down."""

    counts_terminating = False

    def __init__(self, key: str, eligible: Eligibility) -> None:
        super().__init__(key)
        self.eligible = eligible
        self._expected: set[Hashable] = set()
        self._new_domains: set[Hashable] = set()
        self._least: int | None = None
        self._domains_with_least = 0

    def expect(self, hosts: Iterable[Host]) -> None:
        """From the next `restore` on, these new nodes are domains too."""
        domains = {host.domain(self.key) for host in hosts if self.eligible.holds(host.node)}
        self._expected = domains - self.eligible.domains

    def restore(self) -> None:
        super().restore()
        self._new_domains, self._least = set(self._expected), None

    def add(self, host: Host, count: int = 1) -> None:
        if not self.eligible.holds(host.node):
            return
        domain = host.domain(self.key)
        if domain not in self.eligible.domains:
            self._new_domains.add(domain)
        before = self.counts[domain]
        super().add(host, count)
        if domain not in self.counts and domain not in self._expected:
            self._new_domains.discard(domain)
        if self._least is not None:
            self._domains_with_least -= before == self._least
            if count < 0 or before < self._least or not self._domains_with_least:
                self._least = None

    @property
    def domain_count(self) -> int:
        return len(self.eligible.domains) + len(self._new_domains)

    def least(self) -> int:
        if len(self.counts) < self.domain_count:
            return 0
        if self._least is None:
            counts = list(self.counts.values())
            self._least = min(counts, default=0)
            self._domains_with_least = counts.count(self._least)
        return self._least

    def signature(self, candidate: NodeInfo) -> Hashable:
        return super().signature(candidate), self.eligible.holds(candidate)


class Spread(NamedTuple):
    tally: SpreadTally
    constraint: SpreadConstraint
    matches_itself: bool

    @property
    def key(self) -> str:
        return self.tally.key

    def minimum(self) -> int:
        return 0 if self.tally.domain_count < self.constraint.min_domains else self.tally.least()

    def why_not(self, host: Host) -> Obstacle | None:
        if (count := self.tally.at(host)) is None:
            return _NO_KEY
        skew = count + self.matches_itself - self.minimum()
        return SKEWED if skew > self.constraint.max_skew else None

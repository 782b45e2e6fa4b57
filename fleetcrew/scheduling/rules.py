"""What makes a pod's place depend on the other pods: topology, and volumes that they contend for.

A ledger counts the pods that are placed, and a rule judges a host by ledgers.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Protocol

from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.scheduling.node_info import EACH_NODE, Host, NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle


class Ledger:
    def __init__(self) -> None:
        self.counts = Counter[Hashable]()
        self._saved = Counter[Hashable]()

    def save(self) -> None:
        self._saved = self.counts.copy()

    def restore(self) -> None:
        self.counts = self._saved.copy()

    def signature(self, candidate: NodeInfo) -> Hashable:
        """Equal for candidates whose new nodes are the same to this ledger."""
        return None


class Rule(Protocol):
    @property
    def key(self) -> str:
        """Hosts in one domain of this topology key get the same answer."""

    def why_not(self, host: Host) -> Obstacle | None: ...


@dataclass(eq=False)
class Rules:
    """Those of one equivalence class."""

    by_domain: list[Rule] = field(default_factory=list)
    by_node: list[Rule] = field(default_factory=list)
    ledgers: list[Ledger] = field(default_factory=list)
    """All that its rules read, and that its pods count in."""
    entries: list[Callable[[Host], None]] = field(default_factory=list)
    """Each writes one of its pods into a ledger."""

    def require(self, rule: Rule, *ledgers: Ledger) -> None:
        (self.by_node if rule.key in (HOSTNAME, EACH_NODE) else self.by_domain).append(rule)
        self.ledgers += ledgers

    def count_in(self, ledger: Ledger, entry: Callable[[Host], None]) -> None:
        self.ledgers.append(ledger)
        self.entries.append(entry)

    def why_not_in_domain(self, host: Host) -> Obstacle | None:
        return _first_obstacle(self.by_domain, host)

    def why_not_on_node(self, host: Host) -> Obstacle | None:
        return _first_obstacle(self.by_node, host)

    def why_not(self, host: Host) -> Obstacle | None:
        return _first_obstacle(self.by_domain, host) or _first_obstacle(self.by_node, host)

    def add(self, host: Host) -> None:
        for enter in self.entries:
            enter(host)


def _first_obstacle(rules: list[Rule], host: Host) -> Obstacle | None:
    for rule in rules:
        if obstacle := rule.why_not(host):
            return obstacle
    return None

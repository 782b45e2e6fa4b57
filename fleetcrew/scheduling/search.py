"""Finds a host for one pod after another, without asking every node about every pod."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.rules import Rules
from fleetcrew.scheduling.topology.spread import Spread

T = TypeVar("T")


class HostSearch(Generic[T]):
    """Nodes wait in one queue for each combination of domains, which a rule refuses at once."""

    def __init__(
        self,
        rules: Rules,
        queues: Iterable[Iterable[T]],
        host_of: Callable[[T], Host],
        has_room: Callable[[T], object],
    ) -> None:
        self._rules, self._host_of, self._has_room = rules, host_of, has_room
        self._queues: dict[Hashable, deque[T]] = dict(enumerate(map(deque, queues)))
        self._refused: list[tuple[deque[T], T]] = []
        self._minimums = self._present_minimums()

    def add(self, item: T) -> None:
        host = self._host_of(item)
        domains = tuple(host.domain(rule.key) for rule in self._rules.by_domain)
        self._queues.setdefault(domains, deque()).append(item)

    def find(self) -> T | None:
        while (found := self._first_allowed()) is None and self._reconsider():
            pass
        return found

    def _first_allowed(self) -> T | None:
        for queue in self._queues.values():
            while queue:
                if not self._has_room(queue[0]):
                    queue.popleft()
                elif self._rules.why_not_in_domain(host := self._host_of(queue[0])):
                    break
                elif self._rules.why_not_on_node(host):
                    self._refused.append((queue, queue.popleft()))
                else:
                    return queue[0]
        return None

    def _reconsider(self) -> bool:
        """As more of the same pods are placed, only a spread can relent on a node."""
        if (minimums := self._present_minimums()) == self._minimums:
            return False
        for queue, item in self._refused:
            queue.append(item)
        self._refused, self._minimums = [], minimums
        return True

    def _present_minimums(self) -> list[int]:
        return [rule.minimum() for rule in self._rules.by_node if isinstance(rule, Spread)]

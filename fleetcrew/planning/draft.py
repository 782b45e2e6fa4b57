"""A plan in the making. Every change leaves it valid, once what is pencilled in is confirmed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fleetcrew.planning.problem import Component, Problem
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import room
from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.node_table import Flags, Vector
from fleetcrew.scheduling.search import HostSearch

# Changes that touch rules between pods are checked by placing those pods again, one step each.
# A count of steps, and not a time, bounds that, so that plans repeat.
_REPLAY_STEPS = 1_000_000


@dataclass(eq=False)
class Bin:
    index: int
    """Of its candidate if it is new, else of its node."""
    is_new: bool
    load: Vector
    pods: Counter[EquivalenceClass] = field(default_factory=Counter)


_Order = list[tuple[EquivalenceClass, Bin]]


class Draft:
    """It writes to the ledgers of the problem's rules, so only one draft is worked on at a time."""

    def __init__(self, problem: Problem, viable: Mapping[EquivalenceClass, Flags]) -> None:
        self.problem, self.viable = problem, viable
        self.existing: dict[int, Bin] = {}
        self.new: list[Bin] = []
        self.left = Counter({pods: problem.scheduler.left[pods] for pods in problem.classes})
        self._headroom = {pool: dict(left) for pool, left in problem.headroom.items()}
        self._limited = {
            pool: (
                np.array([c.limited_by == pool for c in problem.candidates], dtype=bool),
                {n: np.array([c.capacity.get(n, 0) for c in problem.candidates]) for n in limits},
            )
            for pool, limits in problem.headroom.items()
        }
        self._orders = defaultdict[Component, _Order](list)
        """For each, an order in which each of its pods passes its rules."""
        self._stand_ins: dict[Bin, Bin | None] = {}
        """Each with the node that has replaced it."""
        self._steps_left = _REPLAY_STEPS
        for component in set(problem.component.values()):
            component.restore()

    def on_node(self, index: int) -> Bin:
        if index not in self.existing:
            self.existing[index] = Bin(index, False, self._nothing())
        return self.existing[index]

    def blank(self, candidate: int) -> Bin:
        """A new node, which is bought when it gets its first pod."""
        return Bin(candidate, True, self._nothing())

    def host_of(self, bin_: Bin) -> Host:
        if bin_.is_new:
            return Host(self.problem.candidates[bin_.index], bin_)
        return Host(self.problem.scheduler.nodes[bin_.index])

    def allows(self, pods: EquivalenceClass, bin_: Bin) -> bool:
        return not pods.rules.why_not(self.host_of(bin_))

    def copies_that_fit(self, pods: EquivalenceClass, bin_: Bin) -> int:
        """As the bin is, and rules between pods aside."""
        problem, table = self.problem, self.problem.scheduler.table
        admitted = self.viable[pods] if bin_.is_new else table.admitting(pods)
        if not admitted[bin_.index] or self.has_port_conflict(pods, bin_):
            return 0
        free = (problem.room if bin_.is_new else table.room)[bin_.index] - bin_.load
        amounts = zip(free.tolist(), problem.need[pods].tolist(), strict=True)
        copies = min(left // amount for left, amount in amounts if amount)
        return int(min(copies, 1) if pods.ports else copies)

    def search_todays_nodes(self, pods: EquivalenceClass) -> HostSearch[int]:
        return HostSearch(
            pods.rules,
            self.problem.scheduler.table.with_room(pods),
            lambda index: self.host_of(self.on_node(index)),
            lambda index: self.copies_that_fit(pods, self.on_node(index)),
        )

    def has_port_conflict(self, pods: EquivalenceClass, bin_: Bin) -> bool:
        if not pods.ports:
            return False
        planned = [port for other in bin_.pods for port in other.ports]
        is_taken = not bin_.is_new and room.host_ports(pods, self.host_of(bin_).node)
        return bool(is_taken) or room.have_conflict(pods.ports, planned)

    def within_limits(self, replacing: Bin | None = None) -> Flags:
        """The candidates of which one more node, perhaps in place of another, may be bought."""
        allowed = np.ones(len(self.problem.candidates), dtype=bool)
        old = self.problem.candidates[replacing.index] if replacing else None
        for pool, (is_of_pool, capacities) in self._limited.items():
            for name, left in self._headroom[pool].items():
                freed = old.capacity.get(name, 0) if old and old.limited_by == pool else 0
                allowed &= ~is_of_pool | (capacities[name] <= left + freed)
        return allowed

    def alternatives(self, bin_: Bin, also: EquivalenceClass | None = None) -> Flags:
        """The candidates that a new node could be, rules between pods aside."""
        load = bin_.load if also is None else bin_.load + self.problem.need[also]
        allowed = self.problem.holding(load) & self.within_limits(bin_)
        for pods in filter(None, (*bin_.pods, also)):
            allowed &= self.viable[pods]
        return allowed

    def one_per_signature(self, allowed: Flags) -> Iterator[int]:
        """The cheapest of each, cheapest first."""
        indexes = np.flatnonzero(allowed)
        _, firsts = np.unique(self.problem.signature[indexes], return_index=True)
        yield from indexes[np.sort(firsts)].tolist()

    def add(self, pods: EquivalenceClass, bin_: Bin, count: int = 1) -> None:
        """The caller has checked that it may. Pods with rules come one at a time."""
        self._shift(pods, bin_, count)
        self.left[pods] -= count
        if pods.is_ruled:
            pods.rules.add(self.host_of(bin_))
            self._orders[self.problem.component[pods]].append((pods, bin_))

    def pencil_in(self, pods: EquivalenceClass, stand_in: Bin) -> None:
        """Count one pod for the rules as if it had that blank node, which is never bought."""
        self.left[pods] -= 1
        pods.rules.add(self.host_of(stand_in))
        self._orders[self.problem.component[pods]].append((pods, stand_in))
        self._stand_ins[stand_in] = None

    def replace(self, pods: EquivalenceClass, stand_ins: Sequence[Bin], bin_: Bin) -> None:
        self._shift(pods, bin_, len(stand_ins))
        self._stand_ins.update(dict.fromkeys(stand_ins, bin_))

    def confirm(self) -> None:
        """Keep the pods that were pencilled in if they have a node, and it passes their rules."""
        if not self._stand_ins:
            return
        for component, order in self._orders.items():
            real = [(pods, self._stand_ins.get(bin_, bin_)) for pods, bin_ in order]
            self.left.update(pods for pods, bin_ in real if bin_ is None)
            self._orders[component] = [(pods, bin_) for pods, bin_ in real if bin_]
        self._stand_ins.clear()
        while self.drop_what_fails():
            pass

    def change(self, bin_: Bin, candidate: int, adding: EquivalenceClass | None = None) -> bool:
        """Make a new node another of its `alternatives`, if the rules between pods still hold."""
        before, signature = bin_.index, self.problem.signature
        moved = bin_.pods if signature[before] != signature[candidate] else ()
        orders = {each: self._orders[each] for each in self._components_of(moved)}
        joins = adding is not None and self.problem.component.get(adding) in orders
        if adding and joins:
            component = self.problem.component[adding]
            orders[component] = [*orders[component], (adding, bin_)]
        self._become(bin_, candidate)
        if adding and not joins and not self.allows(adding, bin_):
            self._become(bin_, before)
            return False
        if not self._adopt(orders, undo=lambda: self._become(bin_, before)):
            return False
        if adding and joins:
            self._shift(adding, bin_, 1)
            self.left[adding] -= 1
        elif adding:
            self.add(adding, bin_)
        return True

    def move(self, pods: EquivalenceClass, source: Bin, target: Bin) -> bool:
        """Move one pod to where it fits, if the rules between pods still hold."""
        if component := self.problem.component.get(pods):
            order = self._orders[component].copy()
            order.remove((pods, source))
            if not self._adopt({component: [*order, (pods, target)]}):
                return False
        self._shift(pods, source, -1)
        self._shift(pods, target, 1)
        return True

    def drop_what_fails(self) -> bool:
        """Place every pod again, and leave out those that the rules now refuse. True if any is."""
        self._steps_left, has_dropped = _REPLAY_STEPS, False
        for component, order in self._orders.items():
            self._orders[component], refused = self._replay(component, order)
            for pods, bin_ in refused:
                self._shift(pods, bin_, -1)
                self.left[pods] += 1
                has_dropped = True
        return has_dropped

    def drop(self, pods: EquivalenceClass) -> None:
        """Leave all of a class out. `drop_what_fails` must follow."""
        for bin_ in [each for each in (*self.existing.values(), *self.new) if pods in each.pods]:
            self.left[pods] += bin_.pods[pods]
            self._shift(pods, bin_, -bin_.pods[pods])
        if component := self.problem.component.get(pods):
            self._orders[component] = [
                each for each in self._orders[component] if each[0] is not pods
            ]

    def _nothing(self) -> Vector:
        return np.zeros(len(self.problem.resources), dtype=np.int64)

    def _components_of(self, classes: Iterable[EquivalenceClass]) -> Iterable[Component]:
        return dict.fromkeys(filter(None, map(self.problem.component.get, classes)))

    def _shift(self, pods: EquivalenceClass, bin_: Bin, count: int) -> None:
        if bin_.is_new and not bin_.pods:
            self.new.append(bin_)
            self._charge(bin_, 1)
        bin_.load = bin_.load + count * self.problem.need[pods]
        bin_.pods[pods] += count
        if not bin_.pods[pods]:
            del bin_.pods[pods]
        if bin_.is_new and not bin_.pods:
            self.new.remove(bin_)
            self._charge(bin_, -1)

    def _charge(self, bin_: Bin, nodes: int) -> None:
        candidate = self.problem.candidates[bin_.index]
        for name in (left := self._headroom.get(candidate.limited_by, {})):
            left[name] -= nodes * candidate.capacity.get(name, 0)

    def _become(self, bin_: Bin, candidate: int) -> None:
        self._charge(bin_, -1)
        bin_.index = candidate
        self._charge(bin_, 1)

    def _adopt(
        self, proposed: Mapping[Component, _Order], undo: Callable[[], None] = lambda: None
    ) -> bool:
        """Take over all of these placements, or call `undo` and count the old ones again."""
        found: dict[Component, _Order] = {}
        for component, placements in proposed.items():
            refused = placements
            if self._steps_left > 0:
                found[component], refused = self._replay(component, placements)
            if refused:
                undo()
                for touched in found:
                    self._recount(touched)
                return False
        self._orders.update(found)
        return True

    def _recount(self, component: Component) -> None:
        component.restore()
        for pods, bin_ in self._orders[component]:
            pods.rules.add(self.host_of(bin_))

    def _replay(self, component: Component, placements: _Order) -> tuple[_Order, _Order]:
        """An order in which as many as possible pass their rules, and those that never do."""
        component.restore()
        order: _Order = []
        while placements:
            self._steps_left -= len(placements)
            waiting = []
            for pods, bin_ in placements:
                if pods.rules.why_not(host := self.host_of(bin_)):
                    waiting.append((pods, bin_))
                else:
                    pods.rules.add(host)
                    order.append((pods, bin_))
            if len(waiting) == len(placements) or self._steps_left <= 0:
                return order, waiting
            placements = waiting
        return order, []

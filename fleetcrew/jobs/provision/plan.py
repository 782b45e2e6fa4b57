"""A plan in the making. Every change that it accepts leaves it valid."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from fleetcrew.jobs.provision import sites
from fleetcrew.jobs.provision.neighbours import Place
from fleetcrew.jobs.provision.problem import Flags, Problem, Vector
from fleetcrew.jobs.provision.shapes import Shape

# Changes that touch rules between pods are checked by placing those pods again, one step each.
# A count of steps, and not a time, bounds that, so that plans repeat.
_REPLAY_STEPS = 1_000_000


@dataclass(eq=False)
class Bin:
    index: int
    """Of its candidate if it is new, else of its node."""
    is_new: bool
    load: Vector
    pods: Counter[Shape] = field(default_factory=Counter)


class Plan:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.rules = problem.neighbours.rules
        self.existing = [
            Bin(n, False, np.zeros_like(room)) for n, room in enumerate(problem.node_room)
        ]
        self.new: list[Bin] = []
        self.left = Counter({shape: len(shape.names) for shape in problem.shapes})
        self._headroom = {pool: dict(left) for pool, left in problem.headroom.items()}
        self._limited = {
            pool: (
                np.array([c.pool == pool for c in problem.candidates], dtype=bool),
                {
                    name: np.array([c.capacity.get(name, 0) for c in problem.candidates])
                    for name in limits
                },
            )
            for pool, limits in problem.headroom.items()
        }
        self._ruled: list[tuple[Shape, Bin]] = []  # in an order in which each passes its rules
        self._steps_left = _REPLAY_STEPS
        numbers: dict[Hashable, int] = {}
        signatures = map(problem.neighbours.signature, problem.candidates)
        self.signature = np.array(
            [numbers.setdefault(s, len(numbers)) for s in signatures], dtype=int
        )
        problem.neighbours.recount()

    def place_of(self, bin_: Bin) -> Place:
        if bin_.is_new:
            return Place(self.problem.candidates[bin_.index], bin_)
        return Place(self.problem.nodes[bin_.index])

    def is_ruled(self, bin_: Bin) -> bool:
        return not self.rules.keys().isdisjoint(bin_.pods)

    def allows(self, shape: Shape, bin_: Bin) -> bool:
        return shape not in self.rules or self.rules[shape].allow(self.place_of(bin_))

    def is_repelled(self, shape: Shape, bin_: Bin) -> bool:
        """Unlike the other rules, anti-affinity never relents as more pods are placed."""
        return shape in self.rules and self.rules[shape].repel(self.place_of(bin_))

    def copies_that_fit(self, shape: Shape, bin_: Bin) -> int:
        """As the bin is, and rules between pods aside."""
        problem, need = self.problem, self.problem.need[shape]
        admitted = problem.viable[shape] if bin_.is_new else problem.admitted[shape].passed
        if not admitted[bin_.index] or self.has_port_conflict(shape, bin_):
            return 0
        free = (problem.room if bin_.is_new else problem.node_room)[bin_.index] - bin_.load
        copies = min(
            room // amount
            for room, amount in zip(free.tolist(), need.tolist(), strict=True)
            if amount
        )
        return int(min(copies, 1) if shape.ports else copies)

    @staticmethod
    def has_port_conflict(shape: Shape, bin_: Bin) -> bool:
        return bool(shape.ports) and sites.have_conflict(
            shape.ports, [p for s in bin_.pods for p in s.ports]
        )

    def within_limits(self, replacing: Bin | None = None) -> Flags:
        """The candidates of which one more node, perhaps in place of another, may be bought."""
        allowed = np.ones(len(self.problem.candidates), dtype=bool)
        old = self.problem.candidates[replacing.index] if replacing else None
        for pool, (is_of_pool, capacities) in self._limited.items():
            for name, left in self._headroom[pool].items():
                freed = old.capacity.get(name, 0) if old and old.pool == pool else 0
                allowed &= ~is_of_pool | (capacities[name] <= left + freed)
        return allowed

    def alternatives(self, bin_: Bin, also: Shape | None = None) -> Flags:
        """The candidates that a new node could be, rules between pods aside."""
        load = bin_.load if also is None else bin_.load + self.problem.need[also]
        allowed = self.problem.holding(load) & self.within_limits(bin_)
        for shape in filter(None, (*bin_.pods, also)):
            allowed &= self.problem.viable[shape]
        return allowed

    def one_per_signature(self, allowed: Flags) -> Iterator[int]:
        """The cheapest of each, cheapest first."""
        indexes = np.flatnonzero(allowed)
        _, firsts = np.unique(self.signature[indexes], return_index=True)
        yield from indexes[np.sort(firsts)].tolist()

    def blank(self, candidate: int) -> Bin:
        """A new node, which is bought when it gets its first pod."""
        return Bin(candidate, True, np.zeros(len(self.problem.resources), dtype=np.int64))

    def add(self, shape: Shape, bin_: Bin, count: int = 1) -> None:
        """The caller has checked that it may. A ruled shape comes one pod at a time."""
        self._shift(shape, bin_, count)
        self.left[shape] -= count
        if shape in self.rules:
            self.rules[shape].add(self.place_of(bin_))
            self._ruled.append((shape, bin_))

    def change(self, bin_: Bin, candidate: int, adding: Shape | None = None) -> bool:
        """Make a new node another of its `alternatives`, if the rules between pods still hold."""
        before = bin_.index
        moves_domain = self.is_ruled(bin_) and self.signature[before] != self.signature[candidate]
        if moves_domain and not self.can_replay:
            return False
        self._become(bin_, candidate)
        if not moves_domain:
            if adding and not self.allows(adding, bin_):
                self._become(bin_, before)
                return False
            if adding:
                self.add(adding, bin_)
            return True
        joining = [(adding, bin_)] if adding and adding in self.rules else []
        if not self._adopt(self._ruled + joining):
            self._become(bin_, before)
            self._recount()
            return False
        if adding:
            self._shift(adding, bin_, 1)
            self.left[adding] -= 1
        return True

    def move(self, shape: Shape, source: Bin, target: Bin) -> bool:
        """Move one pod to where it fits, if the rules between pods still hold."""
        if shape in self.rules:
            if not self.can_replay:
                return False
            order = self._ruled.copy()
            order[order.index((shape, source))] = shape, target
            if not self._adopt(order):
                self._recount()
                return False
        self._shift(shape, source, -1)
        self._shift(shape, target, 1)
        return True

    @property
    def can_replay(self) -> bool:
        return self._steps_left > 0

    def _shift(self, shape: Shape, bin_: Bin, count: int) -> None:
        if bin_.is_new and not bin_.pods:
            self.new.append(bin_)
            self._charge(bin_, 1)
        bin_.load = bin_.load + count * self.problem.need[shape]
        bin_.pods[shape] += count
        if not bin_.pods[shape]:
            del bin_.pods[shape]
        if bin_.is_new and not bin_.pods:
            self.new.remove(bin_)
            self._charge(bin_, -1)

    def _charge(self, bin_: Bin, nodes: int) -> None:
        candidate = self.problem.candidates[bin_.index]
        for name in (left := self._headroom.get(candidate.pool, {})):
            left[name] -= nodes * candidate.capacity.get(name, 0)

    def _become(self, bin_: Bin, candidate: int) -> None:
        self._charge(bin_, -1)
        bin_.index = candidate
        self._charge(bin_, 1)

    def _recount(self) -> None:
        self.problem.neighbours.recount((shape, self.place_of(bin_)) for shape, bin_ in self._ruled)

    def _adopt(self, placements: list[tuple[Shape, Bin]]) -> bool:
        """Look for an order in which each passes its rules. After a failure the counts are off."""
        self.problem.neighbours.recount()
        order = []
        while placements:
            self._steps_left -= len(placements)
            waiting = []
            for shape, bin_ in placements:
                if self.rules[shape].allow(place := self.place_of(bin_)):
                    self.rules[shape].add(place)
                    order.append((shape, bin_))
                else:
                    waiting.append((shape, bin_))
            if len(waiting) == len(placements) or (waiting and not self.can_replay):
                return False
            placements = waiting
        self._ruled = order
        return True

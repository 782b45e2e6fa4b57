"""One step at a time: add nodes, move every pod off some others, and remove those."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetcrew.kube import resources, taints
from fleetcrew.kube.labels import POOL
from fleetcrew.model import node_origin
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.market import Market, Packer
from fleetcrew.planning.offers import Offers
from fleetcrew.scheduling.layout import Layout
from fleetcrew.scheduling.node_table import Flags

_SMALLEST_SAVING = 1e-6
# Of each domain, for each pod. If rules refuse all of these, every node is tried.
_TARGETS_TRIED = 8


@dataclass(eq=False)
class Purchase:
    candidate: Candidate


Target = int | Purchase
"""One of today's nodes by its index, or one that a step adds."""


@dataclass(frozen=True, eq=False)
class Step:
    remove: Sequence[int]
    add: Sequence[Purchase]
    moves: Mapping[Pod, Target]
    saving: float

    @property
    def saving_per_eviction(self) -> float:
        return self.saving / len(self.moves) if self.moves else math.inf


class Homeless(NamedTuple):
    pods: Sequence[Pod]


@dataclass(frozen=True, kw_only=True)
class Terms:
    prices: Mapping[int, float]
    """Of the nodes that may be removed."""
    least_saving_share: float
    headroom_share: float
    may_use_spot: bool


class Board:
    def __init__(self, layout: Layout, view: ClusterView, offers: Offers, terms: Terms) -> None:
        self.layout, self.terms, self._nodes = layout, terms, view.nodes
        self.market = Market(layout, view, offers)
        self.taken: list[Step] = []
        self.pinned: set[int] = set()
        """They have taken pods, or have gone. No pod moves twice."""
        self._purchases: dict[int, Purchase] = {}
        self._indexes: dict[Purchase, int] = {}
        self._is_spot = np.array([node_origin.capacity_type(n) == "spot" for n in view.nodes], bool)
        self._keep_headroom(terms.headroom_share)

    def propose(
        self, sources: Sequence[int], ranks: np.ndarray, packer: Packer | None
    ) -> Step | Homeless | None:
        """None if it saves too little. Nothing is changed.

        Pods go to today's nodes with the lowest rank, but to none with an infinite one.
        """
        layout, market = self.layout, self.market
        with layout.trial():
            known = len(layout.nodes)
            pods = self._empty(sources)
            left = [p for _, alike in layout.in_turn(pods) for p in self._fill(alike, ranks)]
            if left and packer:
                left = market.buy(left, packer)
            if left:
                return Homeless(left)
            added = {i: Purchase(market.bought[i]) for i in range(known, len(layout.nodes))}
            targets = {pod: layout.place_of[pod] for pod in pods}
            moves = {p: added.get(i) or self._purchases.get(i, i) for p, i in targets.items()}
        price = math.fsum(self.terms.prices[index] for index in sources)
        saving = price - math.fsum(each.candidate.price for each in added.values())
        if saving < max(price * self.terms.least_saving_share - 1e-9, _SMALLEST_SAVING):
            return None
        return Step(sources, list(added.values()), moves, saving)

    def take(self, step: Step) -> bool:
        """False if a rule or a limit refuses it. Nothing is changed then."""
        mark = self.layout.mark()
        if not (is_taken := self._carry_out(step)):
            self.layout.roll_back(mark)
        return is_taken

    def _carry_out(self, step: Step) -> bool:
        """Its nodes come first, and those that it drains count as domains until the end."""
        layout = self.layout
        for purchase in step.add:
            if not self.market.has_room_for(purchase.candidate):
                return False
            self._name(purchase, self.market.add(purchase.candidate))
        targets = {pod: self._index_of(target) for pod, target in step.moves.items()}
        for index in step.remove:
            layout.close(index, [taints.CORDON])
        in_turn = self._one_by_one(targets)
        for pod in targets:
            layout.lift(pod)
        order = layout.put_all({pod: targets[pod] for pod in in_turn})
        if len(order) < len(targets):
            return False
        for index in step.remove:
            layout.remove(index)
            node = self._nodes[index]
            capacity = resources.amounts(node.capacity()) | {"nodes": 1}
            self.market.charge(node.labels.get(POOL, ""), capacity, -1)
        moves = {pod: step.moves[pod] for pod in order}
        self._note(Step(step.remove, step.add, moves, step.saving), targets)
        return True

    def _index_of(self, target: Target) -> int:
        return self._indexes[target] if isinstance(target, Purchase) else target

    def _one_by_one(self, targets: Mapping[Pod, int]) -> list[Pod]:
        """An order in which each can move while the later ones are still where they were.

        A drain evicts some pods at once and others in turn, so both ways must pass the rules.
        """
        layout = self.layout
        order = [pod for pod in targets if not layout.class_of[pod].is_ruled]
        waiting = [pod for pod in targets if layout.class_of[pod].is_ruled]
        with layout.trial():
            while moved := [pod for pod in waiting if self._moves(pod, targets[pod])]:
                order += moved
                waiting = [pod for pod in waiting if layout.place_of[pod] != targets[pod]]
        return order

    def _moves(self, pod: Pod, index: int) -> bool:
        mark = self.layout.mark()
        self.layout.lift(pod)
        if is_taken := self.layout.takes(pod, index):
            self.layout.put(pod, index)
        else:
            self.layout.roll_back(mark)
        return is_taken

    def _name(self, purchase: Purchase, index: int) -> None:
        self._purchases[index], self._indexes[purchase] = purchase, index
        self.layout.on_roll_back(lambda: self._purchases.__delitem__(self._indexes.pop(purchase)))

    def _note(self, step: Step, targets: Mapping[Pod, int]) -> None:
        fresh = {*step.remove, *targets.values()} - self.pinned
        self.pinned |= fresh
        self.taken.append(step)

        def undo() -> None:
            self.pinned -= fresh
            self.taken.pop()

        self.layout.on_roll_back(undo)

    def _empty(self, sources: Collection[int]) -> list[Pod]:
        layout = self.layout
        pods = [pod for index in sources for pod in layout.tenants(index)]
        for pod in pods:
            layout.lift(pod)
        for index in sources:
            layout.close(index, [taints.CORDON])
        return pods

    def _fill(self, alike: list[Pod], ranks: np.ndarray) -> list[Pod]:
        """Nodes that earlier steps have added come before all others."""
        layout, pods = self.layout, self.layout.class_of[alike[0]]
        indexes = layout.table.holding(pods)
        todays, added = np.split(indexes, [indexes.searchsorted(len(ranks))])
        todays = todays[np.isfinite(ranks[todays]) & self._suits(alike, todays)]
        indexes = np.concatenate([added, todays[np.argsort(ranks[todays])]])
        queues, most = layout.table.by_domain(pods, indexes), _TARGETS_TRIED * len(alike)
        left = layout.place(alike, (queue[:most] for queue in queues))
        return layout.place(left, queues) if left and len(indexes) > most else left

    def _suits(self, alike: Sequence[Pod], todays: np.ndarray) -> Flags:
        is_at_home = all(self._is_spot[self.layout.index_of[pod.node]] for pod in alike)
        return np.asarray(~self._is_spot[todays] | (self.terms.may_use_spot or is_at_home))

    def _keep_headroom(self, share: float) -> None:
        layout, problem = self.layout, self.market.problem
        sized = zip(
            layout.nodes, (resources.amounts(n.allocatable()) for n in self._nodes), strict=True
        )
        for node, size in (*sized, *((each, each.allocatable) for each in problem.candidates)):
            node.take(
                {name: math.ceil(size.get(name, 0) * share) for name in ("cpu", "memory")}, ()
            )
        for index in range(len(layout.nodes)):
            layout.table.refresh(index)
        problem.room = layout.table.rooms_of(problem.candidates)
        for pods, viable in problem.viable.items():
            viable &= problem.holding(problem.need[pods])

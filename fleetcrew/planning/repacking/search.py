"""Which nodes to remove. Several strategies are played, and the cheapest outcome wins.

Simple moves take one node at a time, and save the most per eviction. Repacking empties all
wasteful nodes, a window at a time, which moves more pods and comes closer to the lowest price.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetcrew.model.pod import Pod
from fleetcrew.planning import packing
from fleetcrew.planning.market import Packer
from fleetcrew.planning.repacking.board import Board, Homeless, Step

# Larger windows pack a little better, and make larger steps.
_WINDOW_PODS = 100
# A plan that moves every pod must be this much cheaper than one that moves none.
_PRICE_OF_CHURN = 0.005
# Nodes that look full can still gain, where one is short of CPU and another of memory.
_GAIN_BY_MIXING = 0.05
# Windows come in the order of their waste, so after so many in vain the rest would be too.
_FUTILE_WINDOWS = 6
# Effort is counted in pods, and not in time, so that plans repeat.
_PODS_TRIED = 400_000
_PACKERS: dict[int, Packer] = {8000: packing.pack, 80_000: packing.hastily}
"""Each serves until so many pods have been packed. After that, first fit does."""
# Above this, only one strategy is played.
_LARGE_PODS = 20_000


class Limits(NamedTuple):
    evictions: float = math.inf
    nodes_a_step: float = math.inf
    pods_a_step: float = math.inf
    """Only a step of one node has more."""


class Search:
    def __init__(self, board: Board, limits: Limits, progress: Callable[[int], None]) -> None:
        self._board, self._layout, self._limits = board, board.layout, limits
        self._prices, self._progress = board.terms.prices, progress
        self._pods = {index: self._layout.tenants(index) for index in self._prices}
        self._worth = {index: self._worth_of(index) for index in self._prices}
        self._packed = self._tried = self._evictions = 0
        # The nodes that are least likely to go take pods first.
        self._ranks = np.full(len(self._layout.nodes), -1.0)
        self._ranks[self._by_gain(0)[::-1]] = np.arange(len(self._prices))
        self.homeless: dict[int, Pod] = {}
        """By node: a pod that found no place when that node was last tried alone."""

    @property
    def was_cut_short(self) -> bool:
        return not self._has_effort() or self._packed > max(_PACKERS)

    def best(self) -> list[Step]:
        """The board is left as it was."""
        total, pods = sum(self._prices.values()), sum(map(len, self._pods.values()))
        found = []
        for wasteful in self._strategies(pods):
            self.homeless, self._evictions = {}, 0
            with self._layout.trial():
                self._play(wasteful)
                churn = _PRICE_OF_CHURN * total * self._evictions / max(pods, 1)
                steps = list(self._board.taken)
                found.append((sum(step.saving for step in steps) - churn, steps, self.homeless))
        _, steps, self.homeless = max(found, key=lambda each: round(each[0], 9))
        return steps

    def _strategies(self, pods: int) -> Iterator[list[int]]:
        """Each is the nodes to repack first, which take no pods meanwhile."""
        is_limited = self._limits.evictions < pods
        if pods <= _LARGE_PODS or is_limited:
            yield []
        seen = [list[int]()]
        for weight in (1, 0.5, 0) if is_limited else (1,):
            if sorted(chosen := self._within_evictions(self._wasteful(weight))) not in seen:
                seen.append(sorted(chosen))
                yield chosen
        if len(seen) == 1 and pods > _LARGE_PODS:
            yield []

    def _play(self, wasteful: list[int]) -> None:
        for index in (each for each, pods in self._pods.items() if not pods):
            self._try([index], self._ranks, None)
        self._repack(wasteful)
        self._one_at_a_time()
        if not wasteful:
            self._repack(self._within_evictions(self._wasteful(1)))

    def _repack(self, sources: Sequence[int]) -> None:
        ranks = self._ranks.copy()
        ranks[list(sources)] = math.inf
        left = [index for index in sources if index not in self._board.pinned]
        futile = 0
        while left and futile < _FUTILE_WINDOWS and self._has_effort():
            window, steps = self._window(left), len(self._board.taken)
            left = left[len(window) :]
            if len(window) > 1:
                window = [i for i in window if not isinstance(self._try([i], ranks, None), Step)]
            is_too_dear = self._try_window(window, ranks)
            futile = 0 if len(self._board.taken) > steps else futile + is_too_dear

    def _window(self, sources: Sequence[int]) -> list[int]:
        """Of even size, since a small last one would pack badly."""
        counts = np.cumsum([len(self._pods[index]) for index in sources])
        even = int(counts.searchsorted(counts[-1] / math.ceil(counts[-1] / _WINDOW_PODS))) + 1
        most = max(int(counts.searchsorted(self._limits.pods_a_step, side="right")), 1)
        count = min(even, most, self._limits.nodes_a_step)
        return list(sources[: int(count)])

    def _try_window(self, window: list[int], ranks: np.ndarray) -> bool:
        """Again without the nodes whose pods find no place, or with its more wasteful half.

        True if some try has saved too little.
        """
        is_too_dear = False
        while window and self._has_effort():
            self._packed += sum(len(self._pods[index]) for index in window)
            packers = (packer for most, packer in _PACKERS.items() if self._packed <= most)
            outcome = self._try(window, ranks, next(packers, packing.first_fit))
            if isinstance(outcome, Step):
                break
            if isinstance(outcome, Homeless):
                stuck = {self._layout.index_of[pod.node] for pod in outcome.pods}
                window = [index for index in window if index not in stuck]
            else:
                window, is_too_dear = window[: len(window) // 2], True
        return is_too_dear

    def _one_at_a_time(self) -> None:
        """The most saving per eviction first. A node is looked at again before it is taken."""
        board, ranks = self._board, self._ranks.copy()
        ranks[[index for index in board.pinned if index < len(ranks)]] = -2
        queue = [(-self._prices[i] / len(pods), i) for i, pods in self._pods.items() if pods]
        heapq.heapify(queue)
        while queue and self._has_effort():
            _, index = heapq.heappop(queue)
            if index in board.pinned or not self._affords([index]):
                continue
            if not isinstance(step := self._propose([index], ranks, packing.first_fit), Step):
                continue
            if queue and step.saving_per_eviction < -queue[0][0]:
                heapq.heappush(queue, (-step.saving_per_eviction, index))
            elif self._take(step):
                ranks[[each for each in step.moves.values() if isinstance(each, int)]] = -2

    def _try(
        self, sources: list[int], ranks: np.ndarray, packer: Packer | None
    ) -> Step | Homeless | None:
        if not self._affords(sources):
            return None
        outcome = self._propose(sources, ranks, packer)
        return None if isinstance(outcome, Step) and not self._take(outcome) else outcome

    def _propose(
        self, sources: list[int], ranks: np.ndarray, packer: Packer | None
    ) -> Step | Homeless | None:
        self._tried += sum(len(self._pods[index]) for index in sources)
        outcome = self._board.propose(sources, ranks, packer)
        if packer and len(sources) == 1:
            self.homeless.pop(sources[0], None)
            if isinstance(outcome, Homeless):
                self.homeless[sources[0]] = outcome.pods[0]
        return outcome

    def _take(self, step: Step) -> bool:
        if is_taken := self._board.take(step):
            self._evictions += len(step.moves)
            self._progress(len(self._board.taken))
        return is_taken

    def _has_effort(self) -> bool:
        return self._tried < _PODS_TRIED

    def _affords(self, sources: Sequence[int]) -> bool:
        pods = sum(len(self._pods[index]) for index in sources)
        return self._evictions + pods <= self._limits.evictions

    def _within_evictions(self, sources: Sequence[int]) -> list[int]:
        chosen, left = [], self._limits.evictions - self._evictions
        for index in sources:
            if len(self._pods[index]) <= left:
                chosen.append(index)
                left -= len(self._pods[index])
        return chosen

    def _wasteful(self, weight: float) -> list[int]:
        least = self._board.terms.least_saving_share - _GAIN_BY_MIXING
        return [
            index
            for index in self._by_gain(weight)
            if self._pods[index]
            and index not in self._board.pinned
            and 1 - weight * self._worth[index] / self._prices[index] > least
        ]

    def _by_gain(self, weight: float) -> list[int]:
        """Per eviction. The weight is 0 if the pods find free room, and 1 if all is bought."""

        def gain(index: int) -> float:
            return (self._prices[index] - weight * self._worth[index]) / (
                len(self._pods[index]) or 0.1
            )

        return sorted(self._prices, key=gain, reverse=True)

    def _worth_of(self, index: int) -> float:
        """What a node's load would cost on a share of the best new node."""
        problem = self._board.market.problem
        classes = [self._layout.class_of[pod] for pod in self._pods[index]]
        if not classes:
            return 0
        viable = np.all([problem.viable[pods] for pods in set(classes)], axis=0)
        load = np.sum([problem.need[pods] for pods in classes], axis=0)
        shares = (load / np.maximum(problem.room[viable], 1)).max(axis=1)
        return (
            float((shares * problem.price[viable]).min()) if viable.any() else self._prices[index]
        )

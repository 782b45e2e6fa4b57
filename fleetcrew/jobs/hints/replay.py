"""Finds what a NodeResourceTopology hides, by admitting the node's pods again on an empty machine.

It hides memory groups, and the CPUs and devices that finished init containers still hold. Pods that
have ended pushed the others aside, so the search looks for the history that reproduces the
published amounts and strays least from what the kubelet would choose without those pods.
"""

import contextlib
import copy
import functools
import heapq
import itertools
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from msgspec.structs import replace

from fleetcrew.jobs.hints import search
from fleetcrew.jobs.hints.admission import Step
from fleetcrew.jobs.hints.kubelet import Kubelet, is_memory
from fleetcrew.jobs.hints.machine import Holding, Machine, Mask, Room
from fleetcrew.jobs.hints.merge import NO_ROOM, Affinity, RefusedError
from fleetcrew.jobs.hints.pod import Need

# A history that takes more tries is seldom the true one.
_MAX_TRIES = 300
# What each assumption about ended pods costs, set by comparing with a real kubelet.
_OTHER_AFFINITY = _OTHER_SHARES = _OTHER_SIZE = 2
_OVERFULL = 6
# Each container placed earns this back, so that the search seldom returns to the first ones.
_PROGRESS = 2


class Resident(NamedTuple):
    """A pod that the node has admitted."""

    needs: Sequence[Need]
    is_guaranteed: bool


class _Turn(NamedTuple):
    """One container of a resident."""

    pod: Resident
    need: Need


_Choice = tuple[int, Affinity | None]
"""An affinity, after the cost of assuming it."""


def hidden(machine: Machine, residents: Sequence[Resident]) -> tuple[Holding, ...]:
    """Empty unless a history of these pods, in this order, gives the machine's amounts."""
    if len(machine.numa_nodes) > search.SMALL_MACHINE:
        return ()
    start = _History(machine)
    turns = [_Turn(pod, need) for pod in start.counted(residents) for need in pod.needs]
    if not start.may_hide(turns):
        return ()
    queue: list[tuple[int, int, _History, _Choice, Iterator[_Choice]]] = []
    order, seen = itertools.count(0, -1), set()

    def offer(history: _History, choices: Iterator[_Choice]) -> None:
        if choice := next(choices, None):
            rank = history.cost + choice[0] - _PROGRESS * history.length
            heapq.heappush(queue, (rank, next(order), history, choice, choices))

    offer(start, start.choices(turns[0]))
    for _ in range(_MAX_TRIES):
        if not queue:
            break
        *_, history, choice, others = heapq.heappop(queue)
        if history.length == len(turns):
            return history.hidden()
        offer(history, others)
        with contextlib.suppress(RefusedError):
            longer = history.then(turns[history.length], choice)
            if (state := longer.state()) not in seen:
                seen.add(state)
                rest = turns[longer.length :]
                offer(longer, longer.choices(rest[0]) if rest else iter([(0, None)]))
    return ()


class _History(Kubelet):
    """A kubelet that has admitted some of the containers, within the published amounts."""

    def __init__(self, machine: Machine) -> None:
        emptied = tuple(
            numa._replace(
                supplies=tuple(s._replace(available=s.allocatable) for s in numa.supplies)
            )
            for numa in machine.numa_nodes
        )
        super().__init__(replace(machine, numa_nodes=emptied), is_guaranteed=True)
        self.cost = self.length = 0
        self._published = Room(machine).available
        self._unexplained = {
            name: {numa: amount - self._published[name][numa] for numa, amount in amounts.items()}
            for name, amounts in self._room.allocatable.items()
        }
        self._is_strict = machine.policy in ("restricted", "single-numa-node")
        self._affinity: Affinity | None = None
        self._lasting: frozenset[int] = frozenset()

    def counted(self, residents: Sequence[Resident]) -> list[Resident]:
        """The pods whose requests add up to what is in use. The newest may not be published yet."""
        left = Counter({name: sum(each.values()) for name, each in self._unexplained.items()})
        counted = []
        for pod in residents:
            self._is_guaranteed = pod.is_guaranteed
            shown = [self._pinned(need) for need in pod.needs if not need.is_transient]
            if any(any(pinned.values()) for pinned in shown) and not any(left.values()):
                break
            for pinned in shown:
                left.subtract(pinned)
            if any(map(self._pinned, pod.needs)):
                counted.append(pod)
        return [] if any(left.values()) else counted

    def may_hide(self, turns: Sequence[_Turn]) -> bool:
        if self._machine.policy == "single-numa-node":
            return any(turn.need.is_transient for turn in turns)
        return bool(turns)

    def choices(self, turn: _Turn) -> Iterator[_Choice]:
        """The cheapest first."""
        self._is_guaranteed = turn.pod.is_guaranteed
        is_per_pod = self._machine.scope == "pod" and self._machine.policy != "none"
        if is_per_pod and turn.need is not turn.pod.needs[0]:
            yield 0, self._affinity
            return
        step = Step("")
        try:
            self._align(step, self._hinted(list(turn.pod.needs) if is_per_pod else [turn.need]))
        except RefusedError:
            return
        yield 0, step.affinity
        if step.hints:
            yield from self._other_choices(step)

    def _other_choices(self, step: Step) -> Iterator[_Choice]:
        in_all = functools.reduce(operator.and_, step.hints.values())
        usual = len(step.affinity.mask) if step.affinity else 1
        # Without an affinity, only memory is placed by hints.
        ruling = in_all if step.affinity else step.hints.get("memory", in_all)
        alike = sorted(search.masks(ruling, [usual]), key=search.width)
        for mask in alike:
            yield _OTHER_AFFINITY, Affinity(mask, self._is_strict)
        reused = in_all.required if step.affinity else frozenset()
        if not self._is_strict and "memory" in step.hints:
            for mask in search.masks(step.hints["memory"], narrowest_first=True):
                if mask not in alike and (not reused or reused.intersection(mask)):
                    yield _OTHER_AFFINITY + _OTHER_SIZE + len(mask) - 1, Affinity(mask, False)

    def then(self, turn: _Turn, choice: _Choice) -> Self:
        longer = self._fork()
        longer._is_guaranteed, longer._affinity = turn.pod.is_guaranteed, choice[1]
        longer.cost += choice[0]
        longer.length += 1
        mask = longer._allocate(turn.need, choice[1])
        if not turn.need.is_transient:
            longer._lasting |= {*mask}
        if turn.need is turn.pod.needs[-1]:
            longer._finish_pod()
        return longer

    def _fork(self) -> Self:
        fork = copy.copy(self)
        fork._room, fork._reusable = copy.copy(self._room), self._reusable.copy()
        fork._room.available = {name: dict(each) for name, each in self._room.available.items()}
        fork._room.cells = dict(self._room.cells)
        fork._reusable.update({name: dict(each) for name, each in self._reusable.items()})
        fork._unexplained = {name: dict(each) for name, each in self._unexplained.items()}
        return fork

    def _shares(self, need: Need, name: str, amount: int, aligned: Mask) -> dict[int, int]:
        aligned = () if self._machine.policy == "none" else aligned
        shares, unexplained = super()._shares(need, name, amount, aligned), self._unexplained[name]
        if need.is_transient or all(taken <= unexplained[n] for n, taken in shares.items()):
            return shares
        usual, available = shares, self._room.available[name]
        self._room.available[name] = unexplained
        shares = super()._shares(need, name, amount, aligned)
        self._room.available[name] = available
        is_outside = any(taken and numa not in aligned for numa, taken in shares.items())
        if is_outside and self._is_strict and len(aligned) == 1:
            raise RefusedError(NO_ROOM)
        self.cost += _OTHER_SHARES if aligned else 0
        self._move_reusable(name, usual, shares)
        return shares

    def _move_reusable(self, name: str, usual: dict[int, int], shares: dict[int, int]) -> None:
        """Whatever pushed a container aside did the same to the init containers before it."""
        reusable = self._reusable[name]
        left = sum(max(held - usual.get(numa, 0), 0) for numa, held in reusable.items())
        self._reusable[name] = dict.fromkeys(reusable, 0) | shares
        self._reusable[name][max(shares, key=shares.__getitem__)] += left

    def _take(self, need: Need, name: str, shares: dict[int, int]) -> None:
        super()._take(need, name, shares)
        if not need.is_transient:
            for numa, taken in shares.items():
                self._unexplained[name][numa] -= taken
                if self._unexplained[name][numa] < 0:
                    raise RefusedError(NO_ROOM)

    def _finish_pod(self) -> None:
        """Its init containers lose their memory and its groups, and keep the rest."""
        for name, kept in self._reusable.items():
            if is_memory(name) or not any(kept.values()):
                continue
            available, unexplained = self._room.available[name], self._unexplained[name]
            spare = {numa: max(available[numa] - unexplained[numa], 0) for numa in available}
            excess = sum(max(kept[numa] - spare[numa], 0) for numa in kept)
            self.cost += _OVERFULL if excess and self._machine.policy != "none" else 0
            for numa in kept:
                taken = min(kept[numa] + excess, spare[numa])
                excess -= max(taken - kept[numa], 0)
                available[numa] -= taken
        self._reusable.clear()
        self._room.cells = {n: mask for n, mask in self._room.cells.items() if n in self._lasting}
        self._affinity = None

    def state(self) -> object:
        tables = (self._room.available, self._unexplained, self._reusable)
        amounts = tuple(tuple(each.values()) for table in tables for each in table.values())
        return self.length, amounts, frozenset(self._room.cells.items()), self._affinity

    def hidden(self) -> tuple[Holding, ...]:
        def holding(numa: int) -> Holding:
            amounts = (
                (name, self._published[name][numa] - available[numa])
                for name, available in sorted(self._room.available.items())
            )
            kept = tuple((name, amount) for name, amount in amounts if amount > 0)
            return Holding(numa, kept, self._room.cells.get(numa, ()))

        return tuple(each for each in map(holding, self._room.ids) if each.amounts or each.cells)

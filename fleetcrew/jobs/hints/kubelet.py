"""Admission by the kubelet's static CPU, memory and device managers."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from fleetcrew.jobs.hints import cpu_order, merge, search
from fleetcrew.jobs.hints.admission import Admission, Step
from fleetcrew.jobs.hints.machine import Machine, Mask, Room
from fleetcrew.jobs.hints.merge import NO_ROOM, Affinity, RefusedError
from fleetcrew.jobs.hints.pod import Need
from fleetcrew.jobs.hints.search import Demand, Hints
from fleetcrew.kube import pod_request, resources
from fleetcrew.kube.pods import Resources
from fleetcrew.kube.resources import Amounts


def is_memory(name: str) -> bool:
    return name == "memory" or resources.is_hugepages(name)


def is_guaranteed(of_pod: Resources, needs: list[Need]) -> bool:
    return all(need.is_guaranteed for need in needs) and not (of_pod.requests or of_pod.limits)


class Kubelet:
    def __init__(self, machine: Machine, *, is_guaranteed: bool) -> None:
        self._machine, self._is_guaranteed = machine, is_guaranteed
        self._room = room = Room(machine)
        self._at_first = {name: dict(amounts) for name, amounts in room.available.items()}
        # What init containers had, which stays available to the rest of this pod only.
        self._reusable: dict[str, dict[int, int]] = defaultdict(lambda: dict.fromkeys(room.ids, 0))
        # An NRT does not show groups. Memory in use is most likely pinned to its own node alone.
        for name in filter(is_memory, room.available):
            for numa in room.ids:
                if room.available[name][numa] < room.allocatable[name][numa]:
                    room.cells.setdefault(numa, (numa,))

    def admit(self, admission: Admission, needs: list[Need]) -> None:
        lasting: set[int] = set()
        for need in needs:
            step, first = admission.begin(need.name), admission.steps[0]
            if self._machine.scope == "container":
                self._align(step, self._hinted([need]))
            elif step is first:
                self._align(step, self._hinted(needs))
            else:
                step.hints, step.affinity = first.hints, first.affinity
            mask = self._allocate(need, step.affinity)
            admission.cells |= dict.fromkeys(mask, mask)
            lasting.update(() if need.is_transient else mask)
        self._record(admission)
        if any(need.is_transient for need in needs):
            # Once an app container starts, init containers lose their memory and keep the rest.
            for name in filter(is_memory, self._room.available):
                del self._reusable[name]
            admission.initialized = Admission(cells={n: admission.cells[n] for n in lasting})
            self._record(admission.initialized)

    def _record(self, admission: Admission) -> None:
        for name, available in self._room.available.items():
            for numa, amount in available.items():
                admission.held[numa][name] = (
                    self._at_first[name][numa] - amount + self._reusable[name][numa]
                )

    def _pinned(self, need: Need) -> Amounts:
        """A device counts even when none of it is asked for."""

        def is_pinned(name: str, amount: int) -> bool:
            is_whole = is_memory(name) or (name == "cpu" and amount % 1000 == 0)
            return "/" in name or (self._is_guaranteed and is_whole and amount > 0)

        return {
            n: a
            for n, a in sorted(need.requests.items())
            if self._room.is_managed(n) and is_pinned(n, a)
        }

    def _is_unreadable(self, need: Need) -> bool:
        """The memory manager counts in whole bytes, and fails on anything else."""
        return need.has_fractional_bytes and "memory" in self._pinned(need)

    def _hinted(self, needs: list[Need]) -> Amounts:
        """The requests that give hints, for one container or for the whole pod."""
        pinned = pod_request.peak((self._pinned(need), need.is_transient) for need in needs)
        naming = [need for need in needs if not need.is_init or self._machine.scope == "container"]
        types = {name for need in naming for name in need.requests}
        if any(map(self._is_unreadable, needs)):
            types = set()
        return {n: amount for n, amount in pinned.items() if n in types or not is_memory(n)}

    def _align(self, step: Step, pinned: Amounts) -> None:
        memory = {name: amount for name, amount in pinned.items() if is_memory(name)}
        step.hints = {
            n: self._counted_hints(n, amount) for n, amount in pinned.items() if n not in memory
        }
        merged = list(step.hints.values())
        if memory:
            step.hints |= dict.fromkeys(memory, of_memory := self._memory_hints(memory))
            merged += [] if search.is_empty(of_memory) else [of_memory] * len(memory)
        step.affinity = merge.merge(merged, self._machine.policy, self._room.ids)

    def _hints(
        self, candidates: Mask, requests: Amounts, sizes_by: dict[str, dict[int, int]]
    ) -> Hints:
        totals = tuple((tuple(sizes_by[name].items()), each) for name, each in requests.items())
        available = self._room.available
        return Hints(
            candidates=frozenset(candidates),
            sizes=range(1, len(candidates) + 1),
            preferred_size=_fewest_nodes(candidates, totals),
            demands=tuple(Demand(dict(available[name]), each) for name, each in requests.items()),
        )

    def _counted_hints(self, name: str, amount: int) -> Hints:
        candidates = self._room.cpu_nodes if name == "cpu" else self._room.ids
        reused = frozenset(numa for numa, held in self._reusable[name].items() if held)
        return replace(
            self._hints(candidates, {name: amount}, self._room.capacity), required=reused
        )

    def _memory_hints(self, memory: Amounts) -> Hints:
        hints = self._hints(self._room.ids, memory, self._room.allocatable)
        return replace(hints, cells=dict(self._room.cells))

    def _allocate(self, need: Need, affinity: Affinity | None) -> Mask:
        """Gives the NUMA nodes to which the container's memory is pinned."""
        pinned, aligned = self._pinned(need), affinity.mask if affinity else ()
        memory = {name: amount for name, amount in pinned.items() if is_memory(name)}
        for name in pinned.keys() - memory.keys():
            self._take(need, name, self._shares(need, name, pinned[name], aligned))
        if not memory:
            return ()
        mask = self._memory_mask(memory, affinity or self._without_preference())
        is_across_groups = len(mask) > 1 and not search.respects(self._room.cells, mask)
        if is_across_groups or self._is_unreadable(need):
            raise RefusedError(NO_ROOM)
        for name, amount in memory.items():
            self._take(need, name, _in_order(self._room.available[name], amount, mask))
        self._room.cells |= dict.fromkeys(mask, mask)
        return mask

    def _without_preference(self) -> Affinity:
        """What the topology manager tells the memory manager when no resource gave hints."""
        is_whole_machine = self._machine.policy in ("best-effort", "restricted")
        mask = self._room.ids if is_whole_machine else ()
        return Affinity(mask, is_preferred=self._machine.policy != "none")

    def _memory_mask(self, memory: Amounts, affinity: Affinity) -> Mask:
        if all(
            sum(self._room.available[name][n] - self._reusable[name][n] for n in affinity.mask)
            >= amount
            for name, amount in memory.items()
        ):
            return affinity.mask
        hints = self._memory_hints(memory)
        wider = search.narrowest(replace(hints, required=frozenset(affinity.mask)))
        if not wider or (affinity.is_preferred and len(wider) != hints.preferred_size):
            raise RefusedError(NO_ROOM)
        return wider

    def _shares(self, need: Need, name: str, amount: int, aligned: Mask) -> dict[int, int]:
        available, shares = self._room.available[name], dict[int, int]()
        if amount > sum(available.values()):
            raise RefusedError(NO_ROOM)
        if name != "cpu":
            return _in_order(available, amount, dict.fromkeys([*aligned, *self._room.ids]))
        for area in (aligned, [numa for numa in self._room.ids if numa not in aligned]):
            shares |= cpu_order.take(self._room, area, amount - sum(shares.values()))
        return shares

    def _take(self, need: Need, name: str, shares: dict[int, int]) -> None:
        available, reusable = self._room.available[name], self._reusable[name]
        for numa, taken in shares.items():
            if need.is_transient:
                reusable[numa] = max(reusable[numa], taken)
            else:
                available[numa] -= taken
                reusable[numa] = max(reusable[numa] - taken, 0)


@functools.lru_cache(maxsize=256)
def _fewest_nodes(
    candidates: Mask, totals: tuple[tuple[tuple[tuple[int, int], ...], int], ...]
) -> int | None:
    """What the requests need of an empty machine. A cluster has only a few kinds of machine."""
    demands = tuple(Demand(dict(amounts), request) for amounts, request in totals)
    sizes = range(1, len(candidates) + 1)
    mask = search.narrowest(Hints(candidates=frozenset(candidates), sizes=sizes, demands=demands))
    return len(mask) if mask else None


def _in_order(available: dict[int, int], amount: int, order: Iterable[int]) -> dict[int, int]:
    shares = {}
    for numa in order:
        shares[numa] = min(available[numa], amount)
        amount -= shares[numa]
    return shares

"""Admission by the kubelet's static CPU, memory and device managers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from fleetcrew.jobs.hints import merge, search
from fleetcrew.jobs.hints.admission import Admission, Step
from fleetcrew.jobs.hints.machine import Machine, Mask, Room
from fleetcrew.jobs.hints.merge import NO_ROOM, Affinity, RefusedError
from fleetcrew.jobs.hints.pod import AskedPod, Need
from fleetcrew.jobs.hints.search import Demand, Hints
from fleetcrew.kube import pod_request, resources
from fleetcrew.kube.resources import Amounts


def _is_memory(name: str) -> bool:
    return name == "memory" or resources.is_hugepages(name)


def is_guaranteed(pod: AskedPod, needs: list[Need]) -> bool:
    of_pod = pod.spec.resources
    return all(need.is_guaranteed for need in needs) and not (of_pod.requests or of_pod.limits)


class Kubelet:
    def __init__(self, machine: Machine, *, is_guaranteed: bool) -> None:
        self._machine, self._is_guaranteed = machine, is_guaranteed
        self._room = room = Room(machine)
        self._at_first = {name: dict(amounts) for name, amounts in room.available.items()}
        # What init containers had, which stays available to the rest of this pod only.
        self._reusable: dict[str, dict[int, int]] = defaultdict(lambda: dict.fromkeys(room.ids, 0))
        # An NRT does not show groups. Memory in use is most likely pinned to its own node alone.
        for name in filter(_is_memory, room.available):
            for numa in room.ids:
                if room.available[name][numa] < room.allocatable[name][numa]:
                    room.cells.setdefault(numa, (numa,))

    def admit(self, admission: Admission, needs: list[Need]) -> None:
        for need in needs:
            step, first = admission.begin(need.name), admission.steps[0]
            if self._machine.scope == "container":
                self._align(step, self._pinned(need))
            elif step is first:
                self._align(step, self._pinned_by_pod(needs))
            else:
                step.hints, step.affinity = first.hints, first.affinity
            admission.cells |= self._allocate(need, step.affinity)
        for name, available in self._room.available.items():
            for numa, amount in available.items():
                admission.held[numa][name] = (
                    self._at_first[name][numa] - amount + self._reusable[name][numa]
                )

    def _pinned(self, need: Need) -> Amounts:
        def is_pinned(name: str, amount: int) -> bool:
            is_whole = _is_memory(name) or (name == "cpu" and amount % 1000 == 0)
            return "/" in name or (self._is_guaranteed and is_whole)

        return {
            n: a
            for n, a in sorted(need.requests.items())
            if a and self._room.is_managed(n) and is_pinned(n, a)
        }

    def _pinned_by_pod(self, needs: list[Need]) -> Amounts:
        return pod_request.peak((self._pinned(need), need.is_transient) for need in needs)

    def _align(self, step: Step, pinned: Amounts) -> None:
        memory = {name: amount for name, amount in pinned.items() if _is_memory(name)}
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
        def covering(table: dict[str, dict[int, int]]) -> Hints:
            demands = tuple(Demand(dict(table[name]), amount) for name, amount in requests.items())
            return Hints(
                candidates=frozenset(candidates),
                sizes=range(1, len(candidates) + 1),
                demands=demands,
            )

        smallest = search.narrowest(covering(sizes_by))
        return replace(
            covering(self._room.available), preferred_size=len(smallest) if smallest else None
        )

    def _counted_hints(self, name: str, amount: int) -> Hints:
        candidates = self._room.cpu_nodes if name == "cpu" else self._room.ids
        reused = frozenset(numa for numa, held in self._reusable[name].items() if held)
        return replace(
            self._hints(candidates, {name: amount}, self._room.capacity), required=reused
        )

    def _memory_hints(self, memory: Amounts) -> Hints:
        return replace(
            self._hints(self._room.ids, memory, self._room.allocatable),
            cells=dict(self._room.cells),
        )

    def _allocate(self, need: Need, affinity: Affinity | None) -> dict[int, Mask]:
        """Gives the cells that the container's memory has set."""
        pinned, aligned = self._pinned(need), affinity.mask if affinity else ()
        memory = {name: amount for name, amount in pinned.items() if _is_memory(name)}
        for name in pinned.keys() - memory.keys():
            self._fill(need, name, dict.fromkeys([*aligned, *self._room.ids]))
        if not memory:
            return {}
        mask = self._memory_mask(memory, affinity)
        if not search.respects(self._room.cells, mask):
            raise RefusedError(NO_ROOM)
        for name in memory:
            self._fill(need, name, mask)
        self._room.cells |= dict.fromkeys(mask, mask)
        return dict.fromkeys(mask, mask)

    def _memory_mask(self, memory: Amounts, affinity: Affinity | None) -> Mask:
        aligned = affinity.mask if affinity else ()
        if all(
            sum(self._room.available[name][n] - self._reusable[name][n] for n in aligned) >= amount
            for name, amount in memory.items()
        ):
            return aligned
        hints = self._memory_hints(memory)
        wider = search.narrowest(replace(hints, required=frozenset(aligned)))
        if not wider or (affinity and affinity.is_preferred and len(wider) != hints.preferred_size):
            raise RefusedError(NO_ROOM)
        return wider

    def _fill(self, need: Need, name: str, order: Iterable[int]) -> None:
        available, reusable, lacking = (
            self._room.available[name],
            self._reusable[name],
            need.requests[name],
        )
        for numa in order:
            lacking -= (taken := min(available[numa], lacking))
            if need.is_transient:
                reusable[numa] = max(reusable[numa], taken)
            else:
                available[numa] -= taken
                reusable[numa] = max(reusable[numa] - taken, 0)
        if lacking:
            raise RefusedError(NO_ROOM)

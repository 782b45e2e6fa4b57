"""Lists of hints, held as their rules and searched. A machine of 64 NUMA nodes has 2^64 masks."""

import functools
import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, combinations, groupby
from typing import Any, NamedTuple

from fleetcrew.jobs.hints.machine import Mask

MAX_TRIES = 100_000
# The kubelet's own limit. Up to here a whole list is cheaper to filter than to search for.
SMALL_MACHINE = 8


class SearchLimitError(Exception):
    pass


class Demand(NamedTuple):
    amounts: Mapping[int, int]
    request: int


@dataclass(frozen=True, kw_only=True)
class Hints:
    """Every mask of `candidates`, of one of `sizes`, that keeps the other rules."""

    candidates: frozenset[int]
    sizes: range
    preferred_size: int | None = None
    demands: tuple[Demand, ...] = ()
    required: frozenset[int] = frozenset()
    cells: Mapping[int, Mask] = field(default_factory=dict)
    """A NUMA node with an entry here can be only in that mask."""
    sockets: Mapping[int, object] = field(default_factory=dict)
    per_socket: int = 0
    """In a mask up to this size, the NUMA nodes that have a socket share one."""

    @classmethod
    def only(cls, mask: Mask) -> "Hints":
        ids, size = frozenset(mask), len(mask)
        return cls(candidates=ids, required=ids, sizes=range(size, size + 1), preferred_size=size)

    def __and__(self, other: "Hints") -> "Hints":
        """The masks in both. On one machine, all lists that have cells or sockets have the same."""
        return Hints(
            candidates=self.candidates & other.candidates,
            sizes=range(
                max(self.sizes.start, other.sizes.start), min(self.sizes.stop, other.sizes.stop)
            ),
            demands=self.demands + tuple(d for d in other.demands if d not in self.demands),
            required=self.required | other.required,
            cells=self.cells or other.cells,
            sockets=self.sockets or other.sockets,
            per_socket=max(self.per_socket, other.per_socket),
        )


def width(mask: Mask) -> tuple[int, Mask]:
    """Sorts the narrowest first: by size, then as the sum of 2^id would."""
    return len(mask), mask[::-1]


def masks(
    hints: Hints, sizes: Iterable[int] | None = None, *, narrowest_first: bool = False
) -> Iterator[Mask]:
    """By size, and within a size in lexicographic order unless the narrowest is asked for."""
    is_whole_list = sizes is None and not narrowest_first
    if is_whole_list and len(hints.candidates) <= SMALL_MACHINE and not hints.per_socket:
        yield from _filtered(hints)
        return
    search = _Search(hints, narrowest_first)
    for size in hints.sizes if sizes is None else sizes:
        if size in hints.sizes:
            yield from search.of_size(size)


def narrowest(hints: Hints, sizes: Iterable[int] | None = None) -> Mask | None:
    return next(masks(hints, sizes, narrowest_first=True), None)


def is_empty(hints: Hints) -> bool:
    # Large masks cover most, so one of them is found soonest.
    return next(masks(hints, reversed(hints.sizes)), None) is None


def respects(cells: Mapping[int, Mask], mask: Mask) -> bool:
    return all(cells.get(numa, mask) == mask for numa in mask)


@functools.lru_cache(maxsize=64)
def _every_mask(ids: Mask) -> dict[int, Mask]:
    """In list order. A key has one bit for each position in `ids`."""
    return {
        sum(1 << at for at in chosen): tuple(ids[at] for at in chosen)
        for size in range(1, len(ids) + 1)
        for chosen in combinations(range(len(ids)), size)
    }


def _filtered(hints: Hints) -> list[Mask]:
    ids = tuple(sorted(hints.candidates))
    every = _every_mask(ids)
    grouped = sum(1 << at for at, numa in enumerate(ids) if numa in hints.cells)
    groups = {group for group in hints.cells.values() if respects(hints.cells, group)}
    kept = [bits for bits, mask in every.items() if not bits & grouped or mask in groups]
    for amounts, request in hints.demands:
        totals = [0]
        for numa in ids:
            totals += [total + amounts[numa] for total in totals]
        kept = [bits for bits in kept if totals[bits] >= request]
    listed = [every[bits] for bits in kept if bits.bit_count() in hints.sizes]
    return list(filter(hints.required.issubset, listed)) if hints.required else listed


class _Pool:
    """NUMA nodes to choose from, and the most that any number of the last ones can supply."""

    def __init__(self, ids: Sequence[int], demands: Sequence[Demand]) -> None:
        self.ids = ids
        self.amounts = [[demand.amounts[numa] for numa in ids] for demand in demands]
        self._best: dict[int, list[list[int]]] = {}

    def can_cover(self, start: int, count: int, lacking: Sequence[int]) -> bool:
        if (best := self._best.get(start)) is None:
            best = self._best[start] = [
                list(accumulate(sorted(column[start:], reverse=True), initial=0))
                for column in self.amounts
            ]
        return all(most[count] >= amount for most, amount in zip(best, lacking, strict=True))


class _Search:
    def __init__(self, hints: Hints, narrowest_first: bool) -> None:
        self._hints = hints
        self._narrowest_first = narrowest_first
        self._tries = 0
        self._pools: dict[frozenset[int], _Pool] = {}
        self._lacking = [
            d.request - sum(d.amounts[numa] for numa in hints.required) for d in hints.demands
        ]

    def of_size(self, size: int) -> Iterator[Mask]:
        hints = self._hints
        areas = [hints.candidates]
        if size <= hints.per_socket:
            areas = [
                frozenset(n for n in hints.candidates if hints.sockets.get(n, socket) == socket)
                for socket in set(hints.sockets.values())
            ]
        groups = {
            group
            for group in hints.cells.values()
            if len(group) == size and respects(hints.cells, group)
        }
        found = [self._within(area.difference(hints.cells), size) for area in areas]
        found += [
            self._within(area.intersection(group), size) for area in areas for group in groups
        ]
        order: Callable[[Mask], Any] = width if self._narrowest_first else tuple
        return (
            found[0]
            if len(found) == 1
            else (mask for mask, _ in groupby(heapq.merge(*found, key=order)))
        )

    def _within(self, area: frozenset[int], size: int) -> Iterator[Mask]:
        required = self._hints.required
        if not (required <= area and len(required) <= size <= len(area)):
            return
        if (pool := self._pools.get(area)) is None:
            ids = sorted(area - required, reverse=self._narrowest_first)
            pool = self._pools[area] = _Pool(ids, self._hints.demands)
        if pool.can_cover(0, size - len(required), self._lacking):
            for chosen in self._choose(pool, 0, size - len(required), self._lacking):
                yield tuple(sorted([*chosen, *required]))

    def _choose(self, pool: _Pool, start: int, count: int, lacking: list[int]) -> Iterator[Mask]:
        """For the narrowest, the pool descends, and the highest id is chosen as low as can be."""
        if count in (0, len(pool.ids) - start):  # there is no choice, and it is known to cover
            self._count_tries(count)
            yield tuple(pool.ids[start : start + count])
            return
        positions = range(start, len(pool.ids) - count + 1)
        for at in reversed(positions) if self._narrowest_first else positions:
            self._count_tries(1)
            rest = [
                amount - column[at] for amount, column in zip(lacking, pool.amounts, strict=True)
            ]
            if pool.can_cover(at + 1, count - 1, rest):
                for chosen in self._choose(pool, at + 1, count - 1, rest):
                    yield pool.ids[at], *chosen

    def _count_tries(self, count: int) -> None:
        self._tries += count
        if self._tries > MAX_TRIES:
            raise SearchLimitError

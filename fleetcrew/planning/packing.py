"""Packs groups of identical pods onto priced machines, by column generation.

A column is one way to fill one machine. A linear program chooses how many of each to buy; its dual
prices tell a knapsack which new column would help. The solution is rounded down, and the pods that
are left are solved again. Every loop is bounded by a count, so that plans repeat.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import highspy
import numpy as np
from numpy.typing import NDArray

from fleetcrew.planning import exact
from fleetcrew.scheduling.node_table import Flags, Vector

_Reals = NDArray[np.float64]

_FIRST_ROUNDS = 40
_LATER_ROUNDS = 6
# Beside this many machines, what is left to place hardly moves the price.
_MANY_MACHINES, _HASTY_ROUNDS = 100, 3
# Luck in rounding moves a small plan's price by percents, and another try at one is cheap.
_FEW_GROUPS, _TRIES = 20, 3
_PATIENCE = 4
_HASTY_EFFORT = 0.1
_KEPT_PER_GROUP, _KEPT_ANYWAY = 3, 100
# Each machine is filled once for each of these spreads of the pods' values. Fillings that are
# alike teach the program little, so it needs far fewer rounds with wide spreads.
_NOISES = (0, 0.2, 0.5)
# One program settles at least this share of its machines, which keeps the programs few.
_SETTLED_SHARE = 0.2
_TOLERANCE = 1e-6
# New columns leave the last solution feasible, so the primal simplex (4) goes on from there.
_SOLVER_OPTIONS = {"output_flag": False, "threads": 1, "presolve": "off", "simplex_strategy": 4}
# The linear program and the knapsack grow with the number of groups.
_MAX_GROUPS = 250

NO_CAP = 2**31


class Column(NamedTuple):
    machine: int
    pods: Vector
    """How many of each group."""


@dataclass(frozen=True)
class Sizes:
    need: Vector
    """By group and resource."""
    room: Vector
    """By machine and resource. The cheapest machine is first."""
    price: _Reals
    allowed: Flags
    """By machine and group. Every group has a machine that holds one of its pods."""
    family: Vector
    """By group. The groups of one family share a cap."""
    most: Vector
    """By group: how many pods of its family one machine takes."""

    def of(self, groups: Vector, machines: Vector) -> "Sizes":
        allowed = self.allowed[np.ix_(machines, groups)]
        own = self.family[groups], self.most[groups]
        return Sizes(self.need[groups], self.room[machines], self.price[machines], allowed, *own)

    def cheapest_for(self, pods: Vector) -> int | None:
        if (np.bincount(self.family, pods)[self.family] > self.most).any():
            return None
        machine = int(self.cheapest_for_each(pods[None])[0])
        return None if machine < 0 else machine

    def cheapest_for_each(self, fillings: Vector) -> Vector:
        """-1 where no machine holds the filling, which must keep to the caps."""
        # As bits. A product of floats would wake BLAS's threads, which then spin.
        present, barred = np.packbits(fillings > 0, axis=1), np.packbits(~self.allowed, axis=1)
        holds: Flags = np.asarray(~(present[:, None] & barred).any(axis=2))
        for load, room in zip((fillings @ self.need).T, self.room.T, strict=True):
            holds &= load[:, None] <= room
        return np.where(holds.any(axis=1), holds.argmax(axis=1), -1)


def hastily(sizes: Sizes, counts: Vector) -> list[Column]:
    return pack(sizes, counts, _HASTY_EFFORT)


def pack(sizes: Sizes, counts: Vector, effort: float = 1) -> list[Column]:
    useful = _undominated(sizes)
    parts = -(-len(counts) // _MAX_GROUPS)
    bought = []
    for part in range(parts):
        groups = np.arange(part, len(counts), parts)
        for machine, pods in _best_try(
            sizes.of(groups, np.array(useful)), counts[groups], effort=effort / parts
        ):
            whole = np.zeros_like(counts)
            whole[groups] = pods
            bought.append(Column(useful[machine], whole))
    return bought


def first_fit(sizes: Sizes, counts: Vector) -> list[Column]:
    """A rough packing that takes next to no time: each machine is filled, the largest pod first."""
    left, bought = counts.copy(), []
    shares = (sizes.need / np.maximum(sizes.room.max(axis=0), 1)).max(axis=1)
    while left.any() and (machine := sizes.cheapest_for(left)) is None:
        pods, options = np.zeros_like(left), np.ones(len(sizes.price), dtype=bool)
        free = sizes.room.copy()
        for group in sorted(np.flatnonzero(left).tolist(), key=lambda each: -shares[each]):
            need, kin = sizes.need[group], sizes.family == sizes.family[group]
            copies = (free[:, need > 0] // need[need > 0]).min(axis=1)
            copies *= options & sizes.allowed[:, group]
            if count := min(left[group], copies.max(), sizes.most[group] - pods[kin].sum()):
                pods[group], options = count, copies >= count
                free -= count * need
        bought.append(Column(int(options.argmax()), pods))
        left -= pods
    return [*bought, Column(machine, left)] if left.any() and machine is not None else bought


def _best_try(sizes: Sizes, counts: Vector, effort: float) -> list[Column]:
    tries = [_Packer(sizes, counts, effort, seed=0).solve()]
    if len(tries[0]) < _MANY_MACHINES and len(counts) <= _FEW_GROUPS:
        tries += [_Packer(sizes, counts, effort, seed).solve() for seed in range(1, _TRIES)]
    return min(tries, key=lambda bought: sum(sizes.price[column.machine] for column in bought))


def _undominated(sizes: Sizes) -> list[int]:
    """Without the machines that an earlier, and so no dearer, one can always stand in for."""
    kept: list[int] = []
    for machine in np.flatnonzero(sizes.allowed.any(axis=1)).tolist():
        is_as_large = (sizes.room[kept] >= sizes.room[machine]).all(axis=1)
        if not (is_as_large & (sizes.allowed[kept] >= sizes.allowed[machine]).all(axis=1)).any():
            kept.append(machine)
    return kept


def _fitting_by_room(amounts: Vector) -> tuple[Vector, Flags]:
    """Rising steps of room, and the groups that fit from each on. Faster than comparing anew."""
    steps = np.unique(np.append(amounts, 0))
    return steps, amounts <= steps[:, None]


def _run(program: highspy.Highs) -> None:
    if program.run() == highspy.HighsStatus.kError:
        # HiGHS refuses another number of threads than our caller has used it with. 0 takes theirs.
        program.setOptionValue("threads", 0)
        program.run()


def _rounded(amounts: _Reals) -> Vector:
    """Round down, but the largest amounts, which come first, up if that settles too little."""
    whole = np.floor(amounts + _TOLERANCE).astype(np.int64)
    least = max(int(amounts.sum() * _SETTLED_SHARE), 1)
    if whole.sum() < least:
        whole[:least] = np.maximum(whole[:least], 1)
    return whole


class _Packer:
    def __init__(self, sizes: Sizes, counts: Vector, effort: float, seed: int) -> None:
        self._sizes, self._left, self._effort = sizes, counts.copy(), effort
        self._dice = np.random.default_rng(seed)
        self._columns: dict[bytes, Column] = {}

    def solve(self) -> list[Column]:
        bought: list[Column] = []
        rounds = _FIRST_ROUNDS
        while self._left.sum() > exact.MAX_PODS:
            amounts = self._relaxed(max(round(rounds * self._effort), 1))
            columns = list(self._columns.values())
            whole = _rounded(amounts)
            for index in np.flatnonzero(whole).tolist():
                for _ in range(whole[index]):
                    if column := self._column(np.minimum(columns[index].pods, self._left)):
                        bought.append(column)
                        self._left -= column.pods
            rounds = _LATER_ROUNDS if len(bought) < _MANY_MACHINES else _HASTY_ROUNDS
        return bought + self._last_few()

    def _column(self, pods: Vector) -> Column | None:
        machine = self._sizes.cheapest_for(pods) if pods.any() else None
        return None if machine is None else Column(machine, pods)

    def _last_few(self) -> list[Column]:
        groups = np.repeat(np.arange(len(self._left)), self._left)

        def column_of(positions: Sequence[int]) -> Column | None:
            return self._column(np.bincount(groups[list(positions)], minlength=len(self._left)))

        def price_of(positions: Sequence[int]) -> float | None:
            column = column_of(positions)
            return float(self._sizes.price[column.machine]) if column else None

        return list(filter(None, map(column_of, exact.cheapest(len(groups), price_of))))

    def _relaxed(self, rounds: int) -> _Reals:
        """How many of each column to buy, in fractions. The largest amount is first."""
        program = highspy.Highs()
        for option, value in _SOLVER_OPTIONS.items():
            program.setOptionValue(option, value)
        count, nothing = len(self._left), np.array([], dtype=np.int32)
        program.addRows(
            count,
            self._left.astype(float),
            np.full(count, highspy.kHighsInf),
            0,
            nothing,
            nothing,
            np.array([]),
        )
        earlier, self._columns = self._columns.values(), {}
        singles = np.diag(np.minimum(self._left, 1))
        self._offer(
            program, [*singles, *(np.minimum(column.pods, self._left) for column in earlier)]
        )
        fruitless = 0
        for _ in range(rounds):
            _run(program)
            duals = np.maximum(program.getSolution().row_dual, 0)
            fruitless = 0 if self._offer(program, self._fillings(duals)) else fruitless + 1
            if fruitless == _PATIENCE:
                break
        _run(program)
        solution = program.getSolution()
        amounts, keys = np.array(solution.col_value), list(self._columns)
        # The rest would only slow the next, smaller program.
        best = np.lexsort((solution.col_dual, -amounts))[: _KEPT_PER_GROUP * count + _KEPT_ANYWAY]
        self._columns = {keys[index]: self._columns[keys[index]] for index in best.tolist()}
        return amounts[best]

    def _offer(self, program: highspy.Highs, fillings: Iterable[Vector]) -> int:
        fresh = {key: pods for pods in fillings if (key := pods.tobytes()) not in self._columns}
        matrix = np.array(list(fresh.values()), dtype=np.int64).reshape(-1, len(self._left))
        machines = self._sizes.cheapest_for_each(matrix)
        is_useful = matrix.any(axis=1) & (machines >= 0)
        matrix, machines = matrix[is_useful], machines[is_useful]
        for machine, pods in zip(machines.tolist(), matrix, strict=True):
            self._columns[pods.tobytes()] = Column(machine, pods)
        count, (columns, rows) = len(matrix), matrix.nonzero()
        starts = np.searchsorted(columns, np.arange(count)).astype(np.int32)
        bounds = np.zeros(count), np.full(count, highspy.kHighsInf)
        entries = rows.astype(np.int32), matrix[columns, rows].astype(float)
        program.addCols(count, self._sizes.price[machines], *bounds, len(rows), starts, *entries)
        return count

    def _fillings(self, duals: _Reals) -> Vector:
        """Fill every machine at once, greedily by value for the room that is scarcest in it.

        Gives those fillings that are worth more than their machine costs.
        """
        sizes, groups = self._sizes, np.flatnonzero((self._left > 0) & (duals > 0))
        machines = np.tile(np.arange(len(sizes.price)), len(_NOISES))
        need, free = sizes.need[groups], sizes.room[machines]
        wanted = (
            sizes.allowed[np.ix_(machines, groups)] * np.minimum(self._left, sizes.most)[groups]
        )
        family = sizes.family[groups]
        has_kin = len(np.unique(family)) < len(family)
        noise = np.repeat(_NOISES, len(sizes.price))[:, None]
        value = duals[groups] * self._dice.lognormal(0, noise, wanted.shape)
        value, is_wanted = value.astype(np.float32), wanted > 0
        tables = [_fitting_by_room(amounts) for amounts in need.T]
        rough_need = np.ascontiguousarray(need.T, dtype=np.float32)
        pods = np.zeros((len(machines), len(self._left)), dtype=np.int64)
        rows = np.arange(len(machines) if len(groups) else 0)
        while len(rows):
            fits, room = is_wanted[rows], free[rows]
            for left, (steps, fitting) in zip(room.T, tables, strict=True):
                fits &= fitting[steps.searchsorted(left, side="right") - 1]
            score = value[rows]
            score /= (1 / np.maximum(room, 1)).astype(np.float32) @ rough_need
            score *= fits
            best = score.argmax(axis=1)
            has_room = fits[np.arange(len(rows)), best]
            rows, best = rows[has_room], best[has_room]
            most = np.where(
                need[best] > 0, free[rows] // np.maximum(need[best], 1), wanted[rows, best, None]
            ).min(axis=1)
            taken = np.minimum(np.maximum(most // 2, 1), wanted[rows, best])
            pods[rows, groups[best]] += taken
            wanted[rows, best] -= taken
            is_wanted[rows, best] = wanted[rows, best] > 0
            if has_kin:
                is_kin = family == family[best, None]
                of_family = (pods[np.ix_(rows, groups)] * is_kin).sum(axis=1)
                left = np.where(is_kin, (sizes.most[groups[best]] - of_family)[:, None], NO_CAP)
                wanted[rows] = np.minimum(wanted[rows], left)
                is_wanted[rows] = wanted[rows] > 0
            free[rows] -= taken[:, None] * need[best]
        return np.asarray(pods[pods @ duals > sizes.price[machines] * (1 + _TOLERANCE)])

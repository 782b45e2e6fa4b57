"""What a plan must respect once today's nodes have taken what they can."""

import copy
import itertools
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fleetcrew.kube import resources
from fleetcrew.kube.resources import Amounts
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import pool_candidates, starting, windows
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.offers import Offers
from fleetcrew.scheduling import filters, node_table
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import node_affinity, room, taints, volume_topology
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.node_table import Flags, Vector
from fleetcrew.scheduling.rules import Ledger
from fleetcrew.scheduling.scheduler import Scheduler


class Checks(NamedTuple):
    """Which candidates pass each of a class's own constraints."""

    selected: Flags
    reached: Flags
    tolerated: Flags
    has_ports: Flags

    @classmethod
    def of(cls, pods: EquivalenceClass, among: Sequence[NodeInfo]) -> "Checks":
        def passing(*these: filters.Filter) -> Flags:
            return np.array([not filters.first_obstacle(these, pods, n) for n in among], dtype=bool)

        return cls(
            passing(*filters.SELECTION, node_affinity.operating_system, windows.unasked),
            passing(volume_topology.out_of_reach),
            passing(taints.untolerated),
            passing(room.host_ports),
        )

    @property
    def passed(self) -> Flags:
        return self.selected & self.reached & self.tolerated & self.has_ports


class Component:
    """Classes whose rules share ledgers. A change to one component cannot affect another."""

    def __init__(self) -> None:
        self.ledgers: list[Ledger] = []

    def restore(self) -> None:
        for ledger in self.ledgers:
            ledger.restore()


class Problem:
    def __init__(self, scheduler: Scheduler, view: ClusterView, offers: Offers) -> None:
        self.scheduler, table = scheduler, scheduler.table
        self.classes = [p for p in scheduler.classes if scheduler.left[p] and not p.obstacle]
        self.candidates = _candidates(offers, self.classes)
        self.unmet_requirement = offers.unmet_requirement
        for candidate in self.candidates:
            scheduler.furnish(candidate)
        self.headroom = _headroom(view, offers)

        self.resources, self.need = table.resources, table.need
        self.room = table.rooms_of(self.candidates)
        self.price = np.array([candidate.price for candidate in self.candidates])
        self.weight = np.array([candidate.weight for candidate in self.candidates])
        self.is_available = np.array([c.is_available for c in self.candidates], dtype=bool)
        self.checks = self._checks()
        self.viable = {
            pods: self.checks[pods].passed
            & self.holding(self.need[pods])
            & self.is_available
            & (not pods.hold)
            for pods in self.classes
        }
        self.component = _components([pods for pods in self.classes if pods.is_ruled])
        self._ledgers = [ledger for each in set(self.component.values()) for ledger in each.ledgers]
        for ledger in self._ledgers:
            ledger.save()

    @cached_property
    def signature(self) -> Vector:
        """Candidates with the same signature are the same to every rule."""
        return node_table.numbered(
            tuple(ledger.signature(candidate) for ledger in self._ledgers)
            for candidate in self.candidates
        )

    def holding(self, load: Vector) -> Flags:
        """The candidates with room for a load."""
        return np.asarray((self.room >= load).all(axis=1))

    def with_spare_room(self, share: float) -> "Problem":
        """With that share of each candidate's CPU and memory kept free, but not from one pod."""
        shares = np.array([share * (name in ("cpu", "memory")) for name in self.resources])
        changed = copy.copy(self)
        changed.room = self.room - (self.room * shares).astype(np.int64)
        for need in np.unique([self.need[pods] for pods in self.classes], axis=0):
            np.maximum(changed.room, need, out=changed.room, where=need <= self.room)
        return changed

    def _checks(self) -> dict[EquivalenceClass, Checks]:
        one_of_each: dict[Hashable, EquivalenceClass] = {
            (pods.placement, pods.ports): pods for pods in self.classes
        }
        checked = {key: Checks.of(pods, self.candidates) for key, pods in one_of_each.items()}
        return {pods: checked[pods.placement, pods.ports] for pods in self.classes}


def _candidates(offers: Offers, classes: Sequence[EquivalenceClass]) -> list[Candidate]:
    if not classes:
        return []
    candidates = pool_candidates.of(offers, [pods.spec for pods in classes])
    if offers.of_groups:
        copies = [replace(c, room=dict(c.room), ports=Counter()) for c in offers.of_groups]
        candidates = sorted(candidates + copies, key=lambda each: each.rank)
    if offers.excludes:
        candidates = list(itertools.filterfalse(offers.excludes, candidates))
    return candidates


def _headroom(view: ClusterView, offers: Offers) -> dict[str, Amounts]:
    """What is left of each pool's limits."""
    used = starting.capacity_by_pool(view)
    return {
        pool.name: {
            name: limit - used.get(pool.name, {}).get(name, 0)
            for name, limit in resources.amounts_of(pool.spec.limits).items()
        }
        for pool in offers.pools
        if pool.spec.limits
    }


def _components(classes: Sequence[EquivalenceClass]) -> dict[EquivalenceClass, Component]:
    users: dict[Ledger, list[EquivalenceClass]] = {}
    for pods in classes:
        for ledger in pods.rules.ledgers:
            users.setdefault(ledger, []).append(pods)
    found: dict[EquivalenceClass, Component] = {}
    for first in (pods for pods in classes if pods not in found):
        component, reached = Component(), [first]
        while reached:
            found[pods := reached.pop()] = component
            for ledger in (each for each in pods.rules.ledgers if each in users):
                component.ledgers.append(ledger)
                reached += users.pop(ledger)
    return found

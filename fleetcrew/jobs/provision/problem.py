"""Everything that a plan must respect, with resources as vectors."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetcrew.jobs.provision import catalog, existing, pools, shapes, sites, volumes
from fleetcrew.jobs.provision.catalog import InstanceType
from fleetcrew.jobs.provision.neighbours import Neighbours
from fleetcrew.jobs.provision.pods import DaemonSet, Pod
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.provision.shapes import Shape
from fleetcrew.jobs.provision.sites import VOLUME_SLOTS, Daemon, Site
from fleetcrew.kube import resources
from fleetcrew.kube.pod_request import PodRequests
from fleetcrew.kube.resources import Amounts

Vector = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Eight pebibytes. Beyond this, room is cut and a request fits nowhere, so sums cannot overflow.
_LARGEST = 2**53


@dataclass(frozen=True, kw_only=True)
class Inventory:
    pods: Sequence[Pod]
    nodes: Sequence[existing.Node]
    node_claims: Sequence[existing.Node]
    daemon_sets: Sequence[DaemonSet]
    pools: Sequence[pools.NodePool]
    claims: Sequence[volumes.Claim]
    persistent_volumes: Sequence[volumes.Volume]
    storage_classes: Sequence[volumes.StorageClass]
    types: Sequence[InstanceType]
    is_live: bool
    now: float | None


class Checks(NamedTuple):
    """Which sites pass each of a shape's own constraints."""

    selected: Flags
    reached: Flags
    tolerated: Flags
    has_ports: Flags

    @classmethod
    def of(cls, shape: Shape, among: Sequence[Site]) -> "Checks":
        spec = shape.pod.spec
        rows = [
            (
                site.is_selected_by(spec),
                shape.reaches_volumes_from(site),
                site.is_tolerated_by(spec),
                not sites.have_conflict(shape.ports, site.ports),
            )
            for site in among
        ]
        return cls(*np.array(rows, dtype=bool).reshape(-1, len(cls._fields)).T)

    @property
    def passed(self) -> Flags:
        return self.selected & self.reached & self.tolerated & self.has_ports


class Problem:
    def __init__(self, request: ProvisionRequest, given: Inventory) -> None:
        for pool in given.pools:
            pool.check()
        reasons = {pool.name: pool.why_skipped(is_launch=request.writes) for pool in given.pools}
        self.skipped_pools = {name: why for name, why in reasons.items() if why}
        unfinished = [pod for pod in given.pods if not pod.is_terminal]
        bound = [pod for pod in unfinished if pod.node]
        self.pending = [pod for pod in unfinished if pod.waits_for_a_node(is_live=given.is_live)]
        storage = volumes.Storage(
            given.claims, given.persistent_volumes, given.storage_classes, bound + self.pending
        )
        label_keys = shapes.labels_that_matter(bound + self.pending)
        self.shapes, self.hopeless = shapes.group(
            self.pending, storage, label_keys, request.scheduler_names
        )

        usable = [pool for pool in given.pools if not reasons[pool.name]]
        self.candidates = pools.candidates(usable, given.types, [pod.spec for pod in self.pending])
        nodes = existing.Reader(given.pools, given.types, given.now).all(
            given.nodes, given.node_claims
        )
        located = _occupy(
            nodes, self.candidates, bound, given.daemon_sets, request.max_volumes_per_node
        )
        self.nodes = [node for node in nodes if node.takes_pods]
        self.headroom = {pool.name: _headroom(pool, nodes) for pool in usable if pool.spec.limits}
        """What is left of each pool's limits."""

        self.resources = sorted({resources.PODS}.union(*(shape.request for shape in self.shapes)))
        self.need = {
            shape: self._vectors([shape.request], 2 * _LARGEST)[0] for shape in self.shapes
        }
        self.room = self._vectors([candidate.room for candidate in self.candidates], _LARGEST)
        self.node_room = self._vectors([node.room for node in self.nodes], _LARGEST)
        self.price = np.array([candidate.price for candidate in self.candidates])
        self.weight = np.array([candidate.weight for candidate in self.candidates])
        self.is_available = np.array([c.is_available for c in self.candidates], dtype=bool)
        self.checks, self.admitted = self._checks(self.candidates), self._checks(self.nodes)
        self.viable = {
            s: self.checks[s].passed & self.holding(self.need[s]) & self.is_available
            for s in self.shapes
        }
        viable_sites = {
            s: list(itertools.compress(self.candidates, self.viable[s])) for s in self.shapes
        }
        self.neighbours = Neighbours(viable_sites, nodes, located)

    def holding(self, load: Vector) -> Flags:
        """The candidates with room for a load."""
        return np.asarray((self.room >= load).all(axis=1))

    def _vectors(self, amounts: Sequence[Amounts], largest: int) -> Vector:
        rows = [
            [min(max(each.get(name, 0), 0), largest) for name in self.resources] for each in amounts
        ]
        return np.array(rows, dtype=np.int64).reshape(-1, len(self.resources))

    def _checks(self, among: Sequence[Site]) -> dict[Shape, Checks]:
        one_of_each = {shape.placement: shape for shape in self.shapes}
        by_placement = {
            placement: Checks.of(shape, among) for placement, shape in one_of_each.items()
        }
        return {shape: by_placement[shape.placement] for shape in self.shapes}


def _occupy(
    nodes: Sequence[Site],
    candidates: Sequence[Site],
    bound: Sequence[Pod],
    daemon_sets: Sequence[DaemonSet],
    volume_slots: int,
) -> list[tuple[Pod, Site]]:
    """Take from each site what its pods hold, and what DaemonSets will. Gives each pod's site."""
    by_name, requests = {node.name: node for node in nodes}, PodRequests()
    nowhere = Site(name="", labels={}, taints=(), room={})
    located = [(pod, by_name.get(pod.node, nowhere)) for pod in bound]
    running = defaultdict[Site, set[tuple[str, str]]](set)
    for pod, site in located:
        site.take(
            {**requests.of(pod), VOLUME_SLOTS: len(volumes.claims_of(pod))}, pod.spec.host_ports()
        )
        running[site] |= {
            (pod.namespace, o.name) for o in pod.metadata.owner_references if o.kind == "DaemonSet"
        }
    daemons = [Daemon(daemon_set) for daemon_set in daemon_sets]
    for site in (*nodes, *candidates):
        site.take({VOLUME_SLOTS: -volume_slots}, ())
        for daemon in daemons:
            if daemon.key not in running[site]:
                daemon.charge(site)
    return located


def _headroom(pool: pools.NodePool, nodes: Sequence[existing.Existing]) -> Amounts:
    used = existing.capacity_by_pool(nodes).get(pool.name, {})
    return {
        name: limit - used.get(name, 0)
        for name, limit in catalog.amounts_of(pool.spec.limits).items()
    }

"""kube-scheduler's NodeVolumeLimits filter: for each node and driver, over distinct volumes.

A volume that one pod mounts is counted as a resource. One that pods share needs a rule.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import room
from fleetcrew.scheduling.node_info import EACH_NODE, Host, NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.rules import Ledger
from fleetcrew.scheduling.volumes.needs import Attachment, VolumeNeeds, slots_of

_UNLIMITED = 2**40


class AttachLimits:
    def __init__(
        self, view: ClusterView, classes: Sequence[EquivalenceClass], default_limit: int
    ) -> None:
        self._classes = classes
        self.drivers = sorted({driver for pods in classes for driver in pods.volumes.drivers})
        """Those that pending pods use. No other matters."""
        self._stated = {each.name: each.limits for each in view.csi_nodes}
        unlimited = _without_a_limit(view, self._stated.values())
        self._assumed = {d: _UNLIMITED if d in unlimited else default_limit for d in self.drivers}
        self._attached = defaultdict[tuple[NodeInfo, str], Counter[str]](Counter)

    def give_slots(self, node: NodeInfo) -> None:
        for driver in self.drivers:
            node.room[slots_of(driver)] = self._limit(node, driver)

    def attach(self, node: NodeInfo, attachments: Iterable[Attachment], count: int) -> None:
        """For a pod that is bound. A negative count takes it away again."""
        for driver, volume in attachments:
            if driver in self._assumed:
                mounts = self._attached[node, driver]
                was_attached = volume in mounts
                mounts[volume] += count
                if not mounts[volume]:
                    del mounts[volume]
                node.room[slots_of(driver)] += was_attached - (volume in mounts)

    def require_where_shared(self, nodes: Sequence[NodeInfo]) -> None:
        """Call it once the bound pods are attached."""
        for driver in self.drivers:
            users = [pods for pods in self._classes if driver in pods.volumes.drivers]
            shared = {
                each for pods in users for each in pods.volumes.shared if each.driver == driver
            }
            if not shared:
                continue
            scarcest = min([self._assumed[driver], *(self.free(node, driver) for node in nodes)])
            # A rule keeps pods from being packed in bulk, so it is made only if it can refuse.
            has_own = any(driver in pods.volumes.own for pods in users)
            if scarcest < len(shared) or (has_own and scarcest < _UNLIMITED // 2):
                ledger = Ledger()
                for pods in users:
                    rule = _SharedSlots(self, ledger, driver, pods.volumes)
                    pods.rules.require(rule)
                    pods.rules.count_in(ledger, rule.add)

    def free(self, node: NodeInfo, driver: str) -> int:
        """Beside the pods that are bound."""
        return self._limit(node, driver) - len(self._attached.get((node, driver), ()))

    def is_attached(self, node: NodeInfo, attachment: Attachment) -> bool:
        return attachment.volume in self._attached.get((node, attachment.driver), ())

    def _limit(self, node: NodeInfo, driver: str) -> int:
        if (stated := self._stated.get(node.modelled_on or node.name)) is None:
            return self._assumed[driver]
        return _UNLIMITED if (limit := stated.get(driver)) is None else limit


def _without_a_limit(view: ClusterView, stated: Iterable[dict[str, int | None]]) -> set[str]:
    """The drivers that attach nothing, or that give a limit on none of their nodes."""
    pairs = {pair for limits in stated for pair in limits.items()}
    limited = {driver for driver, limit in pairs if limit is not None}
    unattached = {driver.name for driver in view.csi_drivers if not driver.spec.attach_required}
    return ({driver for driver, _ in pairs} | unattached) - limited


class _SharedSlots:
    key = EACH_NODE

    def __init__(
        self, limits: AttachLimits, ledger: Ledger, driver: str, needs: VolumeNeeds
    ) -> None:
        self._limits, self._ledger, self._driver = limits, ledger, driver
        self._own = needs.own.count(driver)
        self._shared = [each for each in needs.shared if each.driver == driver]

    def why_not(self, host: Host) -> Obstacle | None:
        wanted = self._own + len(self._not_yet_on(host))
        taken = self._ledger.counts[host.domain(EACH_NODE)]
        if wanted and taken + wanted > self._limits.free(host.node, self._driver):
            return room.insufficient([slots_of(self._driver)])
        return None

    def add(self, host: Host) -> None:
        node, new = host.domain(EACH_NODE), self._not_yet_on(host)
        self._ledger.counts[node] += self._own + len(new)
        self._ledger.counts.update((node, each) for each in new)

    def _not_yet_on(self, host: Host) -> list[Attachment]:
        node, planned = host.domain(EACH_NODE), self._ledger.counts
        return [
            each
            for each in self._shared
            if (node, each) not in planned and not self._limits.is_attached(host.node, each)
        ]

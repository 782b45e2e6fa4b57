"""What the provider and the cluster show at one moment, matched to launches."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fleetcrew.jobs.launching import adoption, nodes, promises, steps
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.kube.labels import POOL
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import budgets
from fleetcrew.planning.offers import Offers


class Stray(NamedTuple):
    node: Node
    sibling: Launch | None


class Inventory:
    def __init__(
        self, machines: Sequence[Machine], view: ClusterView, offers: Offers, now: float
    ) -> None:
        self._offers, self._now = offers, now
        ours = sorted((m for m in machines if m.launch_id), key=lambda m: m.rank, reverse=True)
        self._machines = {machine.launch_id: machine for machine in ours}
        self._strays = [machine for machine in machines if not machine.launch_id]
        # A machine that has changed its hostname has two Nodes, of which the last is alive.
        self._by_provider_id = defaultdict[str, list[Node]](list)
        for node in sorted(view.nodes, key=lambda node: node.metadata.creation_timestamp):
            if node.spec.provider_id:
                self._by_provider_id[node.spec.provider_id].append(node)
        self._labelled = {nodes.launch_id(n): n for n in view.nodes if nodes.launch_id(n)}
        self._pools = {pool.name: pool for pool in offers.pools}
        self._pods_on = defaultdict[str, list[Pod]](list)
        for pod in view.pods:
            self._pods_on[pod.node or pod.nominated_node].append(pod)
        self._pending = {pod.full_name: pod for pod in self._pods_on[""] if pod.awaits_node}
        counted = list(filter(nodes.counts_for_budgets, view.nodes))
        sizes = Counter(node.labels.get(POOL) for node in counted)
        self._disrupted = defaultdict[str, set[str]](set)
        for node in filter(nodes.is_being_disrupted, counted):
            self._disrupted[node.labels.get(POOL, "")].add(node.name)
        self._turns = defaultdict[str, dict[str, int]](dict)
        """By instance type, the order in which launches use what it can spare."""
        # A percentage of no initialized nodes would keep for ever one that never started.
        self._allowed = {
            pool.name: budgets.allowed(pool, "Empty", max(sizes[pool.name], 1), now)
            for pool in offers.pools
        }

    def unknown(self, known: Iterable[Launch]) -> Iterator[Launch]:
        """A record for each machine and Node of ours that has none."""
        for launch_id in sorted({*self._machines, *self._labelled} - {each.id for each in known}):
            machine, node = self._machines.get(launch_id), self._node_of(launch_id)
            if machine and not machine.is_gone and (machine.is_of_this_cluster or node):
                yield adoption.adopted(machine, node, self._offers, self._now)
            elif node and nodes.cordoned_at(node) is not None:  # a removal that was cut short
                yield adoption.of_node(node, "", self._offers)

    def strays(self, launches: Iterable[Launch]) -> Iterator[Stray]:
        """Their Nodes join with the taint that only we lift."""
        by_id = {each.id: each for each in launches}
        for machine in self._strays:
            node = self._last_node(machine)
            if node and nodes.awaits_registration(node) and nodes.may_register(node):
                yield Stray(node, by_id.get(machine.sibling))

    def empty_nodes(self) -> list[str]:
        """The uids of those that may be removed once they have been empty for long enough."""
        return [
            node.metadata.uid
            for node in filter(None, map(self._node_of, self._labelled))
            if steps.may_stay_empty_seconds(node, self._pools.get(node.labels.get(POOL, "")))
            and not any(map(nodes.is_work, self._pods_of(node)))
            and not nodes.was_uncordoned_by_others(node)
        ]

    def facts(
        self,
        launches: Sequence[Launch],
        timeouts: steps.Timeouts,
        empty_since: Mapping[str, float],
    ) -> Iterator[tuple[Launch, steps.Facts]]:
        """Lazily, so that each launch sees the disruptions that were begun before it."""
        unfinished = promises.unfinished_orders(launches, self._now)
        absent = {each.id for each in launches if self._node_of(each.id) is None}
        incomplete = promises.incomplete_orders(launches, absent, self._pending)
        self._queue_removals(launches)
        for launch in launches:
            node = self._node_of(launch.id)
            pool = node.labels.get(POOL, "") if node else launch.pool
            others = self._disrupted[pool] - {node.name if node else ""}
            is_under_way = bool(node and nodes.cordoned_at(node) is not None)
            yield (
                launch,
                steps.Facts(
                    now=self._now,
                    timeouts=timeouts,
                    machine=self._within_spare(self._machine_of(launch)),
                    node=node,
                    pods=self._pods_of(node) if node else (),
                    pending=self._pending,
                    has_order_joined=launch.planned_at not in unfinished,
                    is_order_incomplete=launch.planned_at in incomplete,
                    pool=self._pools.get(pool),
                    empty_since=empty_since.get(node.metadata.uid) if node else None,
                    may_disrupt=self._allowed.get(pool, 0) > (0 if is_under_way else len(others)),
                ),
            )

    def begin_disruption(self, node: Node) -> None:
        self._disrupted[node.labels.get(POOL, "")].add(node.name)
        self._queue(nodes.launch_id(node))

    def _queue_removals(self, launches: Sequence[Launch]) -> None:
        """Those that are under way. The condemned come first, since they cannot turn back."""
        others = []
        for launch in launches:
            node = self._node_of(launch.id)
            is_unused = node is None or nodes.awaits_registration(node)
            is_cordoned = node and nodes.cordoned_at(node) is not None
            if node and nodes.is_condemned(node):
                self._queue(launch.id)
            elif is_cordoned or (is_unused and launch.removal == "Deleting"):
                others.append(launch.id)
        for launch_id in others:
            self._queue(launch_id)

    def _queue(self, launch_id: str) -> None:
        if (machine := self._machines.get(launch_id)) and not machine.is_leaving:
            turns = self._turns[machine.instance_type]
            turns.setdefault(launch_id, len(turns))

    def _within_spare(self, machine: Machine | None) -> Machine | None:
        if machine is None:
            return None
        turns = self._turns[machine.instance_type]
        is_spare = turns.get(machine.launch_id, len(turns)) < machine.spare
        return machine if is_spare else replace(machine, is_removable=False)

    def _node_of(self, launch_id: str) -> Node | None:
        """A label can be copied, so the provider's word comes first."""
        if (machine := self._machines.get(launch_id)) is None:
            return self._labelled.get(launch_id)
        node = self._last_node(machine)
        return node if node and nodes.launch_id(node) in ("", launch_id) else None

    def _last_node(self, machine: Machine) -> Node | None:
        return next(reversed(self._by_provider_id.get(machine.provider_id, [])), None)

    def _machine_of(self, launch: Launch) -> Machine | None:
        """A tag can be copied too, onto a machine of another cluster."""
        machine = self._machines.get(launch.id)
        if machine is None or machine.is_of_this_cluster:
            return machine
        return machine if launch.provider_id in ("", machine.provider_id) else None

    def _pods_of(self, node: Node) -> list[Pod]:
        """Those of every Node of its machine."""
        alike = self._by_provider_id.get(node.spec.provider_id, [node])
        return [pod for each in alike for pod in self._pods_on.get(each.name, ())]

"""What kube-scheduler would do with a view's pending pods on today's nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from fleetcrew.kube import resources
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.model.pod import Pod
from fleetcrew.model.policies import NAMESPACE
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling import daemons, equivalence, filters, nominations
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import room
from fleetcrew.scheduling.node_info import Host, NodeInfo
from fleetcrew.scheduling.node_table import NodeTable
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.search import HostSearch
from fleetcrew.scheduling.topology.affinity import Attraction
from fleetcrew.scheduling.topology.index import Topology
from fleetcrew.scheduling.volumes import contention
from fleetcrew.scheduling.volumes.attach_limits import AttachLimits
from fleetcrew.scheduling.volumes.claims import Claims


class Scheduler:
    """A node is named by its index in `nodes`."""

    def __init__(
        self, view: ClusterView, options: Options, replacements: Sequence[Pod] = ()
    ) -> None:
        """The replacements are pending pods that stand for bound ones, as in a `Layout`."""
        self._view = view = nominations.resolved(view)
        avoids = options.avoids_failing_nodes
        self.nodes = [
            NodeInfo.of(node, is_avoided=avoids and (node.is_down or node.is_leaving))
            for node in view.nodes
        ]
        self._claims, self._daemons = Claims(view, replacements), daemons.of(view)
        self._templates = dict.fromkeys(pod.template for pod in view.pods)
        self._templates |= dict.fromkeys(daemon.pods.template for daemon in self._daemons)
        pending = [*(pod for pod in view.pods if pod.awaits_node), *replacements]
        self.classes = equivalence.classes(
            pending, self._templates, self._claims, options.scheduler_names
        )
        placeable = [pods for pods in self.classes if not pods.obstacle]
        self._topology = Topology(placeable, self._templates, self.nodes, view.namespace_labels)
        self._attach_limits = AttachLimits(view, placeable, options.max_volumes_per_node)
        self._due = defaultdict[NodeInfo, list[Pod]](list)
        """The DaemonSets' pods that a node lacks, and that count as if it had them."""
        self._fill_nodes()
        self._attach_limits.require_where_shared(self.nodes)
        contention.require(placeable)
        self.table = NodeTable(self.nodes, placeable)

        self.left = Counter({pods: len(pods.pods) for pods in self.classes})
        self.placed = {pods: Counter[int]() for pods in self.classes}
        self.order_matters: set[EquivalenceClass] = set()
        """The classes whose count may differ if kube-scheduler picks other nodes than we did."""

    def why_not(self, pods: EquivalenceClass, index: int) -> Obstacle | None:
        node = self.nodes[index]
        return (
            pods.obstacle
            or filters.first_obstacle(filters.FIXED + filters.ROOM, pods, node)
            or pods.rules.why_not(Host(node))
        )

    def assume(self, pods: EquivalenceClass, index: int, count: int = 1) -> None:
        """The caller has checked that it may. Pods with rules come one at a time."""
        self.nodes[index].take(pods.request, pods.ports, count)
        pods.rules.add(Host(self.nodes[index]))
        self.placed[pods][index] += count
        self.left[pods] -= count

    def count_bound(self, bound: Sequence[Pod], index: int, count: int) -> None:
        """With -1, take these pods off their node as preemption would. With 1, put them back."""
        for pod in bound:
            self._count(pod, self.nodes[index], count)
        self.table.refresh(index)

    def furnish(self, candidate: NodeInfo) -> None:
        """Give a node that could be bought its volume slots and its DaemonSets' pods."""
        self._attach_limits.give_slots(candidate)
        for daemon in self._daemons:
            if daemon.selects(candidate):
                candidate.take(daemon.pods.request, daemon.pods.ports)
                for tally in self._topology.tallies_of(daemon.pods.template):
                    tally.daemons[candidate] += 1

    def schedule_all(self) -> None:
        """Pods that wait for others get another try whenever some have been placed."""
        self._keep_promises()
        queue = sorted((pods for pods in self.classes if not pods.obstacle), key=self._rank)
        while queue:
            before = self.left.total()
            for pods in queue:
                self.schedule(pods)
            is_stuck = self.left.total() == before
            queue = [p for p in queue if not is_stuck and self.left[p] and (p.is_ruled or p.after)]

    def schedule(self, pods: EquivalenceClass, most: int | None = None) -> None:
        if not self.left[pods] or pods.obstacle or (pods.after and self.left[pods.after]):
            return
        search = HostSearch(
            pods.rules,
            self._queues(pods),
            lambda index: Host(self.nodes[index]),
            lambda index: not filters.first_obstacle(filters.ROOM, pods, self.nodes[index]),
        )
        used, spared = set(), 0 if most is None else max(self.left[pods] - most, 0)
        while self.left[pods] > spared and (index := search.find()) is not None:
            is_single = pods.is_ruled or pods.ports
            count = 1 if is_single else room.copies(self.nodes[index].room, pods.request).replicas
            self.assume(pods, index, min(count, self.left[pods] - spared))
            used.add(index)
        for index in used:
            self.table.refresh(index)

    def explain(self, pods: EquivalenceClass) -> str:
        """Why no more of these pods run: how many nodes each filter removes."""
        if pods.obstacle:
            return pods.obstacle.message
        if pods.after and self.left[pods.after]:
            return "it is created only once the pods before it run"
        if not self.nodes:
            return ""
        found = self.table.obstacles(pods)
        for indexes in self.table.with_room(pods):
            if obstacle := pods.rules.why_not_in_domain(Host(self.nodes[indexes[0]])):
                found[obstacle] += len(indexes)
            else:
                found.update(filter(None, (self.why_not(pods, index) for index in indexes)))
        by_count = sorted(found.items(), key=lambda pair: (-pair[1], pair[0]))
        causes = ", ".join(f"{count:,} {obstacle.message}" for obstacle, count in by_count)
        return f"0/{len(self.nodes):,} nodes are available: {causes}"

    def reading_warnings(self) -> Iterator[str]:
        yield from self._claims.warnings
        terms = (term for template in self._templates for term in template.spec.required_terms)
        selects_namespaces = any(t.namespace_selector not in (None, LabelSelector()) for t in terms)
        if self.classes and selects_namespaces and NAMESPACE in self._view.unknown:
            yield "No Namespaces were read, so a namespaceSelector sees only their names."

    def warnings(self) -> Iterator[str]:
        yield from self.reading_warnings()
        if any(self.left[pods] for pods in self.order_matters):
            yield (
                "How many run depends on which nodes kube-scheduler picks first, because of "
                "affinity among the pods or several spread constraints."
            )
        nodes = {index: self._view.nodes[index] for used in self.placed.values() for index in used}
        if failing := sorted(n.name for n in nodes.values() if n.is_down or n.is_leaving):
            yield (
                f"Some pods would be bound to nodes that are down or being deleted, such as "
                f"{failing[0]}, since no taint keeps them off."
            )

    def _keep_promises(self) -> None:
        """The plan that bought the node has checked the rules, in an order of its own."""
        if not (promised := [p for p in +self.left if p.promised_node and not p.obstacle]):
            return
        indexes = {node.name: index for index, node in enumerate(self.nodes)}
        for pods in promised:
            if (index := indexes.get(pods.promised_node)) is not None:
                for _ in range(self.left[pods]):
                    self.assume(pods, index)
                self.table.refresh(index)

    def _fill_nodes(self) -> None:
        by_name = {node.name: node for node in self.nodes}
        for node in self.nodes:
            self._attach_limits.give_slots(node)
        for pod in self._view.pods:
            if on := by_name.get(pod.node):
                on.pods.append(pod)
                self._count(pod, on, 1)
        for node in self.nodes if self._daemons else ():
            present = {daemons.key_of(pod.template) for pod in node.pods}
            is_starting = node.name in self._view.starting_nodes
            for daemon in (each for each in self._daemons if each.key not in present):
                if daemon.selects(node) if is_starting else daemon.is_due_on(node):
                    self._due[node].append(due := Pod(name="", template=daemon.pods.template))
                    self._count(due, node, 1)

    def _count(self, pod: Pod, node: NodeInfo, count: int) -> None:
        node.take(pod.template.request, pod.template.host_ports, count)
        self._tally(pod, node, count)
        if pod.claims and self._attach_limits.drivers:
            self._attach_limits.attach(node, self._claims.attachments_of(pod), count)

    def _tally(self, pod: Pod, node: NodeInfo, count: int) -> None:
        for tally in self._topology.tallies_of(pod.template):
            if tally.counts_terminating or not pod.deleted_at:
                tally.add(Host(node), count)

    def _rank(self, pods: EquivalenceClass) -> tuple[int, int, bool, list[int]]:
        """By priority, then those with the fewest nodes to choose from, then the largest."""
        while pods.after and not pods.after.obstacle:
            pods = pods.after
        choices = int(self.table.admitting(pods).sum())
        # Even where today's nodes offer both the same, a new node suits this one more easily.
        is_free = not (
            pods.spec.node_selector or pods.spec.node_affinity or pods.volumes.node_affinities
        )
        return -pods.spec.priority, choices, is_free, (-self.table.need[pods]).tolist()

    def _queues(self, pods: EquivalenceClass) -> list[list[int]]:
        queues = self.table.with_room(pods)
        rules = pods.rules.by_domain + pods.rules.by_node
        is_first = any(isinstance(rule, Attraction) and rule.is_first for rule in rules)
        has_a_choice = sum(map(len, queues)) > 1
        if has_a_choice and (is_first or len(pods.spec.hard_spreads) > 1):
            self.order_matters.add(pods)
        if is_first:
            # The others must follow the first pod, and kube-scheduler favours the emptiest node.
            queues = [sorted(queue, key=lambda i: self._crowding(pods, i)) for queue in queues]
            queues.sort(key=lambda queue: self._crowding(pods, queue[0]))
        return queues

    def _crowding(self, pods: EquivalenceClass, index: int) -> float:
        """The opposite of kube-scheduler's LeastAllocated score."""
        size = resources.amounts(self._view.nodes[index].allocatable())
        free = resources.minus(self.nodes[index].room, pods.request)
        return -sum(free.get(name, 0) / size[name] for name in ("cpu", "memory") if size.get(name))

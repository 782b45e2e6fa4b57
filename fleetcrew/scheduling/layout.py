"""A cluster in which pods are moved, and nodes closed, removed or added, on paper.

Every change can be undone and costs only what it touches, so thousands of questions can be put to
one cluster: what losing each node does, or what each would save by going.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.kube.taints import Taint
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling import filters
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import Host, NodeInfo
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler
from fleetcrew.scheduling.search import HostSearch

# Of each domain. A few pods are tried on these first, which spares a look at every node.
_ROOMIEST = 64


def is_movable(pod: Pod) -> bool:
    """Whether it runs on a node, and neither belongs to that node nor is leaving anyway."""
    return bool(pod.node) and not (pod.template.is_tied_to_a_node or pod.deleted_at)


class Layout(Scheduler):
    """Its classes are those of the movable pods. The cluster's pending pods are left out."""

    def __init__(self, view: ClusterView, options: Options, among: Iterable[Pod]) -> None:
        """Only the movable pods `among` these can be lifted."""
        bound = {pod.as_pending(): pod for pod in among if is_movable(pod)}
        super().__init__(view.without_plans(), options, list(bound))
        self.class_of = {bound[pod]: pods for pods in self.classes for pod in pods.pods}
        self.index_of = {node.name: index for index, node in enumerate(self.nodes)}
        self.place_of = {p: self.index_of[p.node] for p in self.class_of if p.node in self.index_of}
        """Of each movable pod that is not lifted."""
        # Which nodes admit a class is kept, so it must be found before any node is closed.
        for pods in (each for each in self.classes if not each.obstacle):
            self.table.admitting(pods)
        self._undoings: list[Callable[[], None]] = []
        self._ranks: dict[EquivalenceClass, tuple[int, int, bool, list[int]]] = {}
        self._roomiest: dict[Hashable, list[list[int]]] = {}

    def tenants(self, index: int) -> list[Pod]:
        """The movable pods that are on a node now."""
        return [pod for pod in self.nodes[index].pods if pod in self.class_of]

    def has_claim_for_one_pod(self, pod: Pod) -> bool:
        claims = pod.as_pending().claims if pod.claims else ()
        return any(self._claims.admits_one_pod((pod.namespace, name)) for name in claims)

    def mark(self) -> int:
        return len(self._undoings)

    def roll_back(self, mark: int) -> None:
        while len(self._undoings) > mark:
            self._undoings.pop()()

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        """Undo on leaving whatever was done within."""
        mark = self.mark()
        try:
            yield
        finally:
            self.roll_back(mark)

    def on_roll_back(self, undo: Callable[[], None]) -> None:
        self._undoings.append(undo)

    def lift(self, pod: Pod) -> None:
        index = self.place_of.pop(pod)
        self._take_off(pod, index)
        self._undoings.append(lambda: self._set_down(pod, index))

    def put(self, pod: Pod, index: int) -> None:
        """The caller has checked that it may."""
        self._set_down(pod, index)
        self._undoings.append(lambda: self._take_off(pod, self.place_of.pop(pod)))

    def leave_terminating(self, pod: Pod, index: int) -> None:
        """A copy of a lifted pod, which nobody confirms to be gone: a spread overlooks it."""
        left = replace(pod, deleted_at="on paper", claims=())
        self._set_down(left, index)
        self._undoings.append(lambda: self._take_off(left, index))

    def close(self, index: int, taints: Sequence[Taint]) -> None:
        """It takes no more pods. It stays a domain, unless a spread honours these taints."""
        node = self.nodes[index]
        before = node.taints

        def become(now: Sequence[Taint], mark: Callable[[int], None]) -> None:
            self._count_node(node, -1)
            node.taints = now
            self._count_node(node, 1)
            mark(index)
            self.table.refresh(index)

        become((*before, *taints), self.table.closed.add)
        self._undoings.append(lambda: become(before, self.table.closed.remove))

    def remove(self, index: int) -> None:
        """Delete a closed node, with the pods that are left on it."""
        self._count_node(node := self.nodes[index], -1)
        self._undoings.append(lambda: self._count_node(node, 1))

    def add(self, furnished: NodeInfo) -> int:
        """A new node like a candidate that `furnish` has been given."""
        index = len(self.nodes)
        node = NodeInfo(
            name=(name := f"(new) {index}"),
            labels={**furnished.labels, HOSTNAME: name},
            taints=furnished.taints,
            room=dict(furnished.room),
            ports=Counter(furnished.ports),
            modelled_on=furnished.modelled_on,
        )
        starting = (daemon for daemon in self._daemons if daemon.selects(furnished))
        self._due[node] = [Pod(name="", template=daemon.pods.template) for daemon in starting]
        self.nodes.append(node)
        self._count_node(node, 1)

        def undo() -> None:
            self._count_node(self.nodes.pop(), -1)
            del self._due[node]
            self.table.shorten()

        self._undoings.append(undo)
        return index

    def pencil_in(self, pod: Pod, candidate: NodeInfo) -> None:
        """Count a lifted pod in a candidate's zone and other domains, but on no node."""
        tallies = [t for t in self._topology.tallies_of(pod.template) if t.key != HOSTNAME]

        def count(pods: int) -> None:
            for tally in tallies:
                tally.add(Host(candidate), pods)

        count(1)
        self._undoings.append(lambda: count(-1))

    def takes(self, pod: Pod, index: int) -> bool:
        return index not in self.table.closed and not self.why_not(self.class_of[pod], index)

    def put_all(self, targets: Mapping[Pod, int]) -> list[Pod]:
        """As many as their nodes take, in some order. Gives that order."""
        waiting, done = list(targets), list[Pod]()
        while waiting:
            for pod in waiting:
                if self.takes(pod, targets[pod]):
                    self.put(pod, targets[pod])
                    done.append(pod)
            before, waiting = waiting, [pod for pod in waiting if pod not in self.place_of]
            if len(waiting) == len(before):
                break
        return done

    def in_turn(self, lifted: Iterable[Pod]) -> list[tuple[EquivalenceClass, list[Pod]]]:
        """By class, in the order in which `schedule_all` would take them."""
        alike = defaultdict[EquivalenceClass, list[Pod]](list)
        for pod in lifted:
            alike[self.class_of[pod]].append(pod)
        for pods in alike.keys() - self._ranks.keys():
            self._ranks[pods] = self._rank(pods)
        return sorted(alike.items(), key=lambda pair: self._ranks[pair[0]])

    def place(self, alike: Sequence[Pod], queues: Iterable[Iterable[int]]) -> list[Pod]:
        """Each on the first node of `table.by_domain` that takes it. Gives those that are left."""
        pods, nodes, closed = self.class_of[alike[0]], self.nodes, self.table.closed
        search = HostSearch(
            pods.rules,
            queues,
            lambda index: Host(nodes[index]),
            lambda i: i not in closed and not filters.first_obstacle(filters.ROOM, pods, nodes[i]),
        )
        for done, pod in enumerate(alike):
            if (index := search.find()) is None:
                return list(alike[done:])
            self.put(pod, index)
        return []

    def place_anywhere(self, alike: Sequence[Pod]) -> list[Pod]:
        return self.place(alike, self._queues(self.class_of[alike[0]]))

    def roomiest(self, pods: EquivalenceClass) -> list[list[int]]:
        """A few admitting nodes of each domain, which had much room when this was first asked."""
        need, keys = self.table.need[pods], frozenset(rule.key for rule in pods.rules.by_domain)
        if (key := (pods.placement, keys, (need > 0).tobytes())) not in self._roomiest:
            indexes = np.flatnonzero(self.table.admitting(pods))
            room = self.table.room[indexes][:, need > 0]
            shares = (room / np.maximum(room.max(axis=0, initial=0), 1)).min(axis=1)
            queues = self.table.by_domain(pods, indexes[np.argsort(-shares, kind="stable")])
            self._roomiest[key] = [queue[:_ROOMIEST] for queue in queues]
        return self._roomiest[key]

    def _set_down(self, pod: Pod, index: int) -> None:
        self.nodes[index].pods.append(pod)
        self.count_bound([pod], index, 1)
        if pod in self.class_of:
            self.place_of[pod] = index

    def _take_off(self, pod: Pod, index: int) -> None:
        self.nodes[index].pods.remove(pod)
        self.count_bound([pod], index, -1)

    def _count_node(self, node: NodeInfo, count: int) -> None:
        if count > 0:
            self._topology.count_node(node, 1)
        for pod in (*node.pods, *self._due.get(node, ())):
            self._tally(pod, node, count)
        if count < 0:
            self._topology.count_node(node, -1)

"""Where a job's objects come from. A caller never asks which kind of source it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from fleetcrew.errors import JobError
from fleetcrew.kube import pod_sizes
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.pods import POD, TERMINAL_PHASES, UNFINISHED
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import ApiType
from fleetcrew.model import outlines
from fleetcrew.model.node import NODE, Node
from fleetcrew.model.node_room import NodeRoom
from fleetcrew.model.outlines import PodOutline
from fleetcrew.model.pod import Pod
from fleetcrew.model.pod_reader import PodObject, PodReader

T = TypeVar("T")
R = TypeVar("R")

Requested = Mapping[str, Amounts]
"""What the pods request, by node. Unbound pods are under the empty name."""


class ListForbiddenError(JobError):
    """The role may not list a type."""


class Source(ABC):
    is_live: bool
    """A live cluster has a clock and a scheduler, and an object that it lacks does not exist."""
    observed_at: float | None = None
    """The moment that the oldest of its answers shows. None if each was read when it was asked."""
    _most_nodes_read_singly: float = 20
    """For more nodes, one list of all pods is cheaper than a list for each."""

    @abstractmethod
    def reduce(self, listing: Listing[T], reducer: Callable[[Iterable[T]], R]) -> R:
        """Give the listed objects to `reducer`, which is called afresh if the list restarts."""

    def may_lag(self) -> bool:
        """Whether an answer could now show a moment before it was asked for."""
        return False

    def stop_lagging(self) -> None:  # noqa: B027 - most sources never lag
        """From now on, no answer may. A decision to write needs that."""

    def objects(self, api_type: ApiType, shape: type[T], namespace: str | None = None) -> list[T]:
        """Empty if the type is not served."""
        return self.reduce(Listing(api_type, shape, namespace), list)

    def nodes(self) -> Sequence[Node]:
        return self.objects(NODE, Node)

    def pods(self) -> Sequence[Pod]:
        """Those that have not finished."""
        return self.reduce(
            Listing(POD, PodObject, field_selector=UNFINISHED),
            lambda listed: self._reader.read_all(
                each for each in listed if each.status.phase not in TERMINAL_PHASES
            ),
        )

    def pods_on(self, node: str) -> Sequence[Pod]:
        """With those that have finished."""
        return self.reduce(
            Listing(POD, PodObject, field_selector=f"spec.nodeName={node}"),
            lambda listed: self._reader.read_all(p for p in listed if p.spec.node_name == node),
        )

    def pods_on_each(self, nodes: Collection[str]) -> Mapping[str, Sequence[Pod]]:
        """Those that have not finished."""
        if len(nodes) <= self._most_nodes_read_singly:
            return {node: [p for p in self.pods_on(node) if not p.is_terminal] for node in nodes}
        by_node: dict[str, list[Pod]] = {node: [] for node in nodes}
        listing = Listing(POD, PodObject, field_selector=UNFINISHED)
        for pod in self.reduce(
            listing,
            lambda listed: self._reader.read_all(p for p in listed if p.spec.node_name in by_node),
        ):
            by_node[pod.node].append(pod)
        return by_node

    # The next five give one moment where the source can, and otherwise read in a safe order.

    def nodes_and_pods(self) -> tuple[Sequence[Node], Sequence[Pod]]:
        return self.objects(NODE, Node), self.pods()

    def last_nodes_and_pods(self) -> tuple[Sequence[Node], Sequence[Pod]] | None:
        """A copy of any age, for a cluster that is down. `observed_at` then gives its time."""
        return None

    def nodes_and_requested(self) -> tuple[Sequence[Node], Requested]:
        return self.objects(NODE, Node), self._requested()

    def rooms_and_requested(self) -> tuple[Sequence[NodeRoom], Requested]:
        return [NodeRoom.of(node) for node in self.nodes()], self._requested()

    def nodes_and_outlines(
        self, reducer: Callable[[Iterable[PodOutline]], R]
    ) -> tuple[Sequence[Node], R]:
        # Pods come first, or those of a node that joins meanwhile would seem to have lost theirs.
        reduced = self.reduce(outlines.LISTING, lambda listed: reducer(outlines.of_listed(listed)))
        return self.nodes(), reduced

    def _requested(self) -> Requested:
        """No pod is kept, so this stays small."""
        return self.reduce(pod_sizes.LISTING, pod_sizes.requested_by_node)

    @cached_property
    def _reader(self) -> PodReader:
        return PodReader(has_scheduler=self.is_live)

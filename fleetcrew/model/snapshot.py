"""Objects that were saved, or written by hand, as a source."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import replace

from fleetcrew.errors import JobError, invalid, placed, quoted
from fleetcrew.kube import object_lists, values
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.object_lists import Item
from fleetcrew.kube.pods import POD
from fleetcrew.kube.values import ApiType
from fleetcrew.model.node import NODE, Node
from fleetcrew.model.pod import Pod
from fleetcrew.model.pod_reader import PodObject
from fleetcrew.model.source import Source

T = TypeVar("T")
R = TypeVar("R")

_Keys = dict[str, tuple[str, ...]]
_UNREAD_OF_NODES: _Keys = {
    "metadata": ("labels", "annotations"),
    "spec": ("taints", "unschedulable"),
}
_UNREAD_OF_PODS: _Keys = {
    "spec": ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
}


class Snapshot(Source):
    is_live = False
    _most_nodes_read_singly = math.inf

    def __init__(self, objects: Iterable[Any], place: str = "objects") -> None:
        self._by_kind: dict[str, list[Item]] = defaultdict(list)
        for item in object_lists.flatten(objects, place):
            self._by_kind[item.kind].append(item)

    def reduce(self, listing: Listing[T], reducer: Callable[[Iterable[T]], R]) -> R:
        return reducer(
            _converted(item, listing.shape, name)
            for (namespace, name), item in self.items(listing.api_type).items()
            if listing.namespace in (None, namespace)
        )

    def items(self, api_type: ApiType) -> dict[tuple[str, str], Item]:
        """The objects of one type by namespace and name. Of two with one name, the last counts."""
        return {
            _identity(item, api_type): item
            for item in self._by_kind.get(api_type.kind, ())
            if item.is_a(api_type)
        }

    def nodes(self) -> Sequence[Node]:
        return self._leniently(NODE, Node, _UNREAD_OF_NODES)

    def pods_on(self, node: str) -> Sequence[Pod]:
        return self._reader.read_all(self._pods_by_node.get(node, ()))

    @cached_property
    def _pods_by_node(self) -> dict[str, list[PodObject]]:
        by_node = defaultdict(list)
        for pod in self._leniently(POD, PodObject, _UNREAD_OF_PODS):
            by_node[pod.spec.node_name].append(pod)
        return by_node

    def _leniently(self, api_type: ApiType, shape: type[T], unread: _Keys) -> list[T]:
        """A job that places no pod is not failed by a slip in a field that it never reads."""
        found = []
        for (_, name), item in self.items(api_type).items():
            try:
                found.append(_converted(item, shape, name))
            except JobError:
                found.append(
                    _converted(replace(item, body=_without(item.body, unread)), shape, name)
                )
        return found


def _without(body: dict[str, Any], unread: _Keys) -> dict[str, Any]:
    return body | {
        part: {key: value for key, value in body[part].items() if key not in keys}
        for part, keys in unread.items()
        if isinstance(body.get(part), dict)
    }


def _identity(item: Item, api_type: ApiType) -> tuple[str, str]:
    named = _converted(item, values.Object)
    if not named.name:
        raise invalid(f"{item.place}: this {item.kind} needs `metadata.name`")
    return named.namespace if api_type.namespaced else "", named.name


def _converted(item: Item, shape: type[T], name: str = "") -> T:
    try:
        return values.convert(item.body, shape)
    except JobError as error:
        raise placed(error, f"{item.kind} {quoted(name)}" if name else item.place) from None

"""The model as tables of bytes, which follow a cluster change by change. The mirror stores them.

A copy remembers only what it needs to rewrite a row, and gives out the rows that have changed.
"""

import functools
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import xxhash
from isal import isal_zlib
from msgspec.structs import astuple, force_setattr, replace

from fleetcrew.kube import redaction
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.pods import POD, TERMINAL_PHASES, UNFINISHED
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.values import ApiType
from fleetcrew.model.node import NODE, Node
from fleetcrew.model.node_room import NodeRoom
from fleetcrew.model.pod import Pod
from fleetcrew.model.pod_reader import PodObject, PodReader, Shared

T = TypeVar("T")

Table = Mapping[bytes, bytes]
Changes = dict[str, dict[str, bytes | None]]
"""By table and row. None deletes a row."""

NODES, ROOMS, PODS, TEMPLATES, SUMS = "nodes", "rooms", "pods", "templates", "sums"
# A reader keeps each template that it has seen, and a long watch sees ever more.
_TEMPLATES_A_READER = 1000


class _PackedPod(Pod, frozen=True, kw_only=True, eq=False, gc=False, array_like=True):
    template: int  # type: ignore[assignment]
    """Its row's number, until `pods` puts the template in its place."""


@functools.cache
def layout() -> str:
    """Differs between releases that read other fields, so that neither trusts the other's copy."""
    shapes = msgspec.inspect.multi_type_info([Node, NodeRoom, _PackedPod, Shared])
    return xxhash.xxh3_64_hexdigest(repr(shapes).encode())


class Copy(ABC, Generic[T]):
    listing: Listing[T]
    tables: tuple[str, ...]

    def __init__(self) -> None:
        self._changes: Changes = defaultdict(dict)
        self.has_news = False
        """Set by a change to anything that a job reads. Whoever takes note of it clears it."""
        self.has_new_unschedulable = False

    @abstractmethod
    def put(self, item: T) -> None: ...

    @abstractmethod
    def remove(self, item: T) -> None: ...

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, defaultdict(dict)
        return changes


class NodeCopy(Copy[Node]):
    listing = Listing(NODE, Node)
    tables = (NODES, ROOMS)

    def __init__(self) -> None:
        super().__init__()
        self._digests: dict[str, int] = {}

    def put(self, item: Node) -> None:
        annotations = redaction.safe_annotations(item.metadata.annotations)
        node = replace(item, metadata=replace(item.metadata, annotations=annotations))
        self._changes[NODES][node.name] = msgspec.json.encode(node)
        # A heartbeat changes only the version.
        timeless = replace(node, metadata=replace(node.metadata, resource_version=""))
        digest = hash(msgspec.json.encode(timeless))
        if self._digests.get(node.name) != digest:
            self._changes[ROOMS][node.name] = msgspec.json.encode(NodeRoom.of(node))
            self._digests[node.name], self.has_news = digest, True

    def remove(self, item: Node) -> None:
        self._changes[NODES][item.name] = self._changes[ROOMS][item.name] = None
        self._digests.pop(item.name, None)
        self.has_news = True


class ObjectCopy(Copy[dict[str, Any]]):
    """Whole objects of a type without namespaces. Their versions tell a reader what to fetch."""

    def __init__(self, api_type: ApiType) -> None:
        super().__init__()
        self.listing, self.tables = Listing(api_type, dict[str, Any]), tables_of(api_type)

    def put(self, item: dict[str, Any]) -> None:
        version = Fields(item).at("metadata").text("resourceVersion")
        self._change(item, msgspec.json.encode(redaction.redacted(item)), version.encode())

    def remove(self, item: dict[str, Any]) -> None:
        self._change(item, None, None)

    def _change(self, item: dict[str, Any], *rows: bytes | None) -> None:
        for table, row in zip(self.tables, rows, strict=True):
            self._changes[table][Fields(item).at("metadata").text("name")] = row


def tables_of(api_type: ApiType) -> tuple[str, str]:
    """That of an ObjectCopy's objects, and that of their versions."""
    return api_type.plural, f"{api_type.plural}-versions"


class _Held(NamedTuple):
    node: str
    template: int
    request: Amounts
    awaits_node: bool
    row: bytes


class PodCopy(Copy[PodObject]):
    """A node's pods are one row, since a row for each pod would cost Redis several times more."""

    listing = Listing(POD, PodObject, field_selector=UNFINISHED)
    tables = (PODS, TEMPLATES, SUMS)

    def __init__(self) -> None:
        super().__init__()
        self._held: dict[str, _Held] = {}
        self._rows = defaultdict[str, dict[str, bytes]](dict)
        self._sums = defaultdict[str, Counter[str]](Counter)
        self._replicas = Counter[int]()
        self._changed_nodes: set[str] = set()
        self._reader, self._templates_read = PodReader(has_scheduler=True), 0

    def put(self, item: PodObject) -> None:
        if item.status.phase in TERMINAL_PHASES:
            self.remove(item)
            return
        shared = Shared.of(item)
        number = xxhash.xxh3_64_intdigest(identity := msgspec.json.encode(shared))
        pod = self._reader.read_replica(item, shared, identity)
        annotations = redaction.safe_annotations(item.metadata.annotations)
        row = msgspec.json.encode(astuple(replace(pod, template=number, annotations=annotations)))
        before = self._held.get(name := pod.full_name)
        if before and before.row == row:
            return
        if number not in self._replicas:
            self._add_template(number, identity, pod.template.request)
        self._replicas[number] += 1
        self._drop(name)
        self._held[name] = _Held(pod.node, number, pod.template.request, pod.awaits_node, row)
        self._rows[pod.node][name] = row
        self._sums[pod.node].update(pod.template.request)
        self._changed_nodes.add(pod.node)
        self.has_news = True
        self.has_new_unschedulable |= pod.awaits_node and not (before and before.awaits_node)

    def remove(self, item: PodObject) -> None:
        self._drop(f"{item.namespace}/{item.name}")

    def take_changes(self) -> Changes:
        for node in self._changed_nodes:
            if rows := self._rows[node].values():
                self._changes[PODS][node] = isal_zlib.compress(b"[%b]" % b",".join(rows), 1)
                self._changes[SUMS][node] = msgspec.json.encode(dict(+self._sums[node]))
            else:
                self._changes[PODS][node] = self._changes[SUMS][node] = None
                del self._rows[node], self._sums[node]
        self._changed_nodes.clear()
        return super().take_changes()

    def _add_template(self, number: int, identity: bytes, request: Amounts) -> None:
        self._changes[TEMPLATES][str(number)] = msgspec.json.encode(
            [msgspec.Raw(identity), request]
        )
        self._templates_read += 1
        if self._templates_read % _TEMPLATES_A_READER == 0:
            self._reader = PodReader(has_scheduler=True)

    def _drop(self, name: str) -> None:
        if (held := self._held.pop(name, None)) is None:
            return
        del self._rows[held.node][name]
        self._sums[held.node].subtract(held.request)
        self._changed_nodes.add(held.node)
        self._replicas[held.template] -= 1
        if not self._replicas[held.template]:
            del self._replicas[held.template]
            self._changes[TEMPLATES][str(held.template)] = None
        self.has_news = True


def nodes(table: Table) -> list[Node]:
    """By name, as a list gives them."""
    decode = msgspec.json.Decoder(Node).decode
    return [decode(table[name]) for name in sorted(table)]


def rooms(table: Table) -> list[NodeRoom]:
    return list(map(msgspec.json.Decoder(NodeRoom).decode, table.values()))


def sums(table: Table) -> dict[str, Amounts]:
    decode = msgspec.json.Decoder(Amounts).decode
    return {node.decode(): decode(row) for node, row in table.items()}


def pods(table: Table, template_table: Table) -> list[Pod]:
    """In no order."""
    decode_shared = msgspec.json.Decoder(tuple[Shared, Amounts]).decode
    templates = {int(n): Shared.template(*decode_shared(row)) for n, row in template_table.items()}
    decode, found = msgspec.json.Decoder(list[_PackedPod]).decode, list[Any]()
    for row in table.values():
        found += decode(isal_zlib.decompress(row))
    for pod in found:
        force_setattr(pod, "template", templates[pod.template])
    return found

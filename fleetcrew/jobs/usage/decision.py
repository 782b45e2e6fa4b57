"""Sums pods, or nodes, into priced rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from fleetcrew.errors import quoted
from fleetcrew.jobs.usage import measured, shares
from fleetcrew.jobs.usage.holders import UNNAMED, Holder
from fleetcrew.jobs.usage.measured import Measured, Used
from fleetcrew.jobs.usage.request import OF_NODES, UsageRequest
from fleetcrew.jobs.usage.result import UsageResult, UsageRow, UsageTaint
from fleetcrew.jobs.usage.shares import MICROS_PER_UNIT, Tariff
from fleetcrew.kube import readable, resources
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.taints import Taint
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node
from fleetcrew.planning.prices import book as price_book
from fleetcrew.planning.prices.book import PriceBook


@dataclass
class _Sums:
    """Of one row."""

    requested: Amounts = field(default_factory=dict)
    used: Used = field(default_factory=dict)
    picos: int = 0
    has_price: bool = False
    nodes: int = 0
    allocatable: Amounts = field(default_factory=dict)
    schedulable: Amounts = field(default_factory=dict)
    taints: Counter[str] = field(default_factory=Counter)

    def add(self, requested: Amounts, used: Used | None, picos: int | None) -> None:
        resources.add_to(self.requested, requested)
        if used:
            resources.add_to(self.used, used)
        if picos is not None:
            self.picos += picos
            self.has_price = True

    def add_room(self, node: Node, requested: Amounts) -> None:
        allocatable = resources.amounts(node.allocatable())
        self.nodes += 1
        resources.add_to(self.allocatable, allocatable)
        if node.is_ready and not node.spec.unschedulable:
            free = resources.minus(allocatable, requested)
            resources.add_to(self.schedulable, {name: max(n, 0) for name, n in free.items()})
        self.taints.update({_written(taint) for taint in node.spec.taints})

    def row(self, name: str, micros: int) -> UsageRow:
        row = UsageRow(
            name=name,
            pods=self.requested.get(resources.PODS, 0),
            requested=resources.written(self.requested | {resources.PODS: 0}),
            used=measured.written(self.used),
            hourly_price=micros / MICROS_PER_UNIT if self.has_price else None,
        )
        if not self.nodes:
            return row
        return replace(
            row,
            nodes=self.nodes,
            allocatable=resources.written(self.allocatable),
            schedulable=resources.written(self.schedulable),
            taints=[UsageTaint(*each) for each in sorted(self.taints.items())],
        )


def decide(
    request: UsageRequest,
    nodes: Sequence[Node],
    pods: Sequence[Holder],
    metrics: Measured,
    book: PriceBook,
    group_label: str | None,
) -> UsageResult:
    asked = [pod for pod in pods if request.namespace in (None, pod.namespace)]
    if request.namespace is not None:
        hosts = {pod.node for pod in asked}
        nodes = [node for node in nodes if node.name in hosts]
    prices = {node.name: book.of(node) for node in nodes}
    requested, asked_on = _requested_by_node(pods), _by_node(asked)
    sums: dict[str, _Sums] = defaultdict(_Sums)
    nodes_picos = paid_picos = 0
    for node in nodes:
        price, taken = prices[node.name], requested[node.name]
        picos = shares.to_picos(price.hourly) if price else None
        tariff = Tariff(node, picos or 0, taken, book)
        paid = [(pod, tariff.picos(pod.request)) for pod in asked_on[node.name]]
        nodes_picos += picos or 0
        paid_picos += sum(share for _, share in paid)
        if own_row := _row_of(node, request.by, group_label):
            sums[own_row].add_room(node, taken)
        if request.has_rows_of_whole_nodes:
            sums[own_row].add(taken, metrics.samples.get(node.name), picos)
            continue
        for pod, share in paid:
            used = metrics.samples.get((pod.namespace, pod.name))
            sums[own_row or pod.row].add(pod.request, used, share if price else None)
    paid_micros = shares.to_micros(paid_picos)
    total_micros = shares.to_micros(nodes_picos) if request.namespace is None else paid_micros
    sources = [price.source for price in prices.values() if price]
    is_known = bool(sources) or not nodes
    return UsageResult(
        by=request.by,
        rows=_rows(sums),
        hourly_price=total_micros / MICROS_PER_UNIT if is_known else None,
        idle_price=(total_micros - paid_micros) / MICROS_PER_UNIT if is_known else None,
        price_source=price_book.weakest(sources) if is_known else "rates",
        currency=book.currency,
        warnings=[
            *book.warnings,
            *metrics.warnings,
            *_left_out(request, prices, asked),
            *_unmeasured(request, prices, asked, metrics),
        ],
    )


def _requested_by_node(pods: Sequence[Holder]) -> defaultdict[str, Amounts]:
    requested: defaultdict[str, Amounts] = defaultdict(dict)
    for pod in pods:
        resources.add_to(requested[pod.node], pod.request)
    return requested


def _by_node(pods: Sequence[Holder]) -> defaultdict[str, list[Holder]]:
    on_node = defaultdict(list)
    for pod in pods:
        on_node[pod.node].append(pod)
    return on_node


def _row_of(node: Node, by: str, group_label: str | None) -> str:
    """Empty if the rows are of pods."""
    if by not in OF_NODES:
        return ""
    if by == "nodeGroup":
        return node_origin.group(node, group_label)
    return (node_origin.zone(node) if by == "zone" else node.name) or UNNAMED


def _written(taint: Taint) -> str:
    return f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"


def _rows(sums: Mapping[str, _Sums]) -> list[UsageRow]:
    names = sorted(sums)
    micros = shares.apportioned([sums[name].picos for name in names])
    rows = [sums[name].row(name, price) for name, price in zip(names, micros, strict=True)]
    return sorted(rows, key=lambda row: -(row.hourly_price or 0))


def _left_out(
    request: UsageRequest, prices: Mapping[str, price_book.Price | None], pods: Sequence[Holder]
) -> Iterator[str]:
    if request.namespace is not None and not pods:
        yield f"The namespace {quoted(request.namespace)} has no unfinished pod."
    if waiting := [_name(pod) for pod in pods if not pod.node]:
        yield f"The rows leave out {_some(waiting, 'pod')} that no node holds yet."
    if lost := [_name(pod) for pod in pods if pod.node and pod.node not in prices]:
        yield f"The rows leave out {_some(lost, 'pod')} whose node is gone."
    if unpriced := [name for name, price in prices.items() if price is None]:
        yield f"The prices leave out {_some(unpriced, 'node')} whose price is not known."


def _unmeasured(
    request: UsageRequest, nodes: Mapping[str, object], pods: Sequence[Holder], metrics: Measured
) -> Iterator[str]:
    if not (samples := metrics.samples):
        return
    if request.has_rows_of_whole_nodes:
        noun, missing = "node", [name for name in nodes if not samples.get(name)]
    else:
        running = (pod for pod in pods if pod.is_running and pod.node in nodes)
        noun, missing = "pod", [_name(p) for p in running if not samples.get((p.namespace, p.name))]
    if missing:
        yield f"`used` leaves out {_some(missing, noun)} without metrics."


def _name(pod: Holder) -> str:
    return f"{pod.namespace}/{pod.name}"


def _some(names: Sequence[str], noun: str) -> str:
    return f"{readable.counted(len(names), noun)} ({readable.first_few(sorted(names))})"

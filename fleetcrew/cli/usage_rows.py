"""The rows of `usage`: sorted, summed over a fleet, rounded for people, and exact for CSV."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

from fleetcrew.cli import display
from fleetcrew.cli.display import styled
from fleetcrew.jobs.usage.request import BY_LABEL
from fleetcrew.jobs.usage.result import UsageResult
from fleetcrew.kube import quantity, readable, resources
from fleetcrew.kube.quantity import NANOS_PER_UNIT
from fleetcrew.planning.prices import book, money

_Nanos = dict[str, int]

_IDLE = "(idle)"
_BAR_CELLS = 8
_NAMES = {"cpu": "CPU", "memory": "Memory", "gpu": "GPU"}
_EXACT_NAMES = {"cpu": "CPU cores", "memory": "Memory bytes", "gpu": "GPUs"}
_AMOUNTS = [
    (resource, part)
    for resource in _EXACT_NAMES
    for part in ("requested", "used", "allocatable", "schedulable")
    if (resource, part) != ("gpu", "used")
]


@dataclass(kw_only=True)
class Line:
    """Its amounts lack what is not known, and have all whole GPUs under `gpu`."""

    cluster: str = ""
    name: str
    price: float | None
    source: money.PriceSource
    is_idle: bool = False
    pods: int | None = None
    nodes: int | None = None
    requested: _Nanos = field(default_factory=dict)
    used: _Nanos = field(default_factory=dict)
    allocatable: _Nanos = field(default_factory=dict)
    schedulable: _Nanos = field(default_factory=dict)
    taints: str = ""


_Column = tuple[str, Callable[[Line], object]]

ORDERS: dict[str, Callable[[Line], float]] = {
    "price": lambda line: line.price or 0,
    "name": lambda _line: 0,
    "pods": lambda line: line.pods or 0,
    "cpu": lambda line: line.requested.get("cpu", 0),
    "memory": lambda line: line.requested.get("memory", 0),
    "gpu": lambda line: line.requested.get("gpu", 0),
    "used-cpu": lambda line: line.used.get("cpu", 0),
    "used-memory": lambda line: line.used.get("memory", 0),
}
EXACT = [
    "Name",
    "Nodes",
    "Pods",
    *(f"{_EXACT_NAMES[resource]} {part}" for resource, part in _AMOUNTS),
    "Taints",
    "Hourly price",
]


def lines(cluster: str, result: UsageResult) -> list[Line]:
    """With a line for what is idle, where the rows do not hold it, so that they add up."""
    line = partial(Line, cluster=cluster, source=result.price_source)
    found = [
        line(
            name=row.name,
            price=row.hourly_price,
            pods=row.pods,
            nodes=row.nodes,
            requested=_counted(row.requested),
            used={name: quantity.parse(text).nanos for name, text in (row.used or {}).items()},
            allocatable=_counted(row.allocatable),
            schedulable=_counted(row.schedulable),
            taints=", ".join(
                each.taint if each.nodes == row.nodes else f"{each.taint} on {each.nodes}"
                for each in row.taints or ()
            ),
        )
        for row in result.rows
    ]
    if result.idle_price and not any(row.nodes for row in result.rows):
        found.append(line(name=_IDLE, price=result.idle_price, is_idle=True))
    return found


def _counted(written: Mapping[str, str] | None) -> _Nanos:
    if written is None:
        return {}
    nanos = dict.fromkeys(_NAMES, 0)
    for name, text in written.items():
        key = "gpu" if resources.is_whole_gpu(name) else name
        nanos[key] = nanos.get(key, 0) + quantity.parse(text).nanos
    return nanos


def known_sum(prices: Iterable[float | None]) -> float | None:
    known = [price for price in prices if price is not None]
    return sum(known) if known else None


def merged(of_pods: Iterable[Line]) -> list[Line]:
    """Lines of one name, from several clusters, as one."""
    by_name = defaultdict(list)
    for line in of_pods:
        by_name[line.name].append(line)
    return [_sum(parts) for parts in by_name.values()]


def _sum(parts: list[Line]) -> Line:
    total = Line(
        name=parts[0].name,
        price=known_sum(part.price for part in parts),
        source=book.weakest(part.source for part in parts),
        is_idle=parts[0].is_idle,
        pods=sum(part.pods or 0 for part in parts) or None,
    )
    for part in parts:
        resources.add_to(total.requested, part.requested)
        resources.add_to(total.used, part.used)
    # Beside the requests of all clusters, the use of only some would look like waste.
    total.used = {name: n for name, n in total.used.items() if all(name in p.used for p in parts)}
    return total


def in_order(unsorted: Iterable[Line], order: str) -> list[Line]:
    size = ORDERS[order]
    return sorted(unsorted, key=lambda line: (line.is_idle, -size(line), line.cluster, line.name))


def exact(line: Line) -> list[object]:
    nanos = (getattr(line, part).get(resource) for resource, part in _AMOUNTS)
    amounts = (None if each is None else Decimal(each) / NANOS_PER_UNIT for each in nanos)
    return [line.name, line.nodes, line.pods, *amounts, line.taints, line.price]


def share(part: float) -> object:
    bar = display.bar(part, track=True, cells=_BAR_CELLS)
    return styled(f"{bar} {part:>4.0%}", bar.style)


def _amount(resource: str, part: str, line: Line) -> str | None:
    nanos = getattr(line, part).get(resource)
    is_wanted = resource != "gpu" or line.requested.get("gpu") or line.allocatable.get("gpu")
    if nanos is None or not is_wanted:
        return None
    return readable.amount(resource, nanos).replace(" ", "")


def _fullness(resource: str, line: Line) -> object:
    """Rounded down, as by kubectl."""
    if not (offered := line.allocatable.get(resource)):
        return None
    requested = line.requested[resource]
    bar = display.usage_bar(requested / offered, _BAR_CELLS)
    return styled(f"{bar} {requested * 100 // offered:>3}%", bar.style)


def _heading(by: str) -> str:
    return by if by.startswith(BY_LABEL) else by.replace("nodeGroup", "node group").capitalize()


def _columns(by: str, shown: list[Line]) -> list[_Column]:
    total = sum(line.price or 0 for line in shown)
    has_shares = total and not shown[0].nodes
    columns: list[_Column] = [
        ("Cluster", lambda line: line.cluster or None),
        (_heading(by), lambda line: line.name),
        (">Nodes", lambda line: f"{line.nodes:,}" if line.nodes and by != "node" else None),
        (">Pods", lambda line: None if line.pods is None else f"{line.pods:,}"),
    ]
    for resource, name in _NAMES.items():
        columns += [
            (f">{name}", partial(_amount, resource, "requested")),
            ("", partial(_fullness, resource)),
            (">Used", partial(_amount, resource, "used")),
            (">Free", partial(_amount, resource, "schedulable")),
        ]
    columns += [
        (">Price", lambda line: money.figure(line.price, line.source)),
        ("Share", lambda line: share(line.price / total) if has_shares and line.price else None),
        ("Taints", lambda line: line.taints or None),
    ]
    return columns


def show(by: str, shown: list[Line]) -> None:
    columns = _columns(by, shown)
    cells = [[value(line) for _, value in columns] for line in shown]
    display.sparse_table([heading for heading, _ in columns], cells)

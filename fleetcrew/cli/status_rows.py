"""A cluster's status as one row: rounded for people, and exact for CSV."""

import functools
import shutil
import sys
import time
from decimal import Decimal

from fleetcrew.cli import display
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.jobs.status import usage
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.jobs.status.usage import Usage
from fleetcrew.kube import quantity, readable, times

_BAR_CELLS = 8
_COLUMNS_FOR_BARS = 120
_PARTS = {
    "requested": "requested_nanos",
    "allocatable": "offered_nanos",
    "pending": "pending_nanos",
}
_EXACT_NAMES = {"cpu": "CPU cores", "memory": "Memory bytes", "pods": "Pods", "gpu": "GPUs"}


def _state(result: StatusResult) -> object:
    if (ready := result.is_ready) is None:
        return styled("Snapshot", "dim")
    return styled("Ready", "green") if ready else styled("NotReady", "red")


def _nodes(result: StatusResult) -> str | None:
    nodes = result.node_summary
    return f"{nodes.ready_num}/{nodes.total_num}" if nodes else None


def _usage(resource: str, result: StatusResult) -> Usage | None:
    """None only if the result has no numbers."""
    if result.resource_summary is None:
        return None
    usages = usage.of_summary(result.resource_summary).values()
    return usage.total(resource, usages) or Usage(resource, 0, 0, 0)


def _use(resource: str, result: StatusResult) -> object:
    if not (used := _usage(resource, result)) or not used.offered_nanos:
        return None
    percent = f"{used.percent}%"
    bar = display.usage_bar(used.requested_nanos / used.offered_nanos, _BAR_CELLS)
    has_room = sys.stdout.isatty() and shutil.get_terminal_size().columns >= _COLUMNS_FOR_BARS
    return styled(f"{bar} {percent:>4}" if has_room and resource != "gpu" else percent, bar.style)


def _free(resource: str, result: StatusResult) -> str | None:
    if not (used := _usage(resource, result)) or not used.offered_nanos:
        return None
    free_nanos = max(used.offered_nanos - used.requested_nanos, 0)
    return readable.amount(resource, free_nanos).replace(" ", "")


def _pending(result: StatusResult) -> int | None:
    pods = _usage("pods", result)
    return pods.pending_nanos // quantity.NANOS_PER_UNIT if pods else None


def _age(result: StatusResult) -> object:
    """Only of numbers that were not read just now."""
    if result.is_ready is not False or result.collected_at is None:
        return None
    seconds = time.time() - times.parse(result.collected_at)
    return styled(readable.span(seconds, is_terse=True), "yellow")


def _exact(resource: str, part: str, result: StatusResult) -> Decimal | None:
    used = _usage(resource, result)
    return Decimal(getattr(used, part)) / quantity.NANOS_PER_UNIT if used else None


FOR_PEOPLE: list[Column[StatusResult]] = [
    Column("State", _state),
    Column(">Nodes", _nodes),
    Column(">Cordoned", lambda result: len(result.cordoned_nodes) or None),
    Column(">CPU", functools.partial(_use, "cpu")),
    Column(">Free", functools.partial(_free, "cpu")),
    Column(">Memory", functools.partial(_use, "memory")),
    Column(">Free", functools.partial(_free, "memory")),
    Column(">GPU", functools.partial(_use, "gpu")),
    Column(">Pending", _pending),
    Column(">Age", _age),
]
EXACT: list[Column[StatusResult]] = [
    Column("Ready", lambda result: result.is_ready),
    Column("Version", lambda result: result.kubernetes_version),
    Column("Collected at", lambda result: result.collected_at),
    Column("Nodes", lambda result: result.node_summary and result.node_summary.total_num),
    Column("Nodes ready", lambda result: result.node_summary and result.node_summary.ready_num),
    *(
        Column(f"{name} {word}", functools.partial(_exact, resource, part))
        for resource, name in _EXACT_NAMES.items()
        for word, part in _PARTS.items()
    ),
]

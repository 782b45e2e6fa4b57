"""A cluster's status as one row: rounded for people, and exact for CSV."""

import functools
import shutil
import sys
import time
from decimal import Decimal

from fleetcrew.cli import display
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.jobs.request import Result
from fleetcrew.jobs.status import usage
from fleetcrew.jobs.status.readiness import is_ready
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


def _state(result: Result) -> object:
    if (ready := is_ready(result)) is None:
        return styled("Snapshot", "dim")
    return styled("Ready", "green") if ready else styled("NotReady", "red")


def _nodes(result: Result) -> str | None:
    nodes = result.get("nodeSummary")
    return f"{nodes['readyNum']}/{nodes['totalNum']}" if nodes else None


def _usage(resource: str, result: Result) -> Usage | None:
    """None only if the result has no numbers."""
    if "resourceSummary" not in result:
        return None
    usages = usage.of_summary(result["resourceSummary"]).values()
    return usage.total(resource, usages) or Usage(resource, 0, 0, 0)


def _use(resource: str, result: Result) -> object:
    if not (used := _usage(resource, result)) or not used.offered_nanos:
        return None
    percent = f"{used.percent}%"
    bar = display.usage_bar(used.requested_nanos / used.offered_nanos, _BAR_CELLS)
    has_room = sys.stdout.isatty() and shutil.get_terminal_size().columns >= _COLUMNS_FOR_BARS
    return styled(f"{bar} {percent:>4}" if has_room and resource != "gpu" else percent, bar.style)


def _free(resource: str, result: Result) -> str | None:
    if not (used := _usage(resource, result)) or not used.offered_nanos:
        return None
    free_nanos = max(used.offered_nanos - used.requested_nanos, 0)
    return readable.amount(resource, free_nanos).replace(" ", "")


def _pending(result: Result) -> int | None:
    pods = _usage("pods", result)
    return pods.pending_nanos // quantity.NANOS_PER_UNIT if pods else None


def _age(result: Result) -> object:
    """Only of numbers that were not read just now."""
    if is_ready(result) is not False or "collectedAt" not in result:
        return None
    seconds = time.time() - times.parse(result["collectedAt"])
    return styled(readable.span(seconds, is_terse=True), "yellow")


def _exact(resource: str, part: str, result: Result) -> Decimal | None:
    used = _usage(resource, result)
    return Decimal(getattr(used, part)) / quantity.NANOS_PER_UNIT if used else None


FOR_PEOPLE = [
    Column("State", _state),
    Column(">Nodes", _nodes),
    Column(">CPU", functools.partial(_use, "cpu")),
    Column(">Free", functools.partial(_free, "cpu")),
    Column(">Memory", functools.partial(_use, "memory")),
    Column(">Free", functools.partial(_free, "memory")),
    Column(">GPU", functools.partial(_use, "gpu")),
    Column(">Pending", _pending),
    Column(">Age", _age),
]
EXACT = [
    Column("Ready", is_ready),
    Column("Version", lambda result: result.get("kubernetesVersion")),
    Column("Collected at", lambda result: result.get("collectedAt")),
    Column("Nodes", lambda result: result.get("nodeSummary", {}).get("totalNum")),
    Column("Nodes ready", lambda result: result.get("nodeSummary", {}).get("readyNum")),
    *(
        Column(f"{name} {word}", functools.partial(_exact, resource, part))
        for resource, name in _EXACT_NAMES.items()
        for word, part in _PARTS.items()
    ),
]

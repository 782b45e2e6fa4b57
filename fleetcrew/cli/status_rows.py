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
from fleetcrew.kube import quantity, readable, times

_BAR_CELLS = 8
_COLUMNS_FOR_BARS = 120
_PARTS = {"requested": "allocated", "allocatable": "allocatable", "pending": "allocating"}
_EXACT_NAMES = {"cpu": "CPU cores", "memory": "Memory bytes", "pods": "Pods", "gpu": "GPUs"}
_AGE_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def is_ready(result: Result) -> bool | None:
    """None for a snapshot, which has no server to ask."""
    if "observedReady" not in result:
        return None
    reported = next(each for each in result["conditions"] if each["type"] == "Ready")
    return bool(result["observedReady"] and reported["status"] == "True")


def _state(result: Result) -> object:
    if (ready := is_ready(result)) is None:
        return styled("Snapshot", "dim")
    return styled("Ready", "green") if ready else styled("NotReady", "red")


def _nodes(result: Result) -> str | None:
    nodes = result.get("nodeSummary")
    return f"{nodes['readyNum']}/{nodes['totalNum']}" if nodes else None


def _nanos(resource: str, part: str, result: Result) -> int | None:
    """`gpu` stands for those of every vendor."""
    if "resourceSummary" not in result:
        return None
    return sum(
        quantity.parse(amount).nanos
        for name, amount in result["resourceSummary"][part].items()
        if name == resource or (resource == "gpu" and name.endswith("/gpu"))
    )


def _use(resource: str, result: Result) -> object:
    if not (offered := _nanos(resource, "allocatable", result)):
        return None
    requested = _nanos(resource, "allocated", result) or 0
    percent = f"{requested * 100 // offered}%"  # rounded down, as by kubectl
    bar = display.usage_bar(requested / offered, _BAR_CELLS)
    has_room = sys.stdout.isatty() and shutil.get_terminal_size().columns >= _COLUMNS_FOR_BARS
    return styled(f"{bar} {percent:>4}" if has_room and resource != "gpu" else percent, bar.style)


def _free(resource: str, result: Result) -> str | None:
    if not (offered := _nanos(resource, "allocatable", result)):
        return None
    free = max(offered - (_nanos(resource, "allocated", result) or 0), 0)
    return readable.amount(resource, free).replace(" ", "")


def _pending(result: Result) -> int | None:
    nanos = _nanos("pods", "allocating", result)
    return None if nanos is None else nanos // quantity.NANOS_PER_UNIT


def _age(result: Result) -> object:
    """Only of numbers that were not read just now."""
    if is_ready(result) is not False or "collectedAt" not in result:
        return None
    seconds = max(int(time.time() - times.parse(result["collectedAt"])), 0)
    unit, size = next((each for each in _AGE_UNITS if seconds >= 2 * each[1]), ("s", 1))
    return styled(f"{seconds // size}{unit}", "yellow")


def _exact(resource: str, part: str, result: Result) -> Decimal | None:
    nanos = _nanos(resource, part, result)
    return None if nanos is None else Decimal(nanos) / quantity.NANOS_PER_UNIT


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

"""How a question's result is shown: for one cluster, or with a row for each of a fleet."""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import click
import msgspec
from msgspec.structs import replace

from fleetcrew.cli import display, spreadsheet, terminal
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.consolidate.result import ConsolidateResult
from fleetcrew.jobs.provision.result import ProvisionResult
from fleetcrew.jobs.request import Result
from fleetcrew.jobs.result import FleetResult, FleetRow, Record
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.kube import readable

T = TypeVar("T", bound=Record)

ANSWER_IS_NO = 3
"""The exit code of a command that is made for CI."""


@dataclass(frozen=True)
class Answer(Generic[T]):
    """What a job or a gateway gave. It is decoded once, and only if something asks."""

    shape: type[T]
    written: Result

    @property
    def is_of_fleet(self) -> bool:
        return "clusters" in self.written

    @functools.cached_property
    def rows(self) -> list[FleetRow[T]]:
        """The answer of a single cluster is one row, without a name."""
        if not self.is_of_fleet:
            return [FleetRow("", msgspec.convert(self.written, self.shape))]
        of_fleet: Any = FleetResult  # mypy takes no variable as a type's argument
        decoded: FleetResult[T] = msgspec.convert(self.written, of_fleet[self.shape])
        return decoded.clusters

    @property
    def results(self) -> list[T]:
        return [row.result for row in self.rows if row.result]


@dataclass(frozen=True)
class Column(Generic[T]):
    heading: str
    """Starts with `>` for numbers."""
    value: Callable[[T], object]
    """None where the result has nothing to say."""


class Fault(NamedTuple):
    code: str
    message: str


@dataclass(frozen=True)
class View(Generic[T]):
    one: Callable[[str, T], None]
    """Shows one cluster's whole answer, under its title."""
    columns: Sequence[Column[T]] = ()
    """A cluster's row in a fleet's table. Without any, the answers are shown one by one."""
    flat: Sequence[Column[T]] | None = None
    """The columns of CSV, where they differ."""
    banner: Callable[[T], object] | None = None
    rank: Callable[[T], tuple[float, ...]] | None = None
    """Sorts the rows, with failed clusters last. Default: by name."""


def emit(view: View[T], target: Target, answer: Answer[T], output: str) -> None:
    """Print the answer, and exit with 1 if anything in it has failed or is not ready."""
    if output == "csv":
        warn(answer)
        _write_csv(view, titled(answer, target))
    elif output != "table":
        display.emit(answer.written, output)
    elif answer.is_of_fleet:
        warn(answer)
        show_fleet(view, titled(answer, target))
    else:
        view.one(target.title, answer.results[0])
    exit_if_faulty(answer)


def titled(answer: Answer[T], target: Target) -> list[FleetRow[T]]:
    titles = target.fleet_contexts if answer.is_of_fleet else {"": target.title}
    return [replace(row, name=titles.get(row.name, row.name)) for row in answer.rows]


def warn(answer: Answer[T]) -> None:
    """Where the output itself has no place for a result's warnings: in a fleet's table, or CSV."""
    clusters_by_warning: dict[str, list[str]] = {}
    for row in answer.rows:
        for warning in getattr(row.result, "warnings", ()):  # only some kinds have any
            clusters_by_warning.setdefault(warning, []).append(row.name)
    for warning, names in clusters_by_warning.items():
        where = f"{readable.first_few(names)}: " if answer.is_of_fleet else ""
        terminal.complain(f"warning: {where}{warning}")


def show_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        display.line(styled(warning, "yellow"))


def exit_if_faulty(answer: Answer[Any]) -> None:
    if answer.shape not in (StatusResult, ProvisionResult, ConsolidateResult):
        # The other results hold no fault, and some are too large to decode for nothing.
        answer = Answer(Record, answer.written)
    if any(map(_fault, answer.rows)):
        click.get_current_context().exit(1)


def _fault(row: FleetRow[T]) -> Fault | None:
    match row.result:
        case StatusResult(observed_ready=False, observed_fault=found):
            # A gateway that is older than this command does not say why.
            return Fault(found.reason, found.message) if found else Fault("ClusterNotReady", "")
        case ProvisionResult(ordered=launches):
            error = next((each.error for each in launches if each.has_failed), None)
            return Fault(error.code, error.message) if error else None
        case ConsolidateResult(drains=[*_, last]) if last.outcome == "Stopped":
            return Fault("DrainStopped", last.message)
    return Fault(row.error.code, row.error.message) if row.error else None


def _in_order(view: View[T], rows: list[FleetRow[T]]) -> list[FleetRow[T]]:
    if (rank := view.rank) is None:
        return rows
    return sorted(rows, key=lambda row: (False, rank(row.result)) if row.result else (True, ()))


def _values(columns: Sequence[Column[T]], row: FleetRow[T]) -> list[Any]:
    return [column.value(row.result) if row.result else None for column in columns]


def _write_csv(view: View[T], rows: list[FleetRow[T]]) -> None:
    columns = view.flat or view.columns
    spreadsheet.write(
        ["Cluster", *(column.heading.removeprefix(">") for column in columns), "Fault", "Message"],
        (
            [row.name, *_values(columns, row), *(_fault(row) or (None, None))]
            for row in _in_order(view, rows)
        ),
    )


def show_fleet(view: View[T], rows: list[FleetRow[T]]) -> None:
    rows = _in_order(view, rows)
    if view.banner and (results := [row.result for row in rows if row.result]):
        display.line(view.banner(results[0]))
    if view.columns:
        _show_table(view.columns, rows)
        return
    for row in rows:
        display.line(styled(f"== {row.name}", "bold magenta"))
        if fault := _fault(row):
            display.line(styled(fault.code, "red"), ": ", fault.message)
        elif row.result:
            view.one(row.name, row.result)


def _show_table(columns: Sequence[Column[T]], rows: list[FleetRow[T]]) -> None:
    """A pipe gets one whole line a cluster. A terminal is too narrow, so messages go below."""
    is_terminal = sys.stdout.isatty()
    faults = {row.name: fault for row in rows if (fault := _fault(row))}
    problems = {
        name: styled(fault.code if is_terminal else ": ".join(fault), "red")
        for name, fault in faults.items()
    }
    headings = ["Cluster", *(column.heading for column in columns), "Fault"]
    cells = [[row.name, *_values(columns, row), problems.get(row.name)] for row in rows]
    if rows:
        display.sparse_table(headings, [list(map(_cell, row)) for row in cells])
    if is_terminal and faults:
        display.line()
        for name, fault in faults.items():
            display.line(styled(name, "bold red"), ": ", fault.message)


def _cell(value: object) -> object:
    match value:
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.4f}"
    return value

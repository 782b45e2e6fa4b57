"""How a question's result is shown: for one cluster, or with a row for each of a fleet."""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import click

from fleetcrew.cli import display, spreadsheet, terminal
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.request import Result
from fleetcrew.kube import readable


class Column(NamedTuple):
    heading: str
    """Starts with `>` for numbers."""
    value: Callable[[Result], object]
    """None where the result has nothing to say."""


class Fault(NamedTuple):
    code: str
    message: str


@dataclass(frozen=True)
class View:
    one: Callable[[str, Result], None]
    """Shows one cluster's whole answer, under its title."""
    columns: Sequence[Column] = ()
    """A cluster's row in a fleet's table. Without any, the answers are shown one by one."""
    flat: Sequence[Column] | None = None
    """The columns of CSV, where they differ."""
    banner: Callable[[Result], object] | None = None
    rank: Callable[[Result], tuple[float, ...]] | None = None
    """Sorts the rows, with failed clusters last. Default: by name."""


def emit(view: View, target: Target, result: Result, output: str) -> None:
    """Print the result, and exit with 1 if anything in it has failed or is not ready."""
    if "clusters" in result:
        titles = target.fleet_contexts
        rows = [row | {"name": titles.get(row["name"], row["name"])} for row in result["clusters"]]
        show = functools.partial(show_fleet, view, rows)
    else:
        rows = [{"name": target.title, "result": result}]
        show = functools.partial(view.one, target.title, result)
    _warn(result, output)
    if output == "csv":
        _write_csv(view, rows)
    else:
        display.emit(result, output, show)
    exit_if_faulty(result)


def _warn(result: Result, output: str) -> None:
    """Where the output itself has no place for a result's warnings: in a fleet's table, or CSV."""
    if output == "csv" and "clusters" not in result:
        for warning in result.get("warnings", ()):
            terminal.complain(f"warning: {warning}")
    elif output in ("table", "csv"):
        clusters_by_warning: dict[str, list[str]] = {}
        for row in result.get("clusters", ()):
            for warning in row.get("result", {}).get("warnings", ()):
                clusters_by_warning.setdefault(warning, []).append(row["name"])
        for warning, names in clusters_by_warning.items():
            terminal.complain(f"warning: {readable.first_few(names)}: {warning}")


def show_warnings(result: Result) -> None:
    for warning in result.get("warnings", ()):
        display.line(styled(warning, "yellow"))


def answered(result: Result) -> list[Result]:
    """The result of each cluster that has one, whether one was asked or a fleet."""
    if "clusters" not in result:
        return [result]
    return [row["result"] for row in result["clusters"] if "result" in row]


def exit_if_faulty(result: Result) -> None:
    if any(map(_fault, result.get("clusters", [{"result": result}]))):
        click.get_current_context().exit(1)


def _fault(row: Result) -> Fault | None:
    result = row.get("result", {})
    if result.get("observedReady") is False:
        # A gateway that is older than this command does not say why.
        found = result.get("observedFault", {"reason": "ClusterNotReady", "message": ""})
        return Fault(found["reason"], found["message"])
    failed = (each["error"] for each in result.get("launches", ()) if each["state"] == "Failed")
    error = row.get("error") or next(failed, None)
    return Fault(error["code"], error["message"]) if error else None


def _in_order(view: View, rows: list[Result]) -> list[Result]:
    if (rank := view.rank) is None:
        return rows
    ranked = sorted((row for row in rows if "result" in row), key=lambda row: rank(row["result"]))
    return ranked + [row for row in rows if "result" not in row]


def _values(columns: Sequence[Column], row: Result) -> list[Any]:
    return [column.value(row["result"]) if "result" in row else None for column in columns]


def _write_csv(view: View, rows: list[Result]) -> None:
    columns = view.flat or view.columns
    spreadsheet.write(
        ["Cluster", *(column.heading.removeprefix(">") for column in columns), "Fault", "Message"],
        (
            [row["name"], *_values(columns, row), *(_fault(row) or (None, None))]
            for row in _in_order(view, rows)
        ),
    )


def show_fleet(view: View, rows: list[Result]) -> None:
    rows = _in_order(view, rows)
    if view.banner and (results := answered({"clusters": rows})):
        display.line(view.banner(results[0]))
    if view.columns:
        _show_table(view.columns, rows)
        return
    for row in rows:
        display.line(styled(f"== {row['name']}", "bold magenta"))
        if fault := _fault(row):
            display.line(styled(fault.code, "red"), ": ", fault.message)
        else:
            view.one(row["name"], row["result"])


def _show_table(columns: Sequence[Column], rows: list[Result]) -> None:
    """A pipe gets one whole line a cluster. A terminal is too narrow, so messages go below."""
    is_terminal = sys.stdout.isatty()
    faults = {row["name"]: fault for row in rows if (fault := _fault(row))}
    problems = {
        name: styled(fault.code if is_terminal else ": ".join(fault), "red")
        for name, fault in faults.items()
    }
    headings = ["Cluster", *(column.heading for column in columns), "Fault"]
    cells = [[row["name"], *_values(columns, row), problems.get(row["name"])] for row in rows]
    used = [n for n in range(len(headings)) if any(row[n] is not None for row in cells)]
    if rows:
        shown = ([_cell(row[n]) for n in used] for row in cells)
        display.table([headings[n] for n in used], shown, folds=False)
    if is_terminal and faults:
        display.line()
        for name, fault in faults.items():
            display.line(styled(name, "bold red"), ": ", fault.message)


def _cell(value: object) -> object:
    match value:
        case None:
            return styled("-", "dim")
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.4f}"
    return value

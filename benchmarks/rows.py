"""One line of the benchmark's table: our samples beside a baseline's from the same run."""

import contextlib
import importlib
import io
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table

_HEADINGS = ("Work", "fleetcrew", "Baseline", "Its figure", "Ratio", "Target", "Met")


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    ours: Sequence[float]
    baseline: str = ""
    theirs: Sequence[float] = ()
    at_most: float | None = None
    """A target for the ratio of the medians; without a baseline, for our median."""
    at_least: float | None = None

    @property
    def figure(self) -> float:
        ours = statistics.median(self.ours)
        return ours / statistics.median(self.theirs) if self.theirs else ours

    @property
    def is_met(self) -> bool:
        is_too_high = self.at_most is not None and self.figure > self.at_most
        is_too_low = self.at_least is not None and self.figure < self.at_least
        return not (is_too_high or is_too_low)

    def cells(self) -> list[str]:
        bounds = {"at most": self.at_most, "at least": self.at_least}
        target = ", ".join(f"{word} {n:g}" for word, n in bounds.items() if n is not None)
        return [
            self.work,
            _spread(self.ours, self.unit),
            self.baseline,
            _spread(self.theirs, self.unit) if self.theirs else "",
            _number(self.figure) if self.theirs else "",
            target,
            ("yes" if self.is_met else "NO") if target else "",
        ]


def report(rows: Sequence[Row]) -> bool:
    """Print the table, and say whether every target is met."""
    table = Table(*_HEADINGS, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row.cells())
    Console(markup=False, width=None if sys.stdout.isatty() else 1000).print(table)
    print("A figure with brackets is a median, with the lowest and the highest sample.")
    return all(row.is_met for row in rows)


def of_group(group: str) -> list[Row]:
    with contextlib.redirect_stdout(io.StringIO()):  # a service prints its logs when it stops
        return list(importlib.import_module(f"benchmarks.{group}").rows())


def _spread(samples: Sequence[float], unit: str) -> str:
    median = f"{_number(statistics.median(samples))} {unit}".rstrip()
    if len(samples) == 1:
        return median
    return f"{median} ({_number(min(samples))} to {_number(max(samples))})"


def _number(value: float) -> str:
    if abs(value) >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:.3f}" if 1 <= value < 1.1 else f"{value:.3g}"

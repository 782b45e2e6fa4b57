import contextlib
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_ROUNDS = 9
_ROUND_SECONDS = 0.15


def alternating(measures: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Each measure's results. They take turns, so that all meet the same noise."""
    results: dict[str, list[T]] = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            results[name].append(measure())
    return results


def cpu_seconds(call: Callable[[], Any]) -> float:
    started = time.process_time()
    call()
    return time.process_time() - started


def microseconds(calls: Mapping[str, Callable[[], Any]], batch: int = 1) -> dict[str, list[float]]:
    """The CPU time of one call in each round, for calls too short to time alone."""

    def one_round(call: Callable[[], Any]) -> float:
        count, started = 0, time.process_time()
        while time.process_time() - started < _ROUND_SECONDS:
            for _ in range(batch):
                call()
            count += batch
        return (time.process_time() - started) / count * 1e6

    return alternating({name: lambda c=call: one_round(c) for name, call in calls.items()}, _ROUNDS)


def peak_megabytes(pid: int | str = "self") -> float:
    """Not getrusage, whose peak a process inherits from its parent."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fleetcrew-bench-") as folder:
        yield Path(folder)

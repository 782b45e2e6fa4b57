"""Signs of life on standard error, shown only to a terminal."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from fleetcrew.cli import display
from fleetcrew.errors import JobError
from fleetcrew.runs import fleets
from fleetcrew.runs.in_process import FleetProgress

if TYPE_CHECKING:
    from fleetcrew.client import Gateway

_NAMES_SHOWN = 3
_POLL_SECONDS = 0.5
_JOBS_POLLED = 1000


@contextlib.contextmanager
def of_job(first: str = "Reading") -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    with display.console(sys.stderr).status(first) as line:
        yield line.update


@contextlib.contextmanager
def of_fleet() -> Iterator[FleetProgress]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress

    columns = (
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=display.console(sys.stderr), transient=True) as bar:
        task = bar.add_task("clusters", total=None)

        def show(total: int, unanswered: list[str]) -> None:
            text = "clusters"
            if 0 < len(unanswered) <= _NAMES_SHOWN:
                text += f", waiting for {', '.join(unanswered)}"
            bar.update(task, total=total, completed=total - len(unanswered), description=text)

        yield show


@contextlib.contextmanager
def of_fleet_job(gateway: "Gateway", kind: str, job_id: str) -> Iterator[None]:
    """Follows the jobs of a fleet job's clusters."""
    has_ended = threading.Event()

    def is_part(job: dict[str, Any]) -> bool:
        return bool(job["id"] == fleets.part_id(job_id, job["cluster"]))

    def follow(show: FleetProgress) -> None:
        while not has_ended.wait(_POLL_SECONDS):
            with contextlib.suppress(JobError):  # whoever waits for the job reports it
                listed = gateway.call("GET", "/v1/jobs", {"kind": kind, "limit": _JOBS_POLLED})
                if parts := list(filter(is_part, listed["jobs"])):
                    show(len(parts), [job["cluster"] for job in parts if not job["finishedAt"]])

    with of_fleet() as show:
        if sys.stderr.isatty():
            threading.Thread(target=follow, args=[show], daemon=True).start()
        try:
            yield
        finally:
            has_ended.set()

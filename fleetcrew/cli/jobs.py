from datetime import datetime
from typing import Any
from urllib.parse import quote

import click

from fleetcrew.cli import display, options, remote, spreadsheet
from fleetcrew.cli.display import styled
from fleetcrew.runs import kinds

_FLAT = {
    "Job": "id",
    "Kind": "kind",
    "Cluster": "cluster",
    "State": "state",
    "Tries": "tries",
    "Created": "createdAt",
    "Started": "startedAt",
    "Finished": "finishedAt",
}
_STYLES = {"queued": "dim", "running": "cyan", "succeeded": "green", "failed": "red"}


@click.command("jobs")
@click.argument("job_id", metavar="[ID]", required=False)
@click.option("--kind", type=click.Choice(kinds.NAMES))
@click.option("--cluster", metavar="NAME")
@click.option("--state", type=click.Choice(list(_STYLES)))
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True)
@options.gateway
@options.output("table", "json", "yaml", "csv")
def command(
    job_id: str | None, limit: int, gateway: str | None, output: str, **filters: Any
) -> None:
    """List a gateway's jobs, newest first; or show the job ID with its result."""
    connected = remote.connect(gateway)
    if job_id and output == "csv":
        raise click.UsageError("a job's result is not flat; use -o json or -o yaml")
    if job_id:
        display.emit(connected.call("GET", f"/v1/jobs/{quote(job_id, safe='')}"), output)
        return
    jobs = remote.newest(connected, "jobs", limit, filters)
    if output == "csv":
        spreadsheet.write([*_FLAT, "Fault", "Message"], map(_flat, jobs))
    else:
        display.emit({"jobs": jobs}, output, lambda: show(jobs))


def _flat(job: dict[str, Any]) -> list[object]:
    error = job["error"] or {}
    return [*(job[key] for key in _FLAT.values()), error.get("code"), error.get("message")]


def show(jobs: list[dict[str, Any]]) -> None:
    rows = [
        [
            job["id"],
            job["kind"],
            job["cluster"] or "-",
            styled(job["error"]["code"] if job["error"] else job["state"], _STYLES[job["state"]]),
            job["tries"],
            _took(job),
            job["createdAt"],
        ]
        for job in jobs
    ]
    display.table(["Job", "Kind", "Cluster", "State", ">Tries", ">Took", "Created"], rows)


def _took(job: dict[str, Any]) -> str:
    if not (job["startedAt"] and job["finishedAt"]):
        return ""
    took = datetime.fromisoformat(job["finishedAt"]) - datetime.fromisoformat(job["startedAt"])
    return f"{took.total_seconds():.3f} s"

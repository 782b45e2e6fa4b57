from datetime import datetime
from typing import Any

import click

from fleetcrew.cli import display, options, target
from fleetcrew.cli.display import styled
from fleetcrew.client import Client, Gateway
from fleetcrew.runs import kinds

_STYLES = {"queued": "dim", "running": "cyan", "succeeded": "green", "failed": "red"}
_LARGEST_PAGE = 1000


@click.command("jobs")
@click.argument("job_id", metavar="[ID]", required=False)
@click.option("--kind", type=click.Choice(kinds.NAMES))
@click.option("--cluster", metavar="NAME")
@click.option("--state", type=click.Choice(list(_STYLES)))
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True)
@options.gateway
@options.output("table", "json", "yaml")
def command(
    job_id: str | None, limit: int, gateway: str | None, output: str, **filters: Any
) -> None:
    """List a gateway's jobs, newest first; or show the job ID with its result."""
    if not gateway:
        raise click.UsageError("give --gateway URL, or set FLEETCREW_GATEWAY")
    if job_id:
        display.emit(Client(gateway, target.token()).get(job_id), output)
        return
    jobs = newest(Gateway(gateway, target.token()), limit, filters)
    display.emit({"jobs": jobs}, output, lambda: show(jobs))


def newest(gateway: Gateway, limit: int, filters: dict[str, Any]) -> list[dict[str, Any]]:
    jobs: list[dict[str, Any]] = []
    cursor = None
    while len(jobs) < limit:
        query = {**filters, "limit": min(limit - len(jobs), _LARGEST_PAGE), "cursor": cursor}
        page = gateway.call("GET", "/v1/jobs", query)
        jobs += page["jobs"]
        if not (cursor := page["next"]):
            break
    return jobs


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

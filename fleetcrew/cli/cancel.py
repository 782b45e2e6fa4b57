import click

from fleetcrew.cli import display, options, remote
from fleetcrew.client import Client

_REPORT_SECONDS = 30


@click.command("cancel")
@click.argument("job_id", metavar="ID")
@options.gateway
@options.output("table", "json", "yaml")
def command(job_id: str, gateway: str | None, output: str) -> None:
    """Cancel a job. One that has written stops before its next write, and reports what it did."""
    if not job_id:
        raise click.UsageError("give a job's ID; `fleetcrew jobs` lists them")
    job = Client(remote.required(gateway), options.token()).cancel(job_id, wait=_REPORT_SECONDS)
    if job["result"]:
        news = f"is cancelled. It had written: `fleetcrew jobs {job_id}` shows what it did."
    elif job["error"]:
        news = f"has ended: {job['error']['message']}."
    else:
        news = f"starts no further write. `fleetcrew jobs {job_id}` will show what it did."
    display.emit(job, output, lambda: display.line(f"Job {job_id} {news}"))

import importlib

import click

from fleetcrew.cli import options
from fleetcrew.errors import JobError, invalid, quoted, way_out
from fleetcrew.queue import liveness, names


@click.command("worker")
@click.option("-Q", "--queues", metavar="A,B", help=f"Default: {','.join(names.QUEUES)}.")
@click.option(
    "-c",
    "--concurrency",
    type=click.IntRange(min=1),
    metavar="N",
    help="Jobs at a time. Default: the setting workerConcurrency.",
)
@click.option("--probe", is_flag=True, help="Only check that the worker here still takes jobs.")
@options.config
def command(queues: str | None, concurrency: int | None, probe: bool) -> None:
    """Run a worker. It needs FLEETCREW_REDIS_URL, and the clusters' credentials."""
    settings = options.load_settings()
    if probe:
        if complaint := liveness.complaint(settings):
            raise JobError(complaint, "Unavailable")
        return
    wanted = [name.strip() for name in queues.split(",")] if queues else names.QUEUES
    for name in wanted:
        if name not in names.QUEUES:
            raise invalid(f"--queues: unknown queue {quoted(name)}; {way_out(name, names.QUEUES)}")
    lifecycle = importlib.import_module("fleetcrew.workers.lifecycle")
    click.get_current_context().exit(lifecycle.serve(settings, wanted, concurrency))

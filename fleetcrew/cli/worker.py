import importlib

import click

from fleetcrew.cli import options
from fleetcrew.errors import JobError, hint, invalid, quoted
from fleetcrew.queue import liveness, names
from fleetcrew.runs import configured
from fleetcrew.settings import Settings


@click.command("worker")
@click.option(
    "-Q",
    "--queues",
    metavar="A,B",
    help=f"Default: {','.join(names.QUEUES)}. `{names.ALL_JOBS}` is all but {names.CALLS}.",
)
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
    if probe:
        if complaint := liveness.complaint(_probed_settings()):
            raise JobError(complaint, "Unavailable")
        return
    wanted = _queues_in(queues) if queues else names.QUEUES
    lifecycle = importlib.import_module("fleetcrew.workers.lifecycle")
    reloading, path = importlib.import_module("fleetcrew.workers.reloading"), options.config_path()
    reloader = reloading.reloader(path, lambda: configured.load(path))
    click.get_current_context().exit(lifecycle.serve(reloader, wanted, concurrency))


def _probed_settings() -> Settings:
    """A worker outlives a broken file. Its probe must too, or the restart would be its end."""
    try:
        return options.load_settings()
    except JobError:
        return configured.load(None)


def _queues_in(text: str) -> list[str]:
    found: list[str] = []
    for name in map(str.strip, text.split(",")):
        if name == names.ALL_JOBS:
            found += names.JOB_QUEUES
        elif name in names.QUEUES:
            found.append(name)
        else:
            advice = hint(name, [*names.QUEUES, names.ALL_JOBS])
            raise invalid(f"--queues: unknown queue {quoted(name)}; {advice}")
    return found

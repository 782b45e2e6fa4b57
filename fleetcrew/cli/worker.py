import importlib

import click

from fleetcrew.cli import options, probing
from fleetcrew.errors import hint, invalid, quoted
from fleetcrew.queue import liveness, names
from fleetcrew.runs import configured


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
        probing.require_alive(liveness.WORKER)
        return
    wanted = _queues_in(queues) if queues else names.QUEUES
    lifecycle = importlib.import_module("fleetcrew.workers.lifecycle")
    reloading, path = importlib.import_module("fleetcrew.workers.reloading"), options.config_path()
    reloader = reloading.reloader(path, lambda: configured.load(path))
    click.get_current_context().exit(lifecycle.serve(reloader, wanted, concurrency))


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

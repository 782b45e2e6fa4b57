import importlib

import click

from fleetcrew.cli import options, probing
from fleetcrew.queue import liveness
from fleetcrew.runs import configured
from fleetcrew.settings.reloading import Reloader


@click.command("watcher")
@click.option("--probe", is_flag=True, help="Only check that the watcher here is still alive.")
@options.config
def command(probe: bool) -> None:
    """Run a watcher, which keeps the mirror so that jobs need not list every pod.

    It needs FLEETCREW_REDIS_URL, and the clusters' credentials. Replicas share the clusters.
    """
    if probe:
        probing.require_alive(liveness.WATCHER)
        return
    path = options.config_path()
    reloader = Reloader(path, lambda: configured.load(path))
    importlib.import_module("fleetcrew.workers.watcher").serve(reloader)

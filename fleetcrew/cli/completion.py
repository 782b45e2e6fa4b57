"""What the shell offers for a flag's value. It reads local files only, and never fails."""

from collections.abc import Callable, Iterable

import click

from fleetcrew import settings
from fleetcrew.cli.terminal import plain
from fleetcrew.clusters import kubeconfig
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.errors import JobError


def contexts(ctx: click.Context, _flag: click.Parameter, begun: str) -> list[str]:
    return _starting(begun, lambda: kubeconfig.contexts(ctx.params.get("kubeconfig")).namespaces)


def clusters(ctx: click.Context, _flag: click.Parameter, begun: str) -> list[str]:
    path = ctx.obj or ctx.find_root().params.get("config") or settings.config_path()
    return _starting(begun, lambda: [cluster.name for cluster in Fleet.of(settings.load(path))])


def _starting(begun: str, names: Callable[[], Iterable[str]]) -> list[str]:
    try:
        return [name for name in names() if name.startswith(begun) and plain(name) == name]
    except JobError:
        return []

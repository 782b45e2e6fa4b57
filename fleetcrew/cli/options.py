"""Flags that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from fleetcrew import settings
from fleetcrew.cli import completion
from fleetcrew.errors import JobError
from fleetcrew.kube import selector_text, times
from fleetcrew.runs import configured
from fleetcrew.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])

PORT = click.IntRange(1, 65535)
# For the shell's completion. Whoever reads the file says what is wrong with it.
FILE = click.Path(readable=False)
PATH = click.Path(readable=False, path_type=Path)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _remember_config(ctx: click.Context, _flag: click.Parameter, path: Path | None) -> None:
    ctx.obj = path or ctx.obj


def config_path() -> Path | None:
    named: Path | None = click.get_current_context().obj
    return named or settings.config_path()


def load_settings() -> Settings:
    return configured.load(config_path())


def token() -> str | None:
    """From the environment only, since anyone can read a command line."""
    return os.environ.get("FLEETCREW_TOKEN")


def _seconds(_ctx: click.Context, _flag: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if text.isdecimal():
        return float(text)
    if (seconds := times.duration_seconds(text)) is None:
        raise click.BadParameter("expected a duration such as 5s, 2m or 1m30s")
    return seconds


def selector(_ctx: click.Context, _flag: click.Parameter, text: str | None) -> object:
    try:
        return None if text is None else selector_text.parse(text)
    except JobError as error:
        raise click.BadParameter(error.message) from None


def output(*formats: str) -> Callable[[F], F]:
    return click.option(
        "-o", "--output", type=click.Choice(formats), default=formats[0], show_default=True
    )


def listening(port: int) -> Callable[[F], F]:
    return together(
        click.option("--host", default="127.0.0.1", show_default=True),
        click.option("--port", type=PORT, default=port, show_default=True),
    )


config = click.option(
    "--config",
    type=PATH,
    metavar="FILE",
    expose_value=False,
    callback=_remember_config,
    help="Settings. Default: $FLEETCREW_CONFIG.",
)
gateway = click.option(
    "--gateway",
    envvar="FLEETCREW_GATEWAY",
    metavar="URL",
    help="Go through this gateway, with $FLEETCREW_TOKEN. Default: $FLEETCREW_GATEWAY.",
)
connection = together(
    click.option("--kubeconfig", type=PATH, metavar="FILE", help="As in kubectl."),
    click.option(
        "--request-timeout",
        callback=_seconds,
        metavar="DURATION",
        help="How long one request to a cluster may take, such as 5s. Default: 32s.",
    ),
    config,
)
cluster = together(
    click.option(
        "--context",
        metavar="NAME",
        shell_complete=completion.contexts,
        help="A kubeconfig context. Default: the current.",
    ),
    click.option(
        "--cluster",
        metavar="NAME",
        shell_complete=completion.clusters,
        help="A cluster of the settings, or the gateway's.",
    ),
    click.option(
        "--snapshot",
        "snapshots",
        multiple=True,
        type=FILE,
        metavar="FILE",
        help="Saved objects in place of a cluster. Repeatable; - is standard input.",
    ),
    connection,
)
fleet = together(
    click.option(
        "--all-clusters",
        is_flag=True,
        help="Every cluster of the settings or the gateway; without either, every context.",
    ),
    click.option(
        "--cluster-selector",
        callback=selector,
        metavar="SELECTOR",
        help="The clusters whose labels match, such as env=prod.",
    ),
    cluster,
)
whereabouts = together(
    fleet, click.option("-n", "--namespace", metavar="NAME", help="As in kubectl."), gateway
)
_formats = output("table", "json", "yaml", "csv")
question = together(whereabouts, _formats)
of_whole_clusters = together(fleet, gateway, _formats)
workload = click.option(
    "-f",
    "--filename",
    required=True,
    type=FILE,
    metavar="FILE",
    help="The manifest of a Pod, a Deployment or another workload; - is standard input.",
)
instance_types = click.option(
    "--instance-types",
    type=FILE,
    metavar="FILE",
    help="The catalog: CSV, YAML or JSON. Default: the cluster's.",
)

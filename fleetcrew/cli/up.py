import contextlib
import os
import shlex
from pathlib import Path

import click

from fleetcrew import logs, settings
from fleetcrew.cli import options, terminal
from fleetcrew.stack import local


@click.command("up")
@click.option("--port", type=options.PORT, default=8080, show_default=True)
@click.option("--flower-port", type=options.PORT, default=5555, show_default=True)
@click.option(
    "--workers", type=click.IntRange(min=1), default=2, show_default=True, help="Worker replicas."
)
@click.option(
    "--data-dir",
    type=options.PATH,
    metavar="DIR",
    help="For Redis's data and the token. Default: ~/.local/share/fleetcrew.",
)
@options.config
def command(port: int, flower_port: int, workers: int, data_dir: Path | None) -> None:
    """Run Redis, workers, a watcher, gateway and Flower on loopback, until Ctrl-C."""
    loaded, environment = options.load_settings(), dict(os.environ)
    if config := options.config_path():
        environment[settings.CONFIG_VARIABLE] = str(config.absolute())
    logs.configure(loaded.log_level)
    folder = (data_dir or local.default_data_folder()).absolute()
    stack = local.Stack(loaded, environment, folder, port, flower_port, workers)
    with contextlib.suppress(KeyboardInterrupt), stack.running():
        announce(stack)
        stack.supervise()


def announce(stack: local.Stack) -> None:
    click.echo(f"The gateway is at {stack.gateway_url}, and Flower at {stack.flower_url}.")
    click.echo("The gateway's page asks for a login: any name, and the token as the password.")
    click.echo("Ctrl-C stops everything. To send commands through the gateway:")
    click.echo(f"  export FLEETCREW_GATEWAY={stack.gateway_url}")
    token = f"$(cat {shlex.quote(str(stack.token_file))})" if stack.token_file else "<your token>"
    click.echo(f"  export FLEETCREW_TOKEN={token}")
    if not (stack.token_file or _can_read(stack.settings)):
        terminal.complain(
            "warning: no token of the settings has the scope plan or write, and with `tokens` "
            "none is made; add one, or set FLEETCREW_ADMIN_TOKEN"
        )


def _can_read(loaded: settings.Settings) -> bool:
    scopes = {scope for token in loaded.tokens for scope in token.scopes}
    return bool(loaded.admin_token or scopes & {"plan", "write"})

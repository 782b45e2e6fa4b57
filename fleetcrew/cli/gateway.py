import contextlib

import click

from fleetcrew.cli import options
from fleetcrew.runs import configured
from fleetcrew.settings import under_up


@click.command("gateway")
@options.listening(port=8080)
@options.config
def command(host: str, port: int) -> None:
    """Run the HTTP gateway. It needs FLEETCREW_REDIS_URL and at least one token."""
    from fleetcrew.gateway import server
    from fleetcrew.settings.reloading import Reloader

    path = options.config_path()
    with contextlib.suppress(KeyboardInterrupt):
        reloader = Reloader(path, lambda: under_up.with_made_token(configured.load(path)))
        server.serve(reloader, host, port)

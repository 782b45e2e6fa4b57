import contextlib

import click

from fleetcrew.cli import options


@click.command("gateway")
@options.listening(port=8080)
@options.config
def command(host: str, port: int) -> None:
    """Run the HTTP gateway. It needs FLEETCREW_REDIS_URL and at least one token."""
    from fleetcrew.gateway import server

    with contextlib.suppress(KeyboardInterrupt):
        server.serve(options.load_settings(), host, port)

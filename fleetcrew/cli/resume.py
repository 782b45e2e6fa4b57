from typing import Any

import click

from fleetcrew.cli import pause


@click.command("resume")
@pause.scope_options
def command(**given: Any) -> None:
    """Let writes go on, and show the pauses that still hold."""
    pause.change("DELETE", **given)

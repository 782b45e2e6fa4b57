from typing import Any

import click

from fleetcrew.cli import pause


@click.command("resume")
@pause.scope_options
def command(**given: Any) -> None:
    """Let writes go on. Shows what was resumed, and the pauses that still hold."""
    pause.change("DELETE", **given)

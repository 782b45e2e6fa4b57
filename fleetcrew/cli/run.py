from typing import Any

import click

from fleetcrew.cli import display, options, status
from fleetcrew.cli.target import Target
from fleetcrew.documents import files
from fleetcrew.errors import within
from fleetcrew.runs import kinds


@click.command("run")
@click.argument("kind", type=click.Choice(kinds.NAMES), metavar="KIND")
@click.argument("file")
@options.connection
@options.gateway
@options.output("json", "yaml")
def command(kind: str, file: str, output: str, **where: Any) -> None:
    """Run the request in FILE (JSON or YAML; - is standard input) and print its result."""
    target = Target(**where)
    documents = options.read_documents(file, target.settings)
    with within(file):
        request = files.only_mapping(documents, "a request")
    result = target.run(kind, request)
    display.emit(result, output)
    status.exit_unless_ready(result)

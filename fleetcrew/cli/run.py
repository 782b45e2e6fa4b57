from typing import Any

import click

from fleetcrew.cli import answers, display, inputs, options, running
from fleetcrew.cli.target import Target
from fleetcrew.documents import files
from fleetcrew.runs import kinds


@click.command("run")
@click.argument("kind", type=click.Choice(kinds.NAMES), metavar="KIND")
@click.argument("file", type=options.FILE)
@options.connection
@options.gateway
@options.output("json", "yaml")
def command(kind: str, file: str, output: str, **where: Any) -> None:
    """Run the request in FILE (JSON or YAML; - is standard input) and print its result."""
    target = Target(**where)
    documents = inputs.documents(file, target.settings)
    with inputs.reading(file):
        request = files.only_mapping(documents, "a request")
    result = running.run(target, kind, request)
    display.emit(result, output)
    answers.exit_if_faulty(answers.Answer(kinds.named(kind).result, result))

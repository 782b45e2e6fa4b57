from typing import Any

import click

from fleetcrew.cli import answers, display, options, running
from fleetcrew.cli.answers import Answer, Column, View
from fleetcrew.cli.target import Target
from fleetcrew.jobs.check.result import CheckResult


@click.command("check")
@options.question
def command(output: str, **where: Any) -> None:
    target = Target(**where)
    answers.emit(VIEW, target, Answer(CheckResult, running.ask(target, "check", {})), output)


VIEW = View[CheckResult](
    lambda title, result: display.line(title, ": ", result.verdict),
    [Column("Verdict", lambda result: result.verdict)],
)

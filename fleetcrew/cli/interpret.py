from pathlib import Path
from typing import Any

import click

from fleetcrew.cli import answers, display, inputs, options, running
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.documents import files
from fleetcrew.errors import JobError, invalid, within
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.operations import OPERATIONS
from fleetcrew.jobs.interpret.result import BY_SCRIPT, InterpretResult
from fleetcrew.lua.vm import Vm
from fleetcrew.runs import customizations


@click.command("interpret")
@click.argument("reference", metavar="[APIVERSION/KIND/NAME]", required=False)
@click.option(
    "-f",
    "--filename",
    "filenames",
    multiple=True,
    type=options.FILE,
    metavar="FILE",
    help="A file or folder of ResourceInterpreterCustomization. Repeatable.",
)
@click.option(
    "--operation",
    type=click.Choice(list(OPERATIONS), case_sensitive=False),
    metavar="NAME",
    help=f"One of {', '.join(OPERATIONS)}, in any letter case.",
)
@click.option(
    "--desired-file", type=options.FILE, metavar="FILE", help="The object, as it is wanted."
)
@click.option(
    "--observed-file",
    type=options.FILE,
    metavar="FILE",
    help="The object, as a member cluster has it.",
)
@click.option(
    "--status-file",
    type=options.FILE,
    metavar="FILE",
    help="The members' statuses, for AggregateStatus.",
)
@click.option("--desired-replica", type=int, metavar="N", help="For ReviseReplica.")
@click.option("--check", is_flag=True, help="Only compile every script.")
@options.whereabouts
@options.output("table", "json", "yaml")
def command(
    reference: str | None,
    filenames: tuple[str, ...],
    operation: str | None,
    desired_file: str | None,
    observed_file: str | None,
    status_file: str | None,
    desired_replica: int | None,
    check: bool,
    output: str,
    **where: Any,
) -> None:
    """Ask a Lua customization, or a built-in rule, about one object.

    The object is in a file, or is one of the cluster, such as apps/v1/Deployment/web.
    """
    target = Target(**where, needs_cluster=bool(reference))
    given = _customizations(filenames, target)
    if check:
        _check([customizations.parsed(c) for c in given] or _configured(target), output)
        return
    if not operation:
        raise click.UsageError("give --operation, or --check")
    request: dict[str, Any] = {
        "operation": operation,
        "customizations": given,
        "replicas": desired_replica,
    }
    if operation == "Retain" and observed_file:
        request["observedObject"], observed_file = _manifest(observed_file, target), None
    request |= _subject(reference, desired_file, observed_file, target)
    if status_file:
        request["aggregatedStatus"] = _members(status_file, target)
    answer = answers.Answer(InterpretResult, running.run(target, "interpret", request))
    answers.emit(answers.View(lambda _, one: show(one)), target, answer, output)


def _customizations(filenames: tuple[str, ...], target: Target) -> list[dict[str, Any]]:
    found = []
    for filename in filenames:
        names = customizations.files_in([Path(filename)])
        documents = [d for name in names for d in inputs.documents(name, target.settings)]
        with within(filename):
            if not (in_file := customizations.among(documents)):
                raise invalid("holds no ResourceInterpreterCustomization")
        found += in_file
    return found


def _configured(target: Target) -> list[Customization]:
    if not (found := list(customizations.configured(target.settings))):
        raise click.UsageError("--check needs -f, or `customizations` in the settings")
    return found


def _manifest(name: str, target: Target) -> dict[str, Any]:
    documents = inputs.documents(name, target.settings)
    with within(name):
        if not (manifest := files.only_mapping(documents, "the object")):
            raise invalid("is empty")
    return manifest


def _members(name: str, target: Target) -> list[Any]:
    """One document a member, as karmadactl takes them, or one list."""
    documents = [d for d in inputs.documents(name, target.settings) if d is not None]
    return [member for d in documents for member in (d if isinstance(d, list) else [d])]


def _subject(
    reference: str | None, desired_file: str | None, observed_file: str | None, target: Target
) -> dict[str, Any]:
    if sum(map(bool, (reference, desired_file, observed_file))) != 1:
        raise click.UsageError(
            "give one of --desired-file, --observed-file and APIVERSION/KIND/NAME; "
            "Retain takes --observed-file beside one of the others"
        )
    if name := desired_file or observed_file:
        return {"object": _manifest(name, target)} | (target.source() if target.is_named else {})
    if str(reference).count("/") not in (2, 3):
        raise click.UsageError("expected APIVERSION/KIND/NAME, such as apps/v1/Deployment/web")
    api_version, kind, name = str(reference).rsplit("/", 2)
    ref = {"apiVersion": api_version, "kind": kind, "name": name}
    namespace = target.namespace if target.snapshots or target.cluster else target.namespace_of({})
    return target.source() | {"objectRef": ref | {"namespace": namespace}}


def show(result: InterpretResult) -> None:
    source = "a customization" if result.interpreter == BY_SCRIPT else "the built-in rule"
    display.line(styled(f"# {result.operation}, by {source}", "bold"))
    fields = result.as_builtins()
    del fields["operation"], fields["interpreter"]
    display.emit(fields, "yaml")


def _check(found: list[Customization], output: str) -> None:
    vm = Vm()
    rows = [
        {"customization": each.name, "operation": operation, "error": _syntax_error(vm, source)}
        for each in found
        for operation in OPERATIONS
        if (source := each.script(operation))
    ]
    cells = [
        [
            row["customization"],
            row["operation"],
            styled(row["error"] or "ok", "red" if row["error"] else "green"),
        ]
        for row in rows
    ]
    headings = ["Customization", "Operation", "Compiles"]
    display.emit({"scripts": rows}, output, lambda: display.table(headings, cells))
    if failed := [row for row in rows if row["error"]]:
        raise JobError(f"{len(failed)} of {len(rows)} scripts do not compile", "ScriptError")


def _syntax_error(vm: Vm, source: str) -> str | None:
    try:
        vm.check(source)
    except JobError as error:
        return error.message
    return None

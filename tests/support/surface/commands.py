"""Commands, with their arguments and flags."""

import click

from fleetcrew import cli
from tests.support.processes import ROOT, fleetcrew

_BOUNDS = ("min", "max")
_EXAMPLES = ROOT / "config/examples"
_MANIFEST = ("-f", _EXAMPLES / "deployment.yaml")
_FLAT_QUESTIONS = {
    "status": (),
    "estimate": _MANIFEST,
    "evict": (),
    "hints": _MANIFEST,
    "provision": ("--instance-types", _EXAMPLES / "instance-types.yaml"),
    "fit": _MANIFEST,
    "usage": (),
    "check": _MANIFEST,
    "drill": ("--each", "node"),
    "consolidate": (),
}


def facts():
    yield from _command("cli fleetcrew", cli.main)
    context = click.Context(cli.main)
    for name in cli.main.list_commands(context):
        yield from _command(f"cli {name}", cli.main.get_command(context, name))
    for name, more in _FLAT_QUESTIONS.items():
        done = fleetcrew(name, *more, "--snapshot", _EXAMPLES / "snapshot.yaml", "-o", "csv")
        for column in done.stdout.splitlines()[0].split(","):
            yield f"cli {name} -o csv: has the column {column}"


def _command(place, command):
    required = sorted(max(each.opts, key=len) for each in command.params if each.required)
    yield f"{place}: requires [{', '.join(required)}]"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for position, argument in enumerate(arguments, 1):
        yield from _parameter(f"{place} argument {position}", argument)
    for option in command.params:
        if isinstance(option, click.Option):
            flag = max(option.opts, key=len)
            yield from _parameter(f"{place} {flag}", option)
            for alias in {*option.opts, *option.secondary_opts} - {flag}:
                yield f"{place} {flag}: also {alias}"


def _parameter(place, parameter):
    about = parameter.to_info_dict()
    kind = about["type"]
    # A path differs from text only in how the shell completes it.
    is_path = kind["name"].lower() == "path" and not kind.get("exists")
    traits = ["flag" if about.get("is_flag") else "text" if is_path else kind["name"]]
    traits += [f"{bound} {kind[bound]}" for bound in _BOUNDS if kind.get(bound) is not None]
    if about["multiple"]:
        traits.append("repeatable")
    if about["nargs"] != 1:
        traits.append(f"nargs {about['nargs']}")
    if about["default"] is not None and about["default"] is not False:
        traits.append(f"default {about['default']!r}")
    yield f"{place}: {', '.join(traits)}"
    for choice in kind.get("choices", ()):
        yield f"{place}: may be {choice}"
    if about["envvar"]:
        yield f"{place}: variable {about['envvar']}"

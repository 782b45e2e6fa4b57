"""Python names, console scripts, Celery names, error codes and variables."""

import ast
import importlib
import inspect
import re
import tomllib

import celery

import fleetcrew
from fleetcrew.queue import names
from fleetcrew.runs import kinds
from tests.support.processes import ROOT


def facts():
    for name in fleetcrew.__all__:
        yield from _python(f"python fleetcrew.{name}", getattr(fleetcrew, name))
    for attribute in vars(fleetcrew.JobError("")):
        yield f"python fleetcrew.JobError.{attribute}: attribute"
    for script in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]:
        yield f"script {script}"
    yield from _celery()
    for package in ("fleetcrew", "tasks", "workers"):
        for path in (ROOT / package).rglob("*.py"):
            yield from _in_source(ast.parse(path.read_text()))


def _python(place, value):
    signature = inspect.signature(value)
    if inspect.isclass(value):
        yield f"{place}: class of {', '.join(base.__name__ for base in value.__bases__)}"
        for name, member in vars(value).items():
            if not name.startswith("_"):
                yield from _python(f"{place}.{name}", member)
    else:
        yield f"{place}: returns {inspect.formatannotation(signature.return_annotation)}"
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    yield f"{place}: requires [{', '.join(p.name for p in parameters if p.default is p.empty)}]"
    for position, parameter in enumerate(parameters, 1):
        where = "" if parameter.kind is parameter.KEYWORD_ONLY else f" {position}"
        yield f"{place}({parameter}): {parameter.kind.description}{where}"


def _celery():
    for kind in kinds.NAMES:
        importlib.import_module(f"fleetcrew.tasks.{kind}")
    for task in celery.Celery(set_as_current=False).tasks:
        if task.rpartition(".")[2] in kinds.NAMES:
            yield f"celery task {task}"
    for queue in names.QUEUES:
        yield f"celery queue {queue}"


def _in_source(tree):
    """No list names the error codes, or the variables that are read directly."""
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)) if re.fullmatch(r"FLEETCREW_[A-Z_]+", text):
                yield f"variable {text}"
            case ast.Call(ast.Name("JobError"), arguments, keywords):
                given = [*arguments[1:], *(k.value for k in keywords if k.arg == "code")]
                codes = [code.value for code in given if isinstance(code, ast.Constant)]
                yield from (f"error {code}" for code in codes)
                if not given:
                    yield f"error {fleetcrew.JobError('').code}"

"""An operation answered by a customization's script."""

from collections.abc import Callable
from typing import Any

import msgspec

from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.interpret import typed
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.operations import OPERATIONS
from fleetcrew.jobs.interpret.question import Question
from fleetcrew.jobs.request import Result
from fleetcrew.lua import values
from fleetcrew.lua.values import Reader, script_error
from fleetcrew.lua.vm import Vm


def answer(vm: Vm, customization: Customization, question: Question) -> Result:
    function = OPERATIONS[question.operation].function
    source = customization.script(question.operation)
    try:
        returned = vm.call(source, function, _arguments(question), question.now)
    except JobError as error:
        if error.code != "ScriptError":
            raise
        raise script_error(f"{customization.title}: {error}") from None
    try:
        return _RESULTS[question.operation](Reader(_references(question)), *returned)
    except JobError as error:
        raise script_error(f"{customization.title}: the result of {function}: {error}") from None


def _arguments(question: Question) -> list[Any]:
    match question.operation:
        case "ReviseReplica":
            return [question.object, question.replicas]
        case "Retain":
            return [question.object, question.observed]
        case "AggregateStatus":
            return [question.object, msgspec.to_builtins(question.members)]
    return [question.object]


def _references(question: Question) -> list[Any]:
    """The objects that tell whether an empty table in the result is a map or a list."""
    if question.operation == "Retain":
        return [question.object, question.observed]
    return [question.object] if question.operation == "ReviseReplica" else []


def _expect(value: Any, *types: str) -> Any:
    if (found := values.type_name(value)) not in types:
        raise invalid(f"expected a {' or '.join(types)}, got {found}")
    return value


def _replicas(reader: Reader, count: Any, wanted: Any) -> Result:
    replicas = typed.replica_count(reader.read(_expect(count, "number")))
    wanted = reader.read(_expect(wanted, "table", "nil"))
    requirements = None if wanted is None else typed.requirements(wanted)
    return {"replicas": replicas, "replicaRequirements": requirements}


def _components(reader: Reader, listed: Any, _: Any) -> Result:
    return {"components": typed.components(reader.read(_expect(listed, "table", "nil")) or [])}


def _object(reader: Reader, manifest: Any, _: Any) -> Result:
    manifest = reader.read(_expect(manifest, "table"))
    if not (
        isinstance(manifest, dict) and isinstance(manifest.get("kind"), str) and manifest["kind"]
    ):
        raise invalid("expected an object with a `kind`")
    return {"object": manifest}


def _status(reader: Reader, status: Any, _: Any) -> Result:
    return {"rawStatus": reader.read(_expect(status, "table"))}


def _health(_reader: Reader, healthy: Any, _: Any) -> Result:
    return {"healthy": _expect(healthy, "boolean")}


def _dependencies(reader: Reader, listed: Any, _: Any) -> Result:
    return {"dependencies": typed.dependencies(reader.read(_expect(listed, "table")) or [])}


_RESULTS: dict[str, Callable[[Reader, Any, Any], Result]] = {
    "InterpretReplica": _replicas,
    "InterpretComponent": _components,
    "ReviseReplica": _object,
    "Retain": _object,
    "AggregateStatus": _object,
    "InterpretStatus": _status,
    "InterpretHealth": _health,
    "InterpretDependency": _dependencies,
}

"""An operation answered by a customization's script."""

from collections.abc import Callable
from typing import Any, cast

import msgspec

from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.interpret import typed
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.operations import OPERATIONS
from fleetcrew.jobs.interpret.question import Question
from fleetcrew.jobs.interpret.result import BY_SCRIPT, InterpretResult, ReplicaNeeds
from fleetcrew.lua import values
from fleetcrew.lua.values import Reader, script_error
from fleetcrew.lua.vm import Vm


def answer(vm: Vm, customization: Customization, question: Question) -> InterpretResult:
    function = OPERATIONS[question.operation].function
    source = customization.script(question.operation)
    try:
        returned = vm.call(source, function, _arguments(question), question.now)
    except JobError as error:
        if error.code != "ScriptError":
            raise
        raise script_error(f"{customization.title}: {error}") from None
    try:
        reader = vm.reader(_references(question))
        return _RESULTS[question.operation](question.operation, reader, *returned)
    except JobError as error:
        raise script_error(f"{customization.title}: the result of {function}: {error}") from None


def _arguments(question: Question) -> list[Any]:
    match question.operation:
        case "ReviseReplica":
            return [question.object, question.replicas]
        case "Retain":
            return [question.object, question.observed]
        case "AggregateStatus":
            return [question.object, _members(question)]
    return [question.object]


def _members(question: Question) -> list[dict[str, Any]] | None:
    """Karmada leaves out every empty field but `clusterName`, which scripts put into messages."""
    if question.members is None:
        return None
    return [{"clusterName": ""} | member for member in msgspec.to_builtins(question.members)]


def _references(question: Question) -> list[Any]:
    """The objects that tell whether an empty table in the result is a map or a list."""
    if question.operation == "Retain":
        return [question.object, question.observed]
    return [question.object] if question.operation == "ReviseReplica" else []


def _expect(value: Any, *types: str) -> Any:
    if (found := values.type_name(value)) not in types:
        raise invalid(f"expected a {' or '.join(types)}, got {found}")
    return value


def _replicas(operation: str, reader: Reader, count: Any, wanted: Any) -> InterpretResult:
    replicas = typed.replica_count(
        count if type(count) is int else reader.read(_expect(count, "number"))
    )
    wanted = reader.read(_expect(wanted, "table", "nil"))
    requirements = None if wanted is None else cast(ReplicaNeeds, typed.requirements(wanted))
    return InterpretResult(operation, BY_SCRIPT, replicas, requirements)


def _components(operation: str, reader: Reader, listed: Any, _: Any) -> InterpretResult:
    components = typed.components(reader.read(_expect(listed, "table", "nil")) or [])
    return InterpretResult(operation, BY_SCRIPT, components=components)


def _object(operation: str, reader: Reader, manifest: Any, _: Any) -> InterpretResult:
    manifest = reader.read(_expect(manifest, "table"))
    if not (
        isinstance(manifest, dict) and isinstance(manifest.get("kind"), str) and manifest["kind"]
    ):
        raise invalid("expected an object with a `kind`")
    return InterpretResult(operation, BY_SCRIPT, object=manifest)


def _status(operation: str, reader: Reader, status: Any, _: Any) -> InterpretResult:
    return InterpretResult(operation, BY_SCRIPT, raw_status=reader.read(_expect(status, "table")))


def _health(operation: str, _reader: Reader, healthy: Any, _: Any) -> InterpretResult:
    return InterpretResult(operation, BY_SCRIPT, healthy=_expect(healthy, "boolean"))


def _dependencies(operation: str, reader: Reader, listed: Any, _: Any) -> InterpretResult:
    dependencies = typed.dependencies(reader.read(_expect(listed, "table")) or [])
    return InterpretResult(operation, BY_SCRIPT, dependencies=dependencies)


_RESULTS: dict[str, Callable[[str, Reader, Any, Any], InterpretResult]] = {
    "InterpretReplica": _replicas,
    "InterpretComponent": _components,
    "ReviseReplica": _object,
    "Retain": _object,
    "AggregateStatus": _object,
    "InterpretStatus": _status,
    "InterpretHealth": _health,
    "InterpretDependency": _dependencies,
}

"""The rules that Karmada has for Kubernetes's own kinds, one module per operation."""

import copy
from typing import cast

from fleetcrew.errors import JobError
from fleetcrew.jobs.interpret.builtin import aggregation, health, needs, replicas, retention, status
from fleetcrew.jobs.interpret.builtin.kinds import KINDS
from fleetcrew.jobs.interpret.question import Question
from fleetcrew.jobs.interpret.result import BUILT_IN, Dependency, InterpretResult
from fleetcrew.kube.fields import Fields


def answer(question: Question) -> InterpretResult:
    kind = question.type[1] if question.type in KINDS else ""
    # Rules change and return parts of what they are given, and the request is not ours.
    item = Fields(copy.deepcopy(question.object), question.object_key)
    match operation := question.operation:
        case "InterpretStatus":
            return InterpretResult(operation, BUILT_IN, raw_status=status.reflected(kind, item))
        case "InterpretReplica" if kind in replicas.COUNTED:
            requirements = replicas.requirements(item)
            count = replicas.count(kind, item, absent=0)
            return InterpretResult(operation, BUILT_IN, count, requirements)
        case "InterpretHealth" if kind in health.RULES:
            return InterpretResult(operation, BUILT_IN, healthy=health.RULES[kind](item))
        case "InterpretDependency" if kind in needs.RULES:
            needed = cast(list[Dependency], needs.RULES[kind](item))
            return InterpretResult(operation, BUILT_IN, dependencies=needed)
        case "ReviseReplica" if kind in replicas.SCALED:
            replicas.revise(kind, item, question.replicas)
        case "Retain" if kind in retention.RULES:
            retention.RULES[kind](item, Fields(copy.deepcopy(question.observed), "observedObject"))
        case "AggregateStatus" if kind in aggregation.RULES:
            aggregation.apply(kind, item, copy.deepcopy(question.members or []), question.now)
        case _:
            raise JobError(
                f"{question.operation}: no rule covers {' '.join(question.type)!r}; "
                "give a ResourceInterpreterCustomization with a script for it",
                "Unsupported",
            )
    return InterpretResult(operation, BUILT_IN, object=item.raw)

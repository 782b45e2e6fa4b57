"""The rules that Karmada has for Kubernetes's own kinds, one module per operation."""

import copy

from fleetcrew.errors import JobError
from fleetcrew.jobs.interpret.builtin import aggregation, health, needs, replicas, retention, status
from fleetcrew.jobs.interpret.builtin.kinds import KINDS
from fleetcrew.jobs.interpret.question import Question
from fleetcrew.jobs.request import Result
from fleetcrew.kube.fields import Fields


def answer(question: Question) -> Result:
    kind = question.type[1] if question.type in KINDS else ""
    # Rules change and return parts of what they are given, and the request is not ours.
    item = Fields(copy.deepcopy(question.object), question.object_key)
    match question.operation:
        case "InterpretStatus":
            return {"rawStatus": status.reflected(kind, item)}
        case "InterpretReplica" if kind in replicas.COUNTED:
            return replicas.of(kind, item)
        case "InterpretHealth" if kind in health.RULES:
            return {"healthy": health.RULES[kind](item)}
        case "InterpretDependency" if kind in needs.RULES:
            return {"dependencies": needs.RULES[kind](item)}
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
    return {"object": item.raw}

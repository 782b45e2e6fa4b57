"""InterpretStatus: the part of a status that a member cluster reports."""

from typing import Any

from fleetcrew.errors import invalid, quoted
from fleetcrew.jobs.interpret.builtin import kinds
from fleetcrew.kube import selectors
from fleetcrew.kube.fields import Fields

_TEMPLATE_GENERATION = "resourcetemplate.karmada.io/generation"


def reflected(kind: str, item: Fields) -> Any:
    if not item.has("status"):
        return None
    if kind not in (*kinds.WORKLOADS, "Job", kinds.BUDGET, kinds.AUTOSCALER, "Service"):
        return item.raw["status"]
    status = item.at("status")
    if kind == "Service":
        return (
            {"loadBalancer": status.at("loadBalancer").raw}
            if kinds.is_load_balancer(item)
            else None
        )
    more = {name: value for name, value in _beside_counters(kind, item, status).items() if value}
    reported = kinds.summed_counters(kind, [status]) | more
    return (reported or None) if kind in kinds.WORKLOADS else reported


def _beside_counters(kind: str, item: Fields, status: Fields) -> dict[str, Any]:
    if kind in kinds.WORKLOADS:
        return {
            "observedGeneration": status.integer("observedGeneration"),
            "generation": item.at("metadata").integer("generation"),
            "resourceTemplateGeneration": _template_generation(item),
        }
    if kind == "Job":
        conditions = [condition.raw for condition in status.each("conditions")]
        return {"conditions": conditions} | {
            k: status.text(k) for k in ("startTime", "completionTime")
        }
    return {"disruptedPods": status.at("disruptedPods").raw} if kind == kinds.BUDGET else {}


def _template_generation(item: Fields) -> int:
    text = item.at("metadata", "annotations").text(_TEMPLATE_GENERATION) or "0"
    if (generation := selectors.parse_int64(text)) is None:
        raise invalid(f"the annotation {_TEMPLATE_GENERATION}: {quoted(text)} is not an integer")
    return generation

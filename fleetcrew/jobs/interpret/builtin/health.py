from collections.abc import Callable
from itertools import pairwise

from fleetcrew.jobs.interpret.builtin import kinds
from fleetcrew.kube.fields import Fields

_Rule = Callable[[Fields], bool]


def _rolled_out(*counters: str) -> _Rule:
    """The controller has seen this generation, and each counter has reached the next."""

    def rule(item: Fields) -> bool:
        counts = [item.at(part).integer(name) for part, name in (c.split(".") for c in counters)]
        observed = item.at("status").integer("observedGeneration")
        is_current = observed == item.at("metadata").integer("generation")
        return is_current and all(have >= want for have, want in pairwise(counts))

    return rule


def _pod(item: Fields) -> bool:
    status = item.at("status")
    phase, is_ready = status.text("phase"), "Ready" in kinds.true_conditions(status)
    return phase == "Succeeded" or (phase == "Running" and is_ready)


def _has_address(item: Fields) -> bool:
    entries = item.at("status", "loadBalancer").each("ingress")
    return any(entry.text("ip") or entry.text("hostname") for entry in entries)


def _budget(item: Fields) -> bool:
    status = item.at("status")
    return status.integer("currentHealthy") >= status.integer("desiredHealthy")


_UPDATED = _rolled_out("status.availableReplicas", "status.updatedReplicas", "spec.replicas")

RULES: dict[str, _Rule] = {
    "Deployment": _UPDATED,
    "StatefulSet": _UPDATED,
    "ReplicaSet": _rolled_out("status.availableReplicas", "spec.replicas"),
    "DaemonSet": _rolled_out(
        "status.numberAvailable", "status.updatedNumberScheduled", "status.desiredNumberScheduled"
    ),
    "Pod": _pod,
    "Service": lambda item: not kinds.is_load_balancer(item) or _has_address(item),
    "Ingress": _has_address,
    kinds.CLAIM: lambda item: item.at("status").text("phase") == "Bound",
    kinds.BUDGET: _budget,
}

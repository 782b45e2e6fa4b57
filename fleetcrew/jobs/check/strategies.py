"""How many of a workload's pods a rollout may take away before their successors run."""

from fleetcrew.errors import invalid, quoted
from fleetcrew.kube import counts, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.model.workload import Workload


def most_unavailable(workload: Workload, replicas: int) -> int | None:
    """None if each old pod goes before its successor is made, so that none waits for another."""
    is_rollout = workloads.type_of(workload.manifest) == ("argoproj.io/v1alpha1", "Rollout")
    if not (is_rollout or workloads.is_built_in(workload.manifest)):
        return None
    spec = workload.manifest.at("spec")
    strategy = spec.at("updateStrategy" if workload.is_daemon_set else "strategy")
    if is_rollout:
        if strategy.has("blueGreen"):
            return _count(strategy.at("blueGreen"), "maxUnavailable", "0", replicas)
        return _of_rolling_update(strategy.at("canary"), replicas)
    if workload.is_daemon_set:
        surge = _count(strategy.at("rollingUpdate"), "maxSurge", "0", replicas, rounds_up=True)
        return 0 if surge else None
    if workload.kind != "Deployment" or strategy.text("type") == "Recreate":
        return None
    return _of_rolling_update(strategy.at("rollingUpdate"), replicas)


def _of_rolling_update(limits: Fields, replicas: int) -> int:
    surge = _count(limits, "maxSurge", "25%", replicas, rounds_up=True)
    return _count(limits, "maxUnavailable", "25%", replicas) or (0 if surge else 1)


def _count(limits: Fields, key: str, absent: str, replicas: int, *, rounds_up: bool = False) -> int:
    written = limits.raw[key] if limits.has(key) else absent
    if (count := counts.scaled(written, replicas, rounds_up=rounds_up)) is None:
        raise invalid(f"{limits.path}.{key}: {quoted(written)} is neither a count nor a percentage")
    return count

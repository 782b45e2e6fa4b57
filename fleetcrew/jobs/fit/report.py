"""The result of the job: a provisioning plan, counted in replicas."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from fleetcrew.jobs.estimate import quotas
from fleetcrew.jobs.fit.replica import Replica
from fleetcrew.jobs.request import Result

_OFFERING = ("nodePool", "instanceType", "zone", "capacityType")


class QuotaRoom(NamedTuple):
    replicas: int
    name: str
    limited_by: list[str]

    @property
    def message(self) -> str:
        limits = ", ".join(self.limited_by)
        return f"quota {self.name} leaves room for {self.replicas}, limited by {limits}"


def tightest_quota(replica: Replica, among: Iterable[quotas.ResourceQuota]) -> QuotaRoom | None:
    rooms = (
        QuotaRoom(fit.replicas, quota.name, fit.limited_by)
        for quota in among
        if (fit := quotas.fit(quota, replica.demand(), replica.priority_class))
    )
    return min(rooms, default=None)


class Circumstances(NamedTuple):
    """What the plan alone does not tell."""

    replicas: int
    quota: QuotaRoom | None
    pools: int
    has_catalog: bool
    capacity_types: list[str]
    other_pending_pods: int
    namespace_quotas: Sequence[quotas.ResourceQuota]
    node_names: Container[str]


def result(plan: Result, replica: Replica, given: Circumstances) -> Result:
    offerings = Counter(tuple(node[key] for key in _OFFERING) for node in plan["nodes"])
    return {
        "replicas": given.replicas,
        "onExistingNodes": plan["summary"]["onExistingNodes"],
        "onNewNodes": plan["summary"]["onNewNodes"],
        "totalPrice": plan["totalPrice"],
        "newNodes": [
            dict(zip(_OFFERING, offering, strict=True)) | {"count": count}
            for offering, count in offerings.items()
        ],
        "unplaced": sorted(_unplaced(plan, given), key=lambda entry: entry["reason"]),
        "skippedNodePools": plan["skippedNodePools"],
        "warnings": [*replica.warnings, *_warnings(plan, replica, given)],
    }


def rank(unplaced_replicas: int, hourly_price: float) -> tuple[float, ...]:
    """Sorts the best cluster first: a low price counts only among those that place as many."""
    return unplaced_replicas, hourly_price


def _unplaced(plan: Result, given: Circumstances) -> Iterator[Result]:
    if given.quota and (beyond := given.replicas - given.quota.replicas) > 0:
        yield {"reason": "Quota", "replicas": beyond, "message": given.quota.message}
    messages = {pod["reason"]: pod["message"] for pod in plan["unschedulable"]}
    for reason, count in Counter(pod["reason"] for pod in plan["unschedulable"]).items():
        entry = {"reason": reason, "replicas": count, "message": messages[reason]}
        if reason == "NoNodePool":
            entry |= _why_nothing_is_offered(plan, given)
        yield entry


def _why_nothing_is_offered(plan: Result, given: Circumstances) -> dict[str, str]:
    if given.pools == len(plan["skippedNodePools"]):
        return {"message": "no existing node takes them, and there is no NodePool to buy from"}
    if not given.has_catalog:
        message = "the cluster has NodePools, but no catalog to price; give `instanceTypes`"
        return {"reason": "NoCatalog", "message": message}
    return {"message": f"no NodePool allows any {' or '.join(given.capacity_types)} offering"}


def _warnings(plan: Result, replica: Replica, given: Circumstances) -> Iterator[str]:
    if replica.pod.spec.has_preferences:
        yield "Preferences (preferred affinity, ScheduleAnyway spread) are ignored."
    if given.other_pending_pods:
        yield (
            f"The cluster's own pending pods ({given.other_pending_pods:,}) are left out: "
            "they may take this room first."
        )
    for quota in given.namespace_quotas:
        is_on_limits = any(key.startswith("limits.") for key in quota.hard)
        if is_on_limits and quota.applies(replica.demand(), replica.priority_class):
            yield f"What the quota {quota.name} says of limits is left out: it may allow fewer."
    claims = (node for node in plan["existingNodes"] if node["name"] not in given.node_names)
    if awaited := sum(len(claim["pods"]) for claim in claims):
        yield f"Of those on existing nodes, {awaited:,} are on NodeClaims that have no Node yet."

"""What the controllers do about a pod whose node is lost: whether, and when, they make it again."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from fleetcrew.jobs.drill.request import How
from fleetcrew.kube import taints
from fleetcrew.kube.taints import Taint
from fleetcrew.kube.values import Object, Value
from fleetcrew.model import installed
from fleetcrew.model.owners import WorkloadName
from fleetcrew.model.pod import Pod
from fleetcrew.model.source import ListForbiddenError, Source
from fleetcrew.scheduling.obstacle import Obstacle

_UNREACHABLE = "node.kubernetes.io/unreachable"
_EVICTING = Taint(key=_UNREACHABLE, effect="NoExecute")
TAINTS: dict[How, tuple[Taint, ...]] = {
    "Failure": (Taint(key=_UNREACHABLE, effect="NoSchedule"), _EVICTING),
    "Removal": (),
    "Drain": (taints.CORDON,),
}

NO_CONTROLLER = Obstacle("NoController", "no controller makes it again")
TOLERATES = Obstacle(
    "WaitsForNode", "it tolerates an unreachable node without a time limit, so it is never evicted"
)
_STATEFUL = Obstacle(
    "WaitsForNode",
    "a StatefulSet replaces no pod until its node is deleted or tainted out-of-service",
)
HOLDS_ITS_CLAIM = Obstacle(
    "WaitsForNode", "the pod on the unreachable node still holds its ReadWriteOncePod claim"
)


class _Spec(Value, frozen=True):
    pod_management_policy: str = ""


class _StatefulSet(Object, frozen=True):
    spec: _Spec = _Spec()


def ordered_sets(source: Source) -> set[WorkloadName]:
    """The StatefulSets that make a pod only once all before it run."""
    with suppress(ListForbiddenError):
        listed = source.objects(installed.STATEFUL_SET, _StatefulSet)
        ordered = (each for each in listed if each.spec.pod_management_policy != "Parallel")
        return {WorkloadName(each.namespace, "StatefulSet", each.name) for each in ordered}
    return set()


def why_not_replaced(pod: Pod, how: How) -> Obstacle | None:
    if not pod.template.owners:
        return NO_CONTROLLER
    if how != "Failure":
        return None
    if stays_on_unreachable_node(pod):
        return TOLERATES
    return _STATEFUL if _set_of(pod) else None


def stays_on_unreachable_node(pod: Pod) -> bool:
    """The first toleration that matches decides."""
    matching = (each for each in pod.spec.tolerations if each.tolerates(_EVICTING))
    return (first := next(matching, None)) is not None and first.toleration_seconds is None


def may_return_to_lost_node(pod: Pod, how: How) -> bool:
    return bool(TAINTS[how]) and not taints.first_untolerated(TAINTS[how], pod.spec.tolerations)


def chains(pods: Iterable[Pod], ordered: Collection[WorkloadName]) -> Iterator[Sequence[Pod]]:
    """The pods of each ordered StatefulSet, as it makes them."""
    by_set = defaultdict[WorkloadName, list[Pod]](list)
    for pod in pods if ordered else ():
        if (name := _set_of(pod)) and name in ordered:
            by_set[name].append(pod)
    return (sorted(each, key=lambda pod: (len(pod.name), pod.name)) for each in by_set.values())


def predecessors(pods: Iterable[Pod], ordered: Collection[WorkloadName]) -> dict[Pod, Pod]:
    pairs = (pair for chain in chains(pods, ordered) for pair in itertools.pairwise(chain))
    return {later: earlier for earlier, later in pairs}


def _set_of(pod: Pod) -> WorkloadName | None:
    owners = (each for each in pod.template.owners if each.kind == "StatefulSet")
    return next((WorkloadName(pod.namespace, each.kind, each.name) for each in owners), None)

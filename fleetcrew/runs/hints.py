import time
from collections import defaultdict
from typing import Any

from fleetcrew.jobs.hints import published, report, reservations, residents
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.reservations import ByNode, Reserved
from fleetcrew.jobs.hints.result import HintsResult
from fleetcrew.jobs.hints.verdicts import Judge
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.pods import POD
from fleetcrew.model.pod import Pod
from fleetcrew.model.policies import LIMIT_RANGE, LimitRange
from fleetcrew.model.source import ListForbiddenError, Source
from fleetcrew.model.view import ClusterView
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind, Permission
from fleetcrew.settings import Cluster

# A replay takes several milliseconds, ten times as long as the rest of a verdict.
_MOST_NODES_REPLAYED = 250


def topologies(source: Source) -> dict[str, Topology]:
    known: dict[str, Topology] = {}
    for api_type in published.TYPES:
        for item in source.objects(api_type, dict[str, Any]):
            if topology := published.read(api_type, item):
                known.setdefault(Fields(item).at("metadata").text("name"), topology)
    return known


def bound_pods(source: Source, node: str) -> list[Pod]:
    return [pod for pod in source.pods_on(node) if not pod.is_terminal]


def with_given(request: HintsRequest, remembered: ByNode) -> dict[str, list[Reserved]]:
    """The request's own reservations win over remembered ones of the same pod."""
    given: dict[str, list[Reserved]] = defaultdict(list)
    for each in request.reservations:
        given[each.node_name].append(each.reserved())
    for node, entries in remembered.items():
        uids = {entry.uid for entry in given[node]}
        given[node] += [entry for entry in entries if entry.uid not in uids]
    return given


def run(request: HintsRequest, context: Context, remembered: ByNode | None = None) -> HintsResult:
    source = context.open(request)
    request, warnings = _admitted(request, source)
    known, reserved = topologies(source), with_given(request, remembered or {})
    judged = {*known, *(machine.name for machine in request.machines)}
    seen = {
        node: reservations.seen_among(entries, bound_pods(source, node) if node in judged else [])
        for node, entries in reserved.items()
    }
    now = time.time()
    known, unread = _completed(request, source, known, seen, now)
    return report.result(request, Judge(request, now).all(known, seen), warnings + unread)


def _completed(
    request: HintsRequest, source: Source, known: dict[str, Topology], reserved: ByNode, now: float
) -> tuple[dict[str, Topology], list[str]]:
    """The topologies with what their nodes' pods tell of them, and any warning."""
    asked = sorted(known) if request.node_names is None else dict.fromkeys(request.node_names)
    published_only = known.keys() - {machine.name for machine in request.machines}
    nodes = [node for node in asked if node in published_only and residents.may_hide(known[node])]
    try:
        bound = source.pods_on_each(nodes[:_MOST_NODES_REPLAYED])
    except ListForbiddenError:
        return known, ClusterView(forbidden=[POD]).warnings
    reader = residents.Residents(now)
    completed = {
        node: reader.complete(known[node], pods, reserved.get(node, ()))
        for node, pods in bound.items()
    }
    if len(bound) == len(nodes) or not any(bound.values()):
        return known | completed, []
    return known | completed, [
        f"The pods of only the first {len(bound)} of {len(nodes)} used nodes were replayed, so "
        "the others are judged by their topology alone. Use `nodeNames` to choose the nodes."
    ]


def _admitted(request: HintsRequest, source: Source) -> tuple[HintsRequest, list[str]]:
    """A pod with a uid has been through admission already."""
    if request.pod.metadata.uid:
        return request, []
    try:
        ranges = source.objects(LIMIT_RANGE, LimitRange, request.pod.namespace)
    except ListForbiddenError:
        return request, ClusterView(forbidden=[LIMIT_RANGE]).warnings
    ranges.sort(key=lambda each: each.name)
    return request.model_copy(update={"pod": request.pod.with_defaults(ranges)}), []


def _permissions(cluster: Cluster | None) -> list[Permission]:
    needed = [
        Permission(verb, t.group, t.plural) for t in published.TYPES for verb in ("get", "watch")
    ]
    binding = [Permission("create", "", "pods/binding"), Permission("patch", "", "pods")]
    return needed + binding if cluster and "bind" in cluster.allow else needed


KIND = Kind(
    "hints",
    HintsRequest,
    HintsResult,
    run,
    reads=(POD, LIMIT_RANGE, *published.TYPES),
    permissions=_permissions,
)

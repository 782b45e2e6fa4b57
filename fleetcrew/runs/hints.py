import functools
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from fleetcrew.jobs.hints import published, report, reservations
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.reservations import ByNode, PlacedPod, Reserved
from fleetcrew.jobs.hints.verdicts import Judge
from fleetcrew.jobs.request import Result
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.listing import Listing, Source
from fleetcrew.kube.pods import POD
from fleetcrew.kube.snapshot import Snapshot
from fleetcrew.kube.values import ApiType
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind, Permission
from fleetcrew.settings import Cluster

if TYPE_CHECKING:
    from fleetcrew.clusters.live import LiveCluster


def topologies(source: "Snapshot | LiveCluster") -> dict[str, Topology]:
    def of_type(api_type: ApiType, items: Iterable[dict[str, Any]]) -> dict[str, Topology]:
        found = (
            (Fields(item).at("metadata").text("name"), published.read(api_type, item))
            for item in items
        )
        return {name: topology for name, topology in found if topology}

    known: dict[str, Topology] = {}
    for api_type in published.TYPES:
        if isinstance(source, Snapshot) or source.serves(api_type):
            listing = Listing(api_type, dict[str, Any])
            known = source.reduce(listing, functools.partial(of_type, api_type)) | known
    return known


def bound_pods(source: Source, nodes: Iterable[str]) -> Mapping[str, list[PlacedPod]]:
    def by_node(pods: Iterable[PlacedPod]) -> dict[str, list[PlacedPod]]:
        grouped = defaultdict(list)
        for pod in pods:
            if not pod.is_terminal:
                grouped[pod.spec.node_name].append(pod)
        return grouped

    if not (nodes := list(nodes)):
        return {}
    if isinstance(source, Snapshot):
        return source.reduce(Listing(POD, PlacedPod), by_node)
    listings = {
        node: Listing(POD, PlacedPod, field_selector=f"spec.nodeName={node}") for node in nodes
    }
    return {node: source.reduce(listing, by_node)[node] for node, listing in listings.items()}


def with_given(request: HintsRequest, remembered: ByNode) -> dict[str, list[Reserved]]:
    """The request's own reservations win over remembered ones of the same pod."""
    given: dict[str, list[Reserved]] = defaultdict(list)
    for each in request.reservations:
        given[each.node_name].append(Reserved(each.pod_uid, each.holdings()))
    for node, entries in remembered.items():
        uids = {entry.uid for entry in given[node]}
        given[node] += [entry for entry in entries if entry.uid not in uids]
    return given


def run(request: HintsRequest, context: Context, remembered: ByNode | None = None) -> Result:
    source = context.open(request)
    known, reserved = topologies(source), with_given(request, remembered or {})
    pods = bound_pods(source, reserved.keys() & known.keys())
    seen = {
        node: reservations.seen_among(entries, pods.get(node, []))
        for node, entries in reserved.items()
    }
    return report.result(request, Judge(request, time.time()).all(known, seen))


def _permissions(cluster: Cluster | None) -> list[Permission]:
    needed = [
        Permission(verb, t.group, t.plural) for t in published.TYPES for verb in ("get", "watch")
    ]
    binding = [Permission("create", "", "pods/binding"), Permission("patch", "", "pods")]
    return needed + binding if cluster and "bind" in cluster.allow else needed


KIND = Kind("hints", HintsRequest, run, reads=(POD, *published.TYPES), permissions=_permissions)

import functools
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.launching import promises
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.set_aside import SetAside
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.provision.result import ProvisionResult
from fleetcrew.jobs.request import Request
from fleetcrew.kube import times
from fleetcrew.model import view as views
from fleetcrew.model.source import Source
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import starting
from fleetcrew.planning.node_classes import EC2_NODE_CLASS
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NODE_POOL
from fleetcrew.runs import manifests
from fleetcrew.runs.context import Context
from fleetcrew.runs.groups import with_groups
from fleetcrew.runs.kinds import Kind, Permission
from fleetcrew.runs.offers import catalog_of, offers_of, with_listed_types
from fleetcrew.settings import Cluster


class Planned(NamedTuple):
    result: ProvisionResult
    offers: Offers


class Ordered(NamedTuple):
    """What workers remember. Read it before the Nodes, so that one that joins meanwhile is seen."""

    launches: Sequence[Launch]
    set_aside: Sequence[SetAside]
    now: float


def run(request: ProvisionRequest, context: Context) -> ProvisionResult:
    if request.writes:
        if context.cluster(str(request.cluster)).snapshot:
            raise invalid("mode: a snapshot takes only Plan")
        raise JobError("mode: only workers launch; send this through a gateway", "Forbidden")
    return plan(request, context).result


def plan(request: ProvisionRequest, context: Context, ordered: Ordered | None = None) -> Planned:
    from fleetcrew.jobs.provision import decision  # loads numpy and HiGHS

    source = context.open(request)
    if ordered and any(each.has_promises or not each.is_settled for each in ordered.launches):
        source.stop_lagging()  # or a pod that has got its node could seem to need another
    types = catalog_of(request, context)
    if types is None and request.writes and context.cluster(str(request.cluster)).provider:
        raise invalid("instanceTypes: Launch needs a catalog in the cluster's settings")
    has_catalog, types = types is not None, types or []
    release = manifests.Reader(request, request.customizations, source, context).release(
        request.manifests
    )
    if release.unread and not release.workloads:
        first = release.unread[0].title
        message = f"manifests: no customization explains {first}; give one for its kind"
        raise JobError(message, "Unsupported")
    view = as_read = release.applied_to(ClusterView.read(source))
    warnings = release.warnings
    if ordered:
        aside = [each for each in ordered.set_aside if each.subject != "pod"]
        types = [each.without({entry.name for entry in aside}) for each in types]
        warnings += [f"For now, {each.described(ordered.now)}." for each in aside]
        view = promises.applied(view, ordered.launches, ordered.set_aside, ordered.now)
    offers = offers_of([source, release.objects], types, as_read.nodes, is_launch=request.writes)
    offers = with_listed_types(offers, request, context)
    warnings += offers.warnings
    view = starting.as_started(view, offers, now_in(request, source))
    grown = (
        None
        if request.writes
        else functools.partial(with_groups, request, context, as_read, offers, types)
    )
    result = decision.decide(
        view, offers, request.options(), release.workloads, warnings, grown, has_catalog=has_catalog
    )
    return Planned(replace(result, currency=context.settings.currency), offers)


def defaults_for(request: Request, context: Context) -> ProvisionRequest:
    """The cluster's defaults for `provision` hold for every kind that places pods."""
    where: dict[str, object] = (
        {"cluster": request.cluster} if request.cluster else {"objects": [], "instanceTypes": []}
    )
    return context.parse(KIND, where | {"mode": "Plan"})


def now_in(request: ProvisionRequest, source: Source) -> float | None:
    if request.now:
        return times.parse(request.now)
    return time.time() if source.is_live else None


def _permissions(cluster: Cluster | None) -> list[Permission]:
    if cluster is None or (provider := cluster.provider) is None:
        return []
    may_launch, needed = "launch" in cluster.allow, []
    if may_launch:
        needed += [Permission(verb, "", "nodes") for verb in ("get", "patch", "delete")]
    if may_launch and provider.kind == "kwok":
        needed.append(Permission("create", "", "nodes"))
    if provider.kind == "clusterapi" and not (provider.kubeconfig or provider.context):
        needed.append(Permission("get", "infrastructure.cluster.x-k8s.io", "*"))
        verbs = ("list", "patch") if may_launch else ("list",)
        for plural in ("machinedeployments", "machines"):
            needed += [Permission(verb, "cluster.x-k8s.io", plural) for verb in verbs]
    return needed


_READS = (*views.READS, NODE_POOL, EC2_NODE_CLASS)
KIND = Kind(
    "provision", ProvisionRequest, ProvisionResult, run, reads=_READS, permissions=_permissions
)

"""Plans a cluster's pending pods, and those of any manifests."""

import dataclasses
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from fleetcrew.errors import within
from fleetcrew.jobs.provision import growth, report
from fleetcrew.jobs.provision.result import ProvisionResult
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Workload
from fleetcrew.planning import growing, planner, reasons
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import LeftOut
from fleetcrew.scheduling import daemon_fit
from fleetcrew.scheduling.admission.workloads import Admission
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.options import Options


def decide(
    view: ClusterView,
    offers: Offers,
    options: Options,
    workloads: Sequence[Workload] = (),
    warnings: Sequence[str] = (),
    with_groups: growing.WithGroups | None = None,
    *,
    has_catalog: bool = True,
) -> ProvisionResult:
    """A DaemonSet among the workloads must be in the view too. It takes room on every node."""
    if given := {(each.namespace, each.name) for each in workloads if each.kind == "Pod"}:
        view = view.without_pods(lambda pod: not pod.node and pod.key in given)
    said = [*warnings, *view.warnings]
    for workload in (each for each in workloads if each.is_daemon_set):
        said += _of_daemon_set(workload, view, options)
        view = view.without_pods(workload.owns)  # they show the size of its earlier version
    admission = Admission(view)
    for workload in (each for each in workloads if not each.is_daemon_set):
        with within(workload.title):
            admission.create(workload, workload.count())
    plan = planner.plan(created := admission.view(), offers, options)
    grown = growing.after(plan, created, with_groups, options)
    refused = [LeftOut(each.pods, each.obstacle) for each in admission.refused]
    left_out = [_explained(each, offers, has_catalog) for each in plan.left_out]
    plan = dataclasses.replace(plan, left_out=left_out)
    result = report.of(plan, offers, refused, [*said, *admission.warnings, *grown.warnings])
    if_grown = growth.if_grown(grown)
    source = growth.price_source(plan.new_nodes, if_grown)
    return replace(result, price_source=source, if_grown=if_grown)


def _explained(left_out: LeftOut, offers: Offers, has_catalog: bool) -> LeftOut:
    """Callers know `NoNodePool` as the reason for a catalog that is empty."""
    lacks_types = left_out.obstacle.reason == reasons.NO_NODE_POOL and not offers.types
    if lacks_types and offers.usable_pools:
        reason = reasons.NO_NODE_POOL if has_catalog else reasons.NO_CATALOG.reason
        return left_out._replace(obstacle=Obstacle(reason, reasons.NO_CATALOG.message))
    return left_out


def _of_daemon_set(workload: Workload, view: ClusterView, options: Options) -> Iterator[str]:
    fit = daemon_fit.of(workload, view.without_plans(), options)
    yield from fit.warnings
    for each in fit.refused:
        yield f"Pods of {workload.title} would not run: {each.obstacle.message}."
    for obstacle, nodes in fit.blocked.items():
        yield f"{workload.title} would not fit everywhere: {daemon_fit.described(obstacle, nodes)}."

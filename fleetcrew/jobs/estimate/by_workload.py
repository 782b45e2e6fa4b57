"""For a manifest: its replicas pass admission, and are scheduled until no node takes another."""

from collections import Counter
from collections.abc import Sequence

from fleetcrew.jobs.estimate import report
from fleetcrew.jobs.estimate.result import EstimateResult, ExcludedNode, Room
from fleetcrew.jobs.status.summary import ResourceSummary
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import MAX_REPLICAS, Workload
from fleetcrew.scheduling import daemon_fit
from fleetcrew.scheduling.admission.workloads import Admission
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler
from fleetcrew.scheduling.volumes.claims import Claims

# Pods with rules are placed one at a time. No real cluster has this many pod slots.
_MOST_WITH_RULES, _MOST = 1_000_000, 2**62
_ENOUGH = Obstacle("CountLimit", "")
_ONE_NODE = Obstacle("VolumeAffinityMismatch", "")


def estimate(
    workload: Workload,
    view: ClusterView,
    summary: ResourceSummary,
    options: Options,
    warnings: Sequence[str],
) -> EstimateResult:
    view = daemon_fit.without_earlier(workload, view.without_plans())
    admission = Admission(view)
    admitted, said = admission.admitted(workload), [*warnings, *view.warnings]
    if isinstance(admitted, Obstacle):
        nodes = [ExcludedNode(node.name, admitted.reason) for node in view.nodes]
        said += [f"No replica is admitted: {admitted.message}.", *admission.warnings]
        return report.of(workload.template.request, summary, nodes, (), said)
    judged, more = _on_nodes(admitted, view, options)
    rooms = admission.rooms(admitted)
    return report.of(
        admitted.template.request, summary, judged, rooms, said + admission.warnings + more
    )


def _on_nodes(
    workload: Workload, view: ClusterView, options: Options
) -> tuple[list[Room | ExcludedNode], list[str]]:
    claims = Claims(view)
    binding = [
        name for name in workload.claims if claims.is_on_one_node((workload.namespace, name))
    ]
    # Two replicas show which claims they share, and the last then stands for all further ones.
    replicas = list(workload.new_replicas(1 if binding else _unlike(workload, view) + 2, view))
    new_claims = [claim for replica in replicas for claim in replica.new_claims]
    scheduler = Scheduler(view.with_pods((each.pod for each in replicas), new_claims), options)
    pods = next(each for each in scheduler.classes if each.pods[-1] is replicas[-1].pod)
    scheduler.left[pods] = _MOST_WITH_RULES if pods.is_ruled else _MOST
    scheduler.schedule_all()
    counts, warnings = sum(scheduler.placed.values(), Counter[int]()), list(scheduler.warnings())
    kept = dict(counts.most_common(1)) if binding else counts
    if pods.obstacle:
        warnings.append(f"No further replica would run: {pods.obstacle.message}.")
    elif binding:
        warnings.append(
            f"The claim {binding[0]} attaches to one node, so only the roomiest counts."
        )
    return [
        report.of_node(node.name, 0, _ONE_NODE)
        if index in counts and index not in kept
        else report.of_node(node.name, counts[index], scheduler.why_not(pods, index) or _ENOUGH)
        for index, node in enumerate(scheduler.nodes)
    ], warnings


def _unlike(workload: Workload, view: ClusterView) -> int:
    """At most so many replicas find a claim or a volume that is there already."""
    if not (workload.claim_templates or workload.ephemeral_claims):
        return 0
    stems = {f"{claim.name}-{workload.name}" for claim in workload.claim_templates}
    names = (c.name.rpartition("-") for c in view.claims if c.namespace == workload.namespace)
    kept = [int(ordinal) + 1 for stem, _, ordinal in names if stem in stems and ordinal.isdecimal()]
    free = sum(not volume.spec.claim_ref for volume in view.volumes)
    return min(max(kept, default=0) + free, MAX_REPLICAS)

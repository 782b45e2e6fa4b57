"""Why a node stays, whatever it costs. The first rule that has a reason gives it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fleetcrew.jobs.consolidate.request import ConsolidateRequest
from fleetcrew.jobs.consolidate.result import KeptReason
from fleetcrew.jobs.launching import nodes as launched
from fleetcrew.kube import taints, times
from fleetcrew.kube.labels import POOL
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node
from fleetcrew.model.owners import Owners, WorkloadName
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import budgets, starting
from fleetcrew.planning.pools import NodePool
from fleetcrew.scheduling import disruption
from fleetcrew.scheduling.disruption import Budgets

_SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
_DISPOSABLE_VOLUMES = f"{disruption.SAFE_TO_EVICT}-local-volumes"
# One in so many of a workload's pods may be away, as in a Deployment's rollout.
_AWAY_ONE_IN = 4


class Stay(NamedTuple):
    reason: KeptReason
    message: str


def opt_out(node: Node) -> Stay | None:
    annotations = node.metadata.annotations
    for key in (disruption.DO_NOT_DISRUPT, _SCALE_DOWN_DISABLED):
        if annotations.get(key, "false") != "false":
            return Stay("OptedOut", f"it has the annotation {key}")
    return None


def why_pod_stays(pod: Pod, request: ConsolidateRequest) -> Stay | None:
    """For what the pod itself says."""
    if annotation := disruption.pod_opt_out(pod):
        return Stay("OptedOut", f"{pod.full_name} has the annotation {annotation}")
    if not pod.template.owners:
        return Stay("BarePod", f"no controller would make {pod.full_name} again")
    notes, local = pod.annotations, pod.template.volume_sources & {"emptyDir", "hostPath"}
    is_disposable = notes.get(disruption.SAFE_TO_EVICT) == "true" or _DISPOSABLE_VOLUMES in notes
    if local and not (is_disposable or request.evict_local_storage):
        return Stay("LocalStorage", f"{pod.full_name} would lose its {min(local)} volume")
    return None


@dataclass(frozen=True, kw_only=True)
class Keeping:
    request: ConsolidateRequest
    view: ClusterView
    pools: Mapping[str, NodePool]
    budgets: Budgets
    owners: Owners
    now: float | None
    """None for a snapshot, in which nothing is recent."""
    why_not_drained: Callable[[Node], Stay | None] = lambda _node: None

    def why(self, node: Node, pods: Sequence[Pod]) -> Stay | None:
        """`pods` are those that would have to move."""
        return next(filter(None, self._reasons(node, pods)), None)

    def why_not_in_service(self, node: Node) -> Stay | None:
        states = {
            "is being deleted": node.is_leaving,
            "is not ready": node.is_down,
            "is cordoned": node.spec.unschedulable,
            "is still starting": self.now is not None and starting.is_starting(node, self.now),
        }
        return next(
            (Stay("NotReady", f"it {text}") for text, holds in states.items() if holds), None
        )

    def why_pods_stay(self, pods: Sequence[Pod]) -> Stay | None:
        rules = (
            self._of_pod,
            self._of_budgets,
            self._of_pending_kin,
            self._of_readiness,
            self._of_tolerations,
        )
        return next(filter(None, (rule(pod) for rule in rules for pod in pods)), None)

    def may_disrupt(self, pool: str, besides: Collection[str] = ()) -> int:
        """How many more of a pool's nodes its budgets let a drain take now."""
        if pool not in self.pools or not self.pools[pool].is_opted_in:
            return 0
        counted = self._counted_in[pool]
        disrupted = {node.name for node in counted if launched.is_being_disrupted(node)}
        allowed = budgets.allowed(self.pools[pool], "Underutilized", len(counted), self.now or 0)
        return allowed - len(disrupted.difference(besides))

    def fewest_ready(self, workload: WorkloadName) -> int:
        """How many of its pods a drain leaves ready. A StatefulSet's often need a quorum."""
        size = self._sizes[workload]
        away = 1 if workload.kind == "StatefulSet" else max(size // _AWAY_ONE_IN, 1)
        return max(size - away, int(not self.request.evict_only_replicas))

    def _reasons(self, node: Node, pods: Sequence[Pod]) -> Iterator[Stay | None]:
        if node_origin.is_control_plane(node):
            yield Stay("ControlPlane", "it is part of the control plane")
        yield self.why_not_in_service(node)
        yield self.why_not_drained(node)
        yield opt_out(node)
        if pool := self.pools.get(node.labels.get(POOL, "")):
            yield self._of_pool(pool, node, pods)
        if self.request.writes and pool and self.may_disrupt(pool.name) < 1:
            yield Stay("PoolPolicy", f"the budgets of the NodePool {pool.name} allow no drain now")
        if self.request.writes and launched.spared_until(node) > (self.now or 0):
            until = times.rfc3339(launched.spared_until(node))
            yield Stay("RecentlyFailed", f"a drain of it failed, so it is left alone until {until}")
        yield self.why_pods_stay(pods)

    def _of_pool(self, pool: NodePool, node: Node, pods: Sequence[Pod]) -> Stay | None:
        policy, named = pool.spec.disruption, f"the NodePool {pool.name}"
        if pool.spec.replicas is not None:
            return Stay("PoolPolicy", f"{named} has a fixed number of replicas")
        if (seconds := times.duration_seconds(policy.consolidate_after)) is None:
            return Stay("PoolPolicy", f"{named} has consolidateAfter: {policy.consolidate_after}")
        if pods and policy.consolidation_policy == "WhenEmpty":
            return Stay("PoolPolicy", f"{named} gives up only empty nodes (WhenEmpty)")
        if self.request.writes and not pods:
            return Stay("PoolPolicy", "it is empty, so a sweep removes it after consolidateAfter")
        arrivals = filter(None, [node.metadata.creation_timestamp, *(p.created_at for p in pods)])
        if self.now and any(self.now - times.parse(each) < seconds for each in arrivals):
            after = policy.consolidate_after
            return Stay(
                "PoolPolicy", f"it or one of its pods is newer than consolidateAfter: {after}"
            )
        return None

    def _of_pod(self, pod: Pod) -> Stay | None:
        return why_pod_stays(pod, self.request)

    def _of_budgets(self, pod: Pod) -> Stay | None:
        if len(covering := self.budgets.covering(pod)) > 1:
            return Stay("DisruptionBudget", f"several budgets cover {pod.full_name}")
        budget = disruption.drawn_on(pod, covering)
        if budget and not budget.allowance:
            name = f"{budget.namespace}/{budget.name}"
            return Stay("DisruptionBudget", f"{name} allows no eviction of {pod.full_name} now")
        return None

    def _of_readiness(self, pod: Pod) -> Stay | None:
        if not (self.request.writes and pod.is_ready):
            return None
        ready = len(self.ready[workload := self.owners.workload_of(pod)])
        if ready > self.fewest_ready(workload):
            return None
        if ready <= 1:
            return Stay("OnlyReplica", f"{pod.full_name} is the only ready pod of {workload}")
        return Stay("DisruptionBudget", f"too many pods of {workload} are not ready")

    def _of_tolerations(self, pod: Pod) -> Stay | None:
        if self.request.writes and not taints.first_untolerated(
            [taints.CORDON], pod.spec.tolerations
        ):
            return Stay("NoRoom", f"{pod.full_name} tolerates a cordon, so it could come back")
        return None

    def _of_pending_kin(self, pod: Pod) -> Stay | None:
        if self.request.writes and (workload := self.owners.workload_of(pod)) in self.unschedulable:
            return Stay("NoRoom", f"{workload} has a pod that no node takes")
        return None

    @cached_property
    def ready(self) -> Mapping[WorkloadName, set[str]]:
        """The uids of each workload's ready pods, on nodes that are up."""
        found = defaultdict[WorkloadName, set[str]](set)
        for node in (each for each in self.view.nodes if not each.is_down):
            for pod in self.pods_on[node.name]:
                if pod.is_ready and not pod.deleted_at:
                    found[self.owners.workload_of(pod)].add(pod.uid)
        return found

    @cached_property
    def _sizes(self) -> Counter[WorkloadName]:
        return Counter(self.owners.workload_of(pod) for pod in self.view.pods if not pod.deleted_at)

    @cached_property
    def unschedulable(self) -> set[WorkloadName]:
        return {self.owners.workload_of(pod) for pod in self.pods_on[""] if pod.awaits_node}

    @cached_property
    def pods_on(self) -> Mapping[str, list[Pod]]:
        found = defaultdict[str, list[Pod]](list)
        for pod in self.view.pods:
            found[pod.node].append(pod)
        return found

    @cached_property
    def _counted_in(self) -> Mapping[str, list[Node]]:
        found = defaultdict[str, list[Node]](list)
        for node in filter(launched.counts_for_budgets, self.view.nodes):
            found[node.labels.get(POOL, "")].append(node)
        return found

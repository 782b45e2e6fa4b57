"""Moves a lost cluster's workloads into others: onto their free room first, then onto new nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.jobs.drill import controllers
from fleetcrew.jobs.drill.outcome import Outcome, added_nodes
from fleetcrew.jobs.drill.result import Move, Scenario
from fleetcrew.kube import readable
from fleetcrew.model.owners import Owners, WorkloadName
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Workload
from fleetcrew.planning import planner
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.offers import Offers
from fleetcrew.scheduling import equivalence
from fleetcrew.scheduling.admission.workloads import Admission
from fleetcrew.scheduling.layout import is_movable
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler
from fleetcrew.scheduling.tight_fit import CLOSE_LOOKS, Load, TightFit

# Every cluster has its own.
_SYSTEM_NAMESPACE = "kube-system"
_HAS_VOLUMES = Obstacle("VolumeUnavailable", "its volumes stay behind in the lost cluster")


class Target(NamedTuple):
    name: str
    view: ClusterView
    offers: Offers
    options: Options


@dataclass(eq=False)
class _Replicas:
    """Pods of one workload that ask the same of a node."""

    name: WorkloadName
    workload: Workload
    homeless: list[Pod]
    causes: dict[str, Obstacle]
    """By cluster: why it takes no more."""


class Relocation:
    def __init__(self, pods: Iterable[Pod], owners: Owners) -> None:
        movable = list(filter(is_movable, pods))
        self._owners, self.warnings = owners, list[str]()
        self._outcome = Outcome([pod for pod in movable if pod.namespace != _SYSTEM_NAMESPACE])
        if own := len(movable) - len(self._outcome.displaced):
            self.warnings.append(
                f"The pods of {_SYSTEM_NAMESPACE} ({own:,}) are left out: each cluster has its own."
            )
        self._replicas = sorted(self._grouped(), key=lambda r: -r.workload.template.spec.priority)
        self._moved = Counter[tuple[str, str]]()
        self._on_new_nodes = Counter[tuple[str, str]]()
        self._bought: dict[str, list[Candidate]] = {}

    def into(self, targets: Sequence[Target], name: str, nodes: int) -> Scenario:
        """The clusters are filled in their order."""
        for target, view, waiting in [(each, *self._onto_free_room(each)) for each in targets]:
            self._onto_new_nodes(target, view, waiting)
        for each in self._replicas:
            if each.homeless:
                self._outcome.stranded |= dict.fromkeys(each.homeless, _summed(each.causes))
        scenario = self._outcome.as_scenario(
            name, nodes, lambda pod: str(self._owners.workload_of(pod)), lambda _: 0
        )
        moves = [
            Move(*key, count, self._on_new_nodes[key]) for key, count in sorted(self._moved.items())
        ]
        bought = sorted(self._bought.items())
        new_nodes = [
            replace(n, cluster=cluster) for cluster, some in bought for n in added_nodes(some)
        ]
        return replace(scenario, moves=moves, new_nodes=new_nodes)

    def _grouped(self) -> Iterator[_Replicas]:
        alike = defaultdict[tuple[WorkloadName, bytes, str], list[Pod]](list)
        for pod in self._outcome.displaced:
            if obstacle := controllers.why_not_replaced(pod, "Removal"):
                self._outcome.stranded[pod] = obstacle
            elif "persistentVolumeClaim" in pod.template.volume_sources:
                self._outcome.stranded[pod] = _HAS_VOLUMES
            else:
                asks = equivalence.selection(pod.spec), str(pod.template.request)
                alike[self._owners.workload_of(pod), *asks].append(pod)
        for number, ((name, *_), pods) in enumerate(sorted(alike.items())):
            workload = Workload(
                kind=name.kind,
                name=f"{name.name} ({number})",
                template=pods[0].template,
                replicas=0,
            )
            yield _Replicas(name, workload, pods, {})

    def _onto_free_room(self, target: Target) -> tuple[ClusterView, dict[Pod, _Replicas]]:
        """Gives the cluster with the pods that it has taken, and those that it would admit."""
        admission, made = Admission(target.view), dict[Pod, _Replicas]()
        for each in (replicas for replicas in self._replicas if replicas.homeless):
            known = len(admission.refused)
            made |= dict.fromkeys(admission.create(each.workload, len(each.homeless)), each)
            if admission.refused[known:]:
                each.causes[target.name] = admission.refused[-1].obstacle
        scheduler = Scheduler(admission.view(), target.options)
        is_safe = _is_safe_in_any_order(scheduler)
        scheduler.schedule_all()
        bound = []
        for pods in scheduler.classes:
            for pod, index in zip(pods.pods, scheduler.placed[pods].elements(), strict=False):
                bound.append(replace(pod, node=scheduler.nodes[index].name, awaits_node=False))
                self._move(made.pop(pod), target.name)
        if bound and not is_safe:
            self.warnings.append(
                f"The room in {target.name} is tight: in its own order, kube-scheduler could leave "
                "out some of the pods that are moved there."
            )
        self.warnings += [f"{target.name}: {each}" for each in admission.warnings]
        return target.view.with_pods(bound), made

    def _onto_new_nodes(
        self, target: Target, view: ClusterView, admitted: dict[Pod, _Replicas]
    ) -> None:
        counts, pending = Counter[_Replicas](), dict[Pod, _Replicas]()
        for pod, each in admitted.items():
            if counts[each] < len(each.homeless):
                counts[each] += 1
                pending[pod] = each
        if not pending:
            return
        plan = planner.plan_requirements(view.with_pods(pending), target.offers, target.options)
        for left_out in plan.left_out:
            for pod in left_out.pods:
                cause = left_out.obstacle._replace(message=left_out.message)
                pending.pop(pod).causes[target.name] = cause
        for each in pending.values():
            self._outcome.on_new_nodes.append(self._move(each, target.name))
            self._on_new_nodes[str(each.name), target.name] += 1
        self._bought[target.name] = [node.candidate for node in plan.new_nodes]
        self._outcome.bought += self._bought[target.name]
        self.warnings += [f"{target.name}: {each}" for each in target.offers.group_warnings]

    def _move(self, replicas: _Replicas, cluster: str) -> Pod:
        self._moved[str(replicas.name), cluster] += 1
        return replicas.homeless.pop()


def _is_safe_in_any_order(scheduler: Scheduler) -> bool:
    loads = {pods: Load(pods.request) for pods in scheduler.classes if not pods.obstacle}
    is_affordable = len(loads) * (len(loads) + len(scheduler.nodes)) <= CLOSE_LOOKS
    return is_affordable and not any(TightFit(scheduler, loads).at_risk())


def _summed(causes: dict[str, Obstacle]) -> Obstacle:
    """The first cluster's reason, with the words of the first few."""
    messages = [f"{cluster}: {cause.message}" for cluster, cause in causes.items()]
    return Obstacle(next(iter(causes.values())).reason, readable.first_few(messages, between="; "))

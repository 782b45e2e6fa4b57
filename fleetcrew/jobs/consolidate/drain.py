"""What a drain does next, given what the cluster and the launches show.

    Planning -> Ordering -> Launching -> Cordoning -> Evicting -> Removing -> Planning, or Ended
                    |           |            |           |           |
                    +-----------+------> Stopping <------+-----------+
                                             |  every node is uncordoned
                                             v
                                           Ended

The cordon bears the mark of a sweep's own. A sweep leaves such a node alone only while the record
holds it, so if the record is lost, the sweep uncordons the node, or removes it if it is empty.
Removing is just that: the record lets go of nodes that are empty.
"""

import enum
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fleetcrew.jobs.consolidate import keeping as rules
from fleetcrew.jobs.consolidate.keeping import Keeping
from fleetcrew.jobs.consolidate.result import ConsolidateResult, DrainReport
from fleetcrew.jobs.launching import nodes as launched
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.steps import CORDON_SECONDS
from fleetcrew.kube.labels import POOL
from fleetcrew.kube.values import Value
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod

Stage = Literal[
    "Planning", "Ordering", "Launching", "Cordoning", "Evicting", "Removing", "Stopping", "Ended"
]

# Longer than a machine's start, a slow pod's, and the default window of the fleet's budget.
PATIENCE_SECONDS = 1200
# Three times kube-scheduler's longest backoff.
_PENDING_SECONDS = 30
_SPARED_SECONDS = 3600


class Drain(Value, frozen=True, kw_only=True):
    """One for each cluster. It is stored in Redis, so a new field needs a default."""

    job: str
    first_plan: ConsolidateResult
    reports: tuple[DrainReport, ...] = ()
    stage: Stage
    since: float
    """When it last made progress."""
    nodes: dict[str, str] = {}
    """The uids of those to remove, by name."""
    launches: tuple[Launch, ...] = ()
    saving: float = 0
    wanted: dict[str, int] = {}
    """How many ready pods each workload had before the first eviction."""
    fewest: dict[str, int] = {}
    """How many of those it keeps throughout."""
    tenants: tuple[str, ...] = ()
    """The uids of the pods that were on its nodes then."""
    evicted: tuple[str, ...] = ()
    """A pod's uid is stored before its eviction is sent."""
    pending_since: float = 0
    message: str = ""
    spared_until: float = 0

    def holds(self, launch: Launch) -> bool:
        """Whether a sweep must neither remove nor uncordon this launch's node."""
        is_own = launch.node in self.nodes or any(each.id == launch.id for each in self.launches)
        return is_own and self.stage in ("Ordering", "Launching", "Cordoning", "Evicting")

    def has_emptied(self, launch: Launch) -> bool:
        """Its removal has passed the drain's budgets and windows, so a sweep's do not apply."""
        return self.stage == "Removing" and launch.node in self.nodes

    @property
    def evictions(self) -> int:
        return sum(report.evictions for report in self.reports)

    def at(self, stage: Stage, now: float) -> "Drain":
        return replace(self, stage=stage, since=now)

    def ended_with(self, warning: str, now: float) -> "Drain":
        """Between two steps."""
        plan = replace(self.first_plan, warnings=[warning, *self.first_plan.warnings])
        return replace(self.at("Ended", now), first_plan=plan)

    def stopping(self, message: str, now: float, *, is_fault: bool = True) -> "Drain":
        """After a fault its nodes are left alone for a while, or each job would try again."""
        spared_until = now + _SPARED_SECONDS if is_fault else 0
        return replace(self.at("Stopping", now), message=message, spared_until=spared_until)

    def reported(self, now: float) -> "Drain":
        """With its step done, or stopped. Only one that is done is followed by another."""
        is_done = self.stage == "Removing"
        report = DrainReport(
            outcome="Done" if is_done else "Stopped",
            remove=sorted(self.nodes),
            launches=[each.id for each in self.launches],
            evictions=len(self.evicted),
            saving=self.saving,
            message=self.message,
        )
        reports = (*self.reports, report)
        goes_on = is_done and len(reports) < len(self.first_plan.steps)
        stage: Stage = "Planning" if goes_on else "Ended"
        return Drain(
            job=self.job, first_plan=self.first_plan, reports=reports, stage=stage, since=now
        )


class Action(enum.Enum):
    STORE = enum.auto()
    ORDER = enum.auto()
    CORDON = enum.auto()
    EVICT = enum.auto()
    SWEEP = enum.auto()
    RELEASE = enum.auto()


class Next(NamedTuple):
    action: Action
    then: Drain
    """The record, once the action has succeeded. That of an eviction is stored before."""
    node: Node | None = None
    pod: Pod | None = None


@dataclass(frozen=True, kw_only=True)
class Seen:
    now: float
    halt: str
    """Why nothing more may be written, such as a pause. Empty if it may."""
    launches: Mapping[str, Launch]
    """All of the cluster's, by id."""
    nodes: Mapping[str, Node]
    """Those of the drain that are still there."""
    cluster: Callable[[], Keeping]
    """Reads every pod, once."""
    why_not_movable: Callable[[], str | None]
    """Checks the step again."""
    asked: Collection[str] = ()
    """The pods that need not be asked again now, by uid."""


def next_action(drain: Drain, seen: Seen) -> Next | None:
    """None if it has to wait. Planning is not its part."""
    if drain.stage in ("Planning", "Ended"):
        return None
    if drain.stage == "Stopping":
        return _stopping(drain, seen)
    if drain.stage == "Removing" and not _in_service(seen):
        return Next(Action.STORE, drain.reported(seen.now))
    if seen.halt:
        return Next(Action.STORE, drain.stopping(seen.halt, seen.now, is_fault=False))
    if fault := next(filter(None, _faults(drain, seen)), None):
        return Next(Action.STORE, drain.stopping(fault, seen.now))
    match drain.stage:
        case "Ordering":
            return Next(Action.ORDER, drain.at("Launching", seen.now))
        case "Launching":
            return _launching(drain, seen)
        case "Cordoning":
            return _cordoning(drain, seen)
        case "Evicting":
            return _evicting(drain, seen)
    return None


def _faults(drain: Drain, seen: Seen) -> Iterator[str | None]:
    if seen.now > drain.since + PATIENCE_SECONDS:
        yield f"it made no progress while {drain.stage.lower()}"
    for planned in drain.launches if drain.stage == "Launching" else ():
        if (launch := seen.launches.get(planned.id)) is None or launch.state == "Failed":
            cause = f": {launch.error.message}" if launch and launch.error else ""
            yield f"the launch of {planned.offering} failed{cause}"
    if drain.stage != "Removing" and (gone := sorted(drain.nodes.keys() - seen.nodes.keys())):
        yield f"{gone[0]} has gone meanwhile"
    for node in _in_service(seen):
        is_cordoned = node.spec.unschedulable and launched.cordoned_at(node) is not None
        if rules.opt_out(node) or launched.is_protected(node):
            yield f"someone has cordoned, annotated or deleted {node.name} meanwhile"
        elif drain.stage in ("Evicting", "Removing") and not is_cordoned:
            yield f"{node.name} has been uncordoned meanwhile"


def _in_service(seen: Seen) -> list[Node]:
    return [node for node in seen.nodes.values() if not launched.is_condemned(node)]


def _launching(drain: Drain, seen: Seen) -> Next | None:
    if any(seen.launches[each.id].state != "Initialized" for each in drain.launches):
        return None
    if cause := _against_budget(drain, seen) or seen.why_not_movable():
        return Next(Action.STORE, drain.stopping(cause, seen.now))
    return Next(Action.STORE, drain.at("Cordoning", seen.now))


def _against_budget(drain: Drain, seen: Seen) -> str | None:
    for pool, count in Counter(node.labels.get(POOL, "") for node in seen.nodes.values()).items():
        if count > seen.cluster().may_disrupt(pool, besides=drain.nodes):
            return f"the budgets of the NodePool {pool} allow it no longer"
    return None


def _cordoning(drain: Drain, seen: Seen) -> Next | None:
    for node in seen.nodes.values():
        if launched.cordoned_at(node) is None:
            return Next(Action.CORDON, drain.at("Cordoning", seen.now), node=node)
    if seen.now < drain.since + CORDON_SECONDS:
        return None
    cluster = seen.cluster()
    work = _work(drain, cluster)
    workloads = set(map(cluster.owners.workload_of, work))
    evicting = replace(
        drain.at("Evicting", seen.now),
        wanted={str(each): len(cluster.ready[each]) for each in workloads},
        fewest={str(each): cluster.fewest_ready(each) for each in workloads},
        tenants=tuple(pod.uid for pod in work),
    )
    return Next(Action.STORE, evicting)


def _work(drain: Drain, cluster: Keeping) -> list[Pod]:
    return [pod for name in drain.nodes for pod in cluster.pods_on[name] if launched.is_work(pod)]


def _evicting(drain: Drain, seen: Seen) -> Next | None:
    cluster, now = seen.cluster(), seen.now
    work = _work(drain, cluster)
    staying = [pod for pod in work if not pod.deleted_at]
    if cause := _against_budget(drain, seen) or next(_surprises(drain, seen, staying), None):
        return Next(Action.STORE, drain.stopping(cause, now))
    if pending := [name for name in map(str, cluster.unschedulable) if name in drain.wanted]:
        if not drain.pending_since:
            return Next(Action.STORE, replace(drain, pending_since=now))
        if now > drain.pending_since + _PENDING_SECONDS:
            return Next(Action.STORE, drain.stopping(f"a pod of {min(pending)} stays pending", now))
        return None
    if drain.pending_since:
        return Next(Action.STORE, replace(drain, pending_since=0))
    for pod in staying:
        if pod.uid not in seen.asked and _may_go(pod, drain, cluster):
            asked = replace(drain, evicted=(*drain.evicted, pod.uid), since=now)
            return Next(Action.EVICT, drain if pod.uid in drain.evicted else asked, pod=pod)
    ready = {str(workload): len(uids) for workload, uids in cluster.ready.items()}
    if not work and all(ready.get(name, 0) >= count for name, count in drain.wanted.items()):
        return Next(Action.SWEEP, drain.at("Removing", now))
    return None


def _surprises(drain: Drain, seen: Seen, staying: list[Pod]) -> Iterator[str]:
    cluster = seen.cluster()
    for pod in staying:
        if pod.uid not in drain.tenants:
            yield f"{pod.full_name} has come to {pod.node} in spite of the cordon"
        if stay := rules.why_pod_stays(pod, cluster.request):
            yield stay.message
    # Such a node can join before the pod has been pending for long, and would eat the saving.
    bought_for = {name for launch in seen.launches.values() for name in launch.pods or ()}
    for pod in (each for each in cluster.view.pods if bought_for and each.full_name in bought_for):
        if str(workload := cluster.owners.workload_of(pod)) in drain.wanted:
            yield f"another node had to be launched for a pod of {workload}"


def _may_go(pod: Pod, drain: Drain, cluster: Keeping) -> bool:
    """Pods that have been asked to leave count as gone, whatever they show."""
    most = cluster.request.max_evictions
    if most is not None and drain.evictions + len({*drain.evicted, pod.uid}) > most:
        return False
    workload = cluster.owners.workload_of(pod)
    left = len(cluster.ready[workload].difference(drain.evicted, [pod.uid]))
    return not pod.is_ready or left >= drain.fewest[str(workload)]


def _stopping(drain: Drain, seen: Seen) -> Next:
    for node in _in_service(seen):
        is_unspared = launched.spared_until(node) < int(drain.spared_until)
        if launched.cordoned_at(node) is not None or is_unspared:
            return Next(Action.RELEASE, drain, node=node)
    return Next(Action.STORE, drain.reported(seen.now))

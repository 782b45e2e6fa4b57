"""Where a new DaemonSet would run: one pod on each node that it selects."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fleetcrew.kube import readable
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Workload
from fleetcrew.scheduling import preemption
from fleetcrew.scheduling.admission.workloads import Admission, Refused
from fleetcrew.scheduling.daemons import Daemon
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler


class DaemonFit(NamedTuple):
    selected: int
    running: int
    by_preemption: int
    blocked: dict[Obstacle, list[str]]
    """The nodes on which its pod would stay pending."""
    refused: list[Refused]
    warnings: list[str]


def described(obstacle: Obstacle, nodes: list[str]) -> str:
    return f"these nodes {obstacle.message}: {readable.first_few(nodes)}"


def without_earlier(workload: Workload, view: ClusterView) -> ClusterView:
    """A DaemonSet has no further replicas. It takes the place of the one of its name."""
    if not workload.is_daemon_set:
        return view
    key = workload.namespace, workload.name
    others = [each for each in view.daemon_sets if (each.namespace, each.name) != key]
    return dataclasses.replace(view, daemon_sets=others).without_pods(workload.owns)


def of(
    workload: Workload, view: ClusterView, options: Options, kept: Sequence[Pod] = ()
) -> DaemonFit:
    """The pods that are `kept` run on, and their nodes need no other."""
    view = without_earlier(workload, view).with_pods(kept)
    served = {pod.node for pod in kept}
    # Its controller goes by the template as it is written, before any RuntimeClass adds to it.
    daemon = Daemon(EquivalenceClass(workload.template), is_declared=True)
    selected = [
        n
        for n, node in enumerate(view.nodes)
        if node.name not in served and daemon.selects(NodeInfo.of(node))
    ]
    admission = Admission(view)
    admission.create(workload, len(selected))
    scheduler = Scheduler(created := admission.view(), options)
    blocked = defaultdict(list)
    hopeless = [Refused(pods.pods, pods.obstacle) for pods in scheduler.classes if pods.obstacle]
    for pods in (pods for pods in scheduler.classes if not pods.obstacle):
        refusals = []
        for index in selected:
            if obstacle := scheduler.why_not(pods, index):
                refusals.append((obstacle, view.nodes[index].name))
            elif scheduler.left[pods]:
                scheduler.assume(pods, index)
        for obstacle, name in refusals[: scheduler.left[pods]]:
            blocked[obstacle].append(name)
    return DaemonFit(
        selected=len(kept) + len(selected),
        running=len(kept) + sum(counts.total() for counts in scheduler.placed.values()),
        by_preemption=len(preemption.pods_that_gain(created, options)) if blocked else 0,
        blocked=blocked,
        refused=admission.refused + hopeless,
        warnings=[*admission.warnings, *scheduler.warnings()],
    )

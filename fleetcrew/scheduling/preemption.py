"""Which more pods would run on today's nodes by preempting those of lower priority."""

import numpy as np

from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler
from fleetcrew.scheduling.topology import spread


def pods_that_gain(view: ClusterView, options: Options) -> list[Pod]:
    """Disruption budgets do not matter: kube-scheduler breaks one if it finds no other victim."""
    lowest = min((pod.spec.priority for pod in view.pods if pod.node), default=None)
    pending = (pod.spec for pod in view.pods if pod.awaits_node)
    if lowest is None or not any(spec.priority > lowest for spec in pending):
        return []
    scheduler = Scheduler(view, options)
    scheduler.schedule_all()
    without = scheduler.left.copy()
    for pods in scheduler.classes:
        while _may_preempt(scheduler, pods) and _clear_nodes(scheduler, pods):
            scheduler.schedule_all()
    gains = without - scheduler.left
    return [pod for pods, count in gains.items() for pod in pods.pods[-without[pods] :][:count]]


def _may_preempt(scheduler: Scheduler, pods: EquivalenceClass) -> bool:
    return (
        bool(scheduler.left[pods]) and not pods.obstacle and pods.spec.preemption_policy != "Never"
    )


def _clear_nodes(scheduler: Scheduler, pods: EquivalenceClass) -> bool:
    """Victims come from one node, and only if the pod fits there once all of them have gone."""
    has_cleared = False
    for index in np.flatnonzero(scheduler.table.admitting(pods)).tolist():
        node = scheduler.nodes[index]
        if victims := [pod for pod in node.pods if pod.spec.priority < pods.spec.priority]:
            scheduler.count_bound(victims, index, -1)
            # A spread relents once the other domains have had their turn.
            if scheduler.why_not(pods, index) in (None, spread.SKEWED):
                node.pods = [pod for pod in node.pods if pod.spec.priority >= pods.spec.priority]
                has_cleared = True
            else:
                scheduler.count_bound(victims, index, 1)
    return has_cleared

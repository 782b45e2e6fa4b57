"""Where a victim's replacement could run without making that node hot in its turn.

One Scheduler serves a whole job. The pods that may go are pending in its view, so that it knows
their rules, and are then counted on their own nodes until they are chosen.
"""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from fleetcrew.jobs.evict.candidates import Candidate
from fleetcrew.jobs.evict.objects import PodKey
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling.layout import is_movable
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler


class Landing:
    def __init__(
        self,
        view: ClusterView,
        options: Options,
        headroom_bytes: Mapping[str, int],
        may_go: Callable[[Pod], bool],
    ) -> None:
        """A node that `headroom_bytes` leaves out takes no pod."""
        names = {node.name for node in view.nodes}
        self._movable = {
            pod.key: pod
            for pod in view.pods
            if pod.node in names and is_movable(pod) and may_go(pod)
        }
        pending = (pod.as_pending() for pod in self._movable.values())
        view = view.without_plans().without_pods(lambda pod: pod.key in self._movable)
        self._scheduler = scheduler = Scheduler(view.with_pods(pending), options)
        self._classes = {pod.key: pods for pods in scheduler.classes for pod in pods.pods}
        self._index = {node.name: index for index, node in enumerate(scheduler.nodes)}
        self._headroom = np.array([headroom_bytes.get(name, -1) for name in self._index], float)
        self._places: dict[PodKey, int] = {}
        self._taken = Counter[PodKey]()
        for pod in self._movable.values():
            scheduler.count_bound([pod], self._index[pod.node], 1)

    def find(self, candidate: Candidate) -> bool:
        """Look for a place, on the node with the most headroom first, and note it for `take`."""
        key, scheduler = candidate.pod.key, self._scheduler
        if (pods := self._classes.get(key)) is None or pods.obstacle:
            return False
        pod = self._movable[key]
        home = self._index[pod.node]
        table = scheduler.table
        has_room = (table.room >= table.need[pods]).all(axis=1) & table.admitting(pods)
        cool = np.flatnonzero(has_room & (self._headroom >= candidate.usage))
        in_order = map(int, cool[np.argsort(-self._headroom[cool], kind="stable")])
        scheduler.count_bound([pod], home, -1)
        place = next((i for i in in_order if i != home and not scheduler.why_not(pods, i)), None)
        scheduler.count_bound([pod], home, 1)
        if place is not None:
            self._places[key] = place
        return place is not None

    def take(self, candidate: Candidate, count: int) -> None:
        """With -1, give the place back. A pod that is taken twice moves once."""
        key = candidate.pod.key
        was_moved = self._taken[key] > 0
        self._taken[key] += count
        if step := (self._taken[key] > 0) - was_moved:
            pod, place = self._movable[key], self._places[key]
            self._scheduler.count_bound([pod], self._index[pod.node], -step)
            self._scheduler.count_bound([pod], place, step)
            self._headroom[place] -= step * candidate.usage

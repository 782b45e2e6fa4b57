"""Creates a release's pods on paper, and counts for each workload where they would run."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from fleetcrew.errors import within
from fleetcrew.jobs.check import strategies
from fleetcrew.jobs.check.changes import Change
from fleetcrew.jobs.check.rollouts import Rollout, Stall
from fleetcrew.jobs.fit import unplaced
from fleetcrew.jobs.fit.result import Unplaced
from fleetcrew.model.pod import Owner, Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import MAX_REPLICAS
from fleetcrew.scheduling import daemon_fit
from fleetcrew.scheduling.admission import quotas
from fleetcrew.scheduling.admission.workloads import Admission
from fleetcrew.scheduling.daemon_fit import DaemonFit
from fleetcrew.scheduling.options import Options


class Created:
    """The cluster once every workload has all its new pods, and its old ones have gone."""

    def __init__(
        self,
        changes: Sequence[Change],
        view: ClusterView,
        options: Options,
        *,
        at_most: bool = False,
    ) -> None:
        """With `at_most`, each autoscaler has gone to its maximum."""
        self._before, self._options = view, options
        gone = [pod for change in changes for pod in change.gone]
        self.admission = Admission(cleared := quotas.after_deleting(view, gone))
        self.daemons: dict[Change, DaemonFit] = {}
        self.pods: dict[Change, list[Pod]] = {}
        self.refused = defaultdict[Change, list[Unplaced]](list)
        for change in sorted(changes, key=lambda each: not each.workload.is_daemon_set):
            with within(change.workload.title):
                if change.workload.is_daemon_set:
                    self._create_daemons(change, cleared)
                else:
                    self._create(change, at_most=at_most)
        self.view = self.admission.view()
        self._changes = {pod.key: change for change, pods in self.pods.items() for pod in pods}

    def counted(self, pods: Iterable[Pod]) -> Counter[Change]:
        return Counter(self._changes[pod.key] for pod in pods)

    def rollouts(self) -> Iterator[tuple[Change, Rollout]]:
        for change, new in self.pods.items():
            away = strategies.most_unavailable(change.workload, change.replicas)
            if change.replaced and away is not None:
                least = max(change.replicas - away, 0)
                yield change, Rollout(change.workload.namespace, change.replaced, new, least)

    def daemon_stalls(self) -> Iterator[tuple[Change, Stall]]:
        """With a surge, each node must hold the new pod beside the old one."""
        for change, fit in self.daemons.items():
            workload = change.workload
            if change.replaced and strategies.most_unavailable(workload, fit.selected) is not None:
                owner = Owner("DaemonSet", name := f"{workload.name} (new)")
                template = dataclasses.replace(workload.template, owners=(owner,))
                beside = dataclasses.replace(workload, name=name, template=template)
                surge = daemon_fit.of(beside, self._before, self._options)
                if surge.refused and not surge.running:
                    yield change, Stall(surge.refused[0].obstacle.message, is_for_room=False)
                elif blocked := next(iter(surge.blocked.items()), None):
                    yield change, Stall(daemon_fit.described(*blocked), is_for_room=False)

    def _create(self, change: Change, *, at_most: bool) -> None:
        most = min(change.most_replicas or 0, MAX_REPLICAS) if at_most else 0
        count, known = max(change.replicas, most) - len(change.kept), len(self.admission.refused)
        counted = dataclasses.replace(change.workload, replicas=count)
        self.pods[change] = self.admission.create(counted, counted.count()) if count else []
        self.refused[change] += unplaced.of_refused(self.admission.refused[known:])

    def _create_daemons(self, change: Change, view: ClusterView) -> None:
        fit = daemon_fit.of(change.workload, view, self._options, change.kept)
        self.admission.charge(change.workload, fit.running - len(change.kept))
        self.daemons[change] = fit
        self.refused[change] += unplaced.of_daemons(fit)

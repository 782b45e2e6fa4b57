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
from fleetcrew.model.storage import Claim
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import MAX_REPLICAS
from fleetcrew.scheduling import daemon_fit
from fleetcrew.scheduling.admission import quotas
from fleetcrew.scheduling.admission.workloads import Admission
from fleetcrew.scheduling.daemon_fit import DaemonFit
from fleetcrew.scheduling.obstacle import Obstacle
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
        self._before, self._options, self._all = view, options, changes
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

    def change_of(self, pod: Pod) -> Change:
        return self._changes[pod.key]

    def counted(self, pods: Iterable[Pod]) -> Counter[Change]:
        return Counter(map(self.change_of, pods))

    def emptiest(self, sparing: Sequence[Pod] = ()) -> ClusterView:
        """Without any pod that the release may remove, and before it has added one."""
        leaving = {pod for change in self._all for pod in change.gone}
        leaving.update(pod for change in self._all if change.surplus for pod in change.kept)
        view = quotas.after_deleting(self._before, list(leaving.difference(sparing)))
        own = {(change.workload.namespace, change.workload.name) for change in self.daemons}
        others = [each for each in view.daemon_sets if (each.namespace, each.name) not in own]
        return dataclasses.replace(view.with_pods((), self._new_claims()), daemon_sets=others)

    def _new_claims(self) -> list[Claim]:
        known = self._before.claims_by_key
        return [claim for key, claim in self.view.claims_by_key.items() if key not in known]

    def rollouts(self) -> Iterator[tuple[Change, Rollout]]:
        for change, new in self.pods.items():
            away = strategies.most_unavailable(change.workload, change.replicas)
            if change.replaced and away is not None:
                least = max(change.replicas - away, 0)
                is_refused = isinstance(self.admission.admitted(change.workload), Obstacle)
                namespace, old = change.workload.namespace, change.replaced
                yield change, Rollout(namespace, old, new, change.replicas, least, is_refused)

    def daemon_stalls(self) -> Iterator[tuple[Change, Stall]]:
        """With a surge, each node must hold the new pod beside the old one."""
        for change, fit in self.daemons.items():
            workload = change.workload
            if change.replaced and strategies.most_unavailable(workload, fit.selected) is not None:
                owner = Owner("DaemonSet", name := f"{workload.name} (new)")
                template = dataclasses.replace(workload.template, owners=(owner,))
                beside = dataclasses.replace(workload, name=name, template=template)
                surge = daemon_fit.of(beside, self.emptiest(change.replaced), self._options)
                if surge.refused and not surge.running:
                    yield change, Stall(surge.refused[0].obstacle.message, is_for_room=False)
                elif blocked := next(iter(surge.blocked.items()), None):
                    served = {pod.node for pod in change.replaced}
                    is_old = any(served.intersection(nodes) for nodes in surge.blocked.values())
                    is_certain = is_old and not surge.by_preemption
                    yield change, Stall(daemon_fit.described(*blocked), False, is_certain)

    def ordered_stalls(self) -> Iterator[tuple[Change, Stall]]:
        """An ordered StatefulSet replaces no pod while one of them is pending."""
        for change in self.pods:
            is_waiting = change.is_new_revision and not all(pod.node for pod in change.gone)
            if is_waiting and change.workload.is_ordered:
                cause = "its controller waits for a pending pod of the earlier template"
                yield change, Stall(cause, is_for_room=False, is_certain=False)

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

"""The workloads that could be left waiting if controllers and scheduler act in their worst order.

Wherever a release comes to rest, no workload has more pods than replicas, old and new together. A
workload is safe if it finds a place even then. Either of two bounds can show that: one leaves all
old pods where they are, and the other lets each replica be anywhere, at the larger of its sizes.
"""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping

from fleetcrew.jobs.check import release, strategies
from fleetcrew.jobs.check.changes import Change
from fleetcrew.jobs.check.counting import Created
from fleetcrew.kube import resources
from fleetcrew.kube.resources import Amounts
from fleetcrew.model.pod import Pod, PodTemplate
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling import daemon_fit, daemons, equivalence
from fleetcrew.scheduling.admission.quotas import Creation
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler
from fleetcrew.scheduling.tight_fit import Load, TightFit


class WorstOrder:
    def __init__(self, created: Created, options: Options) -> None:
        self._created, self._options = created, options
        self._growing = [change for change, pods in created.pods.items() if pods]
        self._daemons = [c for c, fit in created.daemons.items() if fit.running > len(c.kept)]
        self._new = {
            change: admitted.template
            for change in (*self._growing, *self._daemons)
            if not isinstance(admitted := created.admission.admitted(change.workload), Obstacle)
        }
        self._old = {change: old for change in self._new if (old := _lingering(change))}
        self._surplus = [pod for change in created.pods for pod in change.surplus]

    def at_risk(self) -> set[Change]:
        return {*self._on_nodes(), *self._daemons_on_nodes(), *self._in_quotas()}

    def _on_nodes(self) -> set[Change]:
        if not self._growing or self._has_one_order():
            return set()
        rolling = [change for change in self._growing if change in self._old]
        at_risk = self._left_out(anywhere=())
        if at_risk and (alike := [change for change in rolling if self._keeps_its_rules(change)]):
            at_risk &= self._left_out(anywhere=alike)
        return at_risk

    def _has_one_order(self) -> bool:
        """A workload alone is counted exactly, and a StatefulSet's pod can take its old place."""
        change, *others = self._growing
        if others or self._surplus or change not in self._old:
            return not (others or self._surplus)
        new = self._new[change]
        return (
            change.workload.kind == "StatefulSet"
            and change.missing <= len(change.replaced) == len(change.gone)
            and self._keeps_its_rules(change)
            and not new.spec.hard_spreads
            and all(_largest([old, new]) == _largest([old]) for old in self._templates(change))
        )

    def _left_out(self, anywhere: Collection[Change]) -> set[Change]:
        _, fit = self._fit(self._created.view, anywhere)
        return {self._created.change_of(pods.pods[0]) for pods in fit.at_risk()}

    def _fit(self, view: ClusterView, anywhere: Collection[Change]) -> tuple[Scheduler, TightFit]:
        staying = (c for c in self._growing if c in self._old and c not in anywhere)
        old = [pod for change in staying for pod in change.replaced]
        view = dataclasses.replace(view, pods=[*view.pods, *old, *self._surplus])
        scheduler, loads = Scheduler(view, self._options), {}
        for pods in (pods for pods in scheduler.classes if not pods.obstacle):
            change = self._created.change_of(pods.pods[0])
            # A Deployment's controller scales the old revision up before it starts on the new.
            may_be_old = change in anywhere or change.missing > len(change.replaced)
            request = _largest([pods.template, *(self._templates(change) if may_be_old else ())])
            loads[pods] = Load(request, surge=int(may_be_old and self._must_surge(change)))
        return scheduler, TightFit(scheduler, loads)

    def _daemons_on_nodes(self) -> Iterator[Change]:
        if not self._daemons:
            return
        view, declared = self._created.view, {e.key: e for e in daemons.of(self._created.view)}
        for change in self._daemons:
            view = daemon_fit.without_earlier(change.workload, view).with_pods(change.kept)
        scheduler, fit = self._fit(view, anywhere=())
        own = {c: declared.get((c.workload.namespace, c.workload.name)) for c in self._daemons}
        served = {change: {pod.node for pod in change.kept} for change in own}
        sizes = {change: self._most_on_a_node(change) for change in own}
        for index, node in enumerate(scheduler.nodes):
            due = {c: d for c, d in own.items() if d and d.selects(node)}
            due = {c: d for c, d in due.items() if node.name not in served[c]}
            needed: dict[str, int] = {}
            for change in due:
                resources.add_to(needed, sizes[change])
            yield from (c for c, d in due.items() if fit.could_crowd_out(d.pods, index, needed))

    def _most_on_a_node(self, change: Change) -> Amounts:
        new, old = self._new[change], self._templates(change)
        if not self._must_surge(change):
            return _largest([new, *old] if len(self._daemons) > 1 else [new])
        both = _largest(old)
        resources.add_to(both, new.request)
        return both

    def _in_quotas(self) -> Iterator[Change]:
        for namespace in {change.workload.namespace for change in self._old}:
            quotas = self._created.admission.quotas_left(namespace)
            own = {c: new for c, new in self._new.items() if new.namespace == namespace}
            for change in own.keys() & self._old.keys():
                count = max(change.missing, len(self._old[change]) * change.workload.is_daemon_set)
                quotas.charge_excess(self._templates(change), own[change], count)
            for change, new in own.items():
                left = quotas.copy()
                left.charge(Creation(new), 0 if self._must_surge(change) else -1)
                if not all(room.replicas for room in left.rooms(Creation(new))):
                    yield change

    def _must_surge(self, change: Change) -> bool:
        away = strategies.most_unavailable(change.workload, max(change.replicas, 1))
        return change in self._old and away == 0

    def _templates(self, change: Change) -> set[PodTemplate]:
        return {pod.template for pod in self._old.get(change, ())}

    def _keeps_its_rules(self, change: Change) -> bool:
        return all(_rules(old) == _rules(self._new[change]) for old in self._templates(change))


def _lingering(change: Change) -> list[Pod]:
    """The old pods that may stay for as long as a new one waits, pending ones too."""
    workload = change.workload
    if not change.is_new_revision or release.hook_events(workload.manifest):
        return []
    if workload.is_daemon_set:
        return list(change.replaced)
    away = strategies.most_unavailable(workload, change.replicas)
    goes_at_once = workload.kind == "Deployment" if away is None else away >= change.replicas
    return [] if goes_at_once else list(change.gone)


def _rules(template: PodTemplate) -> object:
    spec = template.spec
    among_pods = [(term.topology_key, term.label_selector) for term in spec.required_terms]
    return template.host_ports, among_pods, equivalence.selection(spec)


def _largest(templates: Iterable[PodTemplate]) -> dict[str, int]:
    requests: list[Mapping[str, int]] = [template.request for template in templates]
    names = {name for request in requests for name in request}
    return {name: max(request.get(name, 0) for request in requests) for name in names}

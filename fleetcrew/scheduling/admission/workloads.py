"""Creates workloads on paper: their pods and claims pass admission, and use up quota."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleetcrew.model.pod import Pod
from fleetcrew.model.storage import Claim
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Replica, Workload
from fleetcrew.scheduling.admission import limit_ranges, pods, unmodelled
from fleetcrew.scheduling.admission.quotas import Creation, QuotaRoom, Quotas
from fleetcrew.scheduling.obstacle import Obstacle

_OBJECTS_MADE = {
    "Deployment": ("deployments.apps", "replicasets.apps"),
    "ReplicaSet": ("replicasets.apps",),
    "ReplicationController": ("replicationcontrollers",),
    "StatefulSet": ("statefulsets.apps",),
    "DaemonSet": ("daemonsets.apps",),
    "Job": ("jobs.batch",),
    "CronJob": ("cronjobs.batch", "jobs.batch"),
}


class Refused(NamedTuple):
    pods: list[Pod]
    obstacle: Obstacle


class Admission:
    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self._quotas: dict[str, Quotas] = {}
        self._admitted: list[Replica] = []
        self.refused: list[Refused] = []
        self._warnings: dict[str, None] = {}
        self._refused_claims = {
            key: obstacle
            for key in sorted(view.new_claims)
            if (obstacle := self._create_claim(view.claims_by_key[key]))
        }

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings)

    def view(self) -> ClusterView:
        """With all that was admitted, its pods pending."""
        claims = [claim for replica in self._admitted for claim in replica.new_claims]
        return self._view.with_pods((replica.pod for replica in self._admitted), claims)

    def admitted(self, workload: Workload) -> Workload | Obstacle:
        """As its pods would be stored, or why none of them would."""
        self._warnings |= dict.fromkeys(workload.warnings)
        self._warnings |= dict.fromkeys(unmodelled.warnings(workload, self._view))
        is_real = not workload.is_scripted
        template = pods.admitted(workload.template, self._view, has_real_containers=is_real)
        if isinstance(template, Obstacle):
            return template
        workload = dataclasses.replace(workload, template=template)
        return next(filter(None, self._refusals(workload)), workload)

    def rooms(self, workload: Workload) -> list[QuotaRoom]:
        """How many replicas of an admitted workload each quota allows."""
        claims = workload.claim_templates + workload.ephemeral_claims
        return self._quotas_of(workload.namespace).rooms(Creation(workload.template, claims))

    def create(self, workload: Workload, count: int) -> list[Pod]:
        """Gives the pods that are admitted."""
        if isinstance(admitted := self.admitted(workload), Obstacle):
            self._refuse(list(workload.new_replicas(count, self._view)), admitted)
            return []
        quotas, replicas = (
            self._quotas_of(workload.namespace),
            list(admitted.new_replicas(count, self._view)),
        )
        quotas.charge(self._controllers_of(workload))
        done = 0
        # Replicas differ only in whether a StatefulSet has kept their claims from before.
        for _, run in itertools.groupby(replicas, key=lambda replica: len(replica.new_claims)):
            alike = list(run)
            creation = Creation(admitted.template, alike[0].new_claims)
            tightest = min(quotas.rooms(creation), default=None)
            allowed = min(len(alike), tightest.replicas) if tightest else len(alike)
            quotas.charge(creation, allowed)
            self._admitted += alike[:allowed]
            done += allowed
            if tightest and allowed < len(alike):
                self._refuse(replicas[done:], tightest.obstacle(done - allowed))
                break
        return [replica.pod for replica in replicas[:done]]

    def charge(self, workload: Workload, count: int) -> None:
        """For pods that are placed in another way, as a DaemonSet's are."""
        if count > 0 and not isinstance(admitted := self.admitted(workload), Obstacle):
            self._quotas_of(workload.namespace).charge(Creation(admitted.template), count)

    def quotas_left(self, namespace: str) -> Quotas:
        return self._quotas_of(namespace).copy()

    def _refuse(self, replicas: Sequence[Replica], obstacle: Obstacle) -> None:
        if replicas:
            self.refused.append(Refused([replica.pod for replica in replicas], obstacle))

    def _refusals(self, workload: Workload) -> Iterator[Obstacle | None]:
        quotas = self._quotas_of(workload.namespace)
        if not workload.is_scripted:
            yield quotas.why_incomplete(workload.template)
        yield from (
            r.obstacle() for r in quotas.rooms(self._controllers_of(workload)) if not r.replicas
        )
        yield from (
            self._refused_claims.get((workload.namespace, name)) for name in workload.claims
        )
        for claim in workload.claim_templates + workload.ephemeral_claims:
            yield self._out_of_range(claim, workload.namespace)

    def _controllers_of(self, workload: Workload) -> Creation:
        """Nothing, if pods show that the workload exists."""
        made = (
            ()
            if workload.is_scripted or workload.component or workload.exists
            else _OBJECTS_MADE.get(workload.kind, ())
        )
        is_counted = made and self._quotas_of(workload.namespace).rooms(Creation(counted=made))
        if is_counted and not any(workload.owns(pod) for pod in self._view.pods):
            return Creation(counted=made)
        return Creation()

    def _create_claim(self, claim: Claim) -> Obstacle | None:
        quotas, creation = self._quotas_of(claim.namespace), Creation(claims=[claim])
        full = (each.obstacle() for each in quotas.rooms(creation) if not each.replicas)
        if not (obstacle := self._out_of_range(claim, claim.namespace) or next(full, None)):
            quotas.charge(creation)
        return obstacle

    def _out_of_range(self, claim: Claim, namespace: str) -> Obstacle | None:
        message = limit_ranges.why_claim_refused(claim, pods.ranges_in(namespace, self._view))
        return pods.refusal(message) if message else None

    def _quotas_of(self, namespace: str) -> Quotas:
        if namespace not in self._quotas:
            self._quotas[namespace] = Quotas(self._view, namespace)
        return self._quotas[namespace]

"""The ResourceQuota admission plugin."""

import copy
import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.errors import quoted, within
from fleetcrew.kube import pod_request, resources
from fleetcrew.kube.pod_spec import PodSpec
from fleetcrew.kube.quantity import NANOS_PER_UNIT, Format, Quantity
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.selectors import Requirement
from fleetcrew.model.pod import Pod, PodTemplate
from fleetcrew.model.policies import QuotaScope, ResourceQuota
from fleetcrew.model.storage import Claim
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling.filters import room
from fleetcrew.scheduling.obstacle import Obstacle

_Nanos = dict[str, int]


class Creation(NamedTuple):
    """What is created at once, and again for each replica."""

    pod: PodTemplate | None = None
    claims: Sequence[Claim] = ()
    counted: Sequence[str] = ()
    """Other objects, each as its resource and group, such as deployments.apps."""


class QuotaRoom(NamedTuple):
    replicas: int
    name: str
    limited_by: list[str]

    def obstacle(self, admitted_before: int = 0) -> Obstacle:
        count, limits = admitted_before + self.replicas, ", ".join(self.limited_by)
        return Obstacle("Quota", f"quota {self.name} leaves room for {count}, limited by {limits}")


class Quotas:
    """Those of one namespace, with what is left of each."""

    def __init__(self, view: ClusterView, namespace: str) -> None:
        self._view, self._namespace = view, namespace
        self._quotas = [quota for quota in view.quotas if quota.namespace == namespace]
        self._left = {quota.name: self._room_in(quota) for quota in self._quotas}

    def copy(self) -> "Quotas":
        twin = copy.copy(self)
        twin._left = {name: dict(left) for name, left in self._left.items()}
        return twin

    def rooms(self, creation: Creation) -> list[QuotaRoom]:
        """How often each quota that limits it allows it."""
        found = []
        for quota in self._quotas:
            if taken := self._taken(quota, creation):
                count, limited_by = room.copies(self._left[quota.name], taken)
                found.append(QuotaRoom(count, quota.name, limited_by))
        return found

    def charge(self, creation: Creation, count: int = 1) -> None:
        for quota in self._quotas:
            for key, nanos in self._taken(quota, creation).items():
                self._left[quota.name][key] -= count * nanos

    def charge_excess(self, old: Collection[PodTemplate], new: PodTemplate, count: int) -> None:
        """For so many pods that were charged as new ones, and may be of any of these instead."""
        for quota in self._quotas:
            paid, taken = (
                self._taken(quota, Creation(new)),
                [self._taken(quota, Creation(e)) for e in old],
            )
            for key in self._left[quota.name]:
                most = max((each.get(key, 0) for each in taken), default=0)
                self._left[quota.name][key] -= count * max(most - paid.get(key, 0), 0)

    def refuse_replacement_of(self, pod: PodTemplate) -> bool:
        """Whether one is exceeded, so that what a pod gives back does not admit its like."""
        taken = ((quota.name, self._taken(quota, Creation(pod))) for quota in self._quotas)
        return any(self._left[name][key] < 0 for name, keys in taken for key in keys)

    def why_incomplete(self, pod: PodTemplate) -> Obstacle | None:
        """A quota on CPU or memory refuses a pod with a container that does not state it."""
        for quota in self._quotas:
            if _applies(quota, pod) and (keys := sorted(set(_omitted(quota, pod.spec)))):
                message = f"quota {quota.name} demands {', '.join(keys)} of every container"
                return Obstacle("Quota", message, tuple(keys))
        return None

    def _room_in(self, quota: ResourceQuota) -> _Nanos:
        with within(f"ResourceQuota {quoted(quota.name)}"):
            hard, used = _nanos(quota.hard), _nanos(quota.status.used)
        if not hard.keys() <= used.keys():
            used = self._counted_afresh(quota) | used
        return resources.minus(hard, used)

    def _counted_afresh(self, quota: ResourceQuota) -> _Nanos:
        """As its controller would, for a quota that has no status yet."""
        view, used = self._view, dict[str, int]()
        old = (c for key, c in view.claims_by_key.items() if key not in view.new_claims)
        claims = [claim for claim in old if claim.namespace == self._namespace]
        resources.add_to(used, self._taken(quota, Creation(claims=claims)))
        pods = Counter(pod.template for pod in view.pods if pod.namespace == self._namespace)
        for template, count in pods.items():
            taken = self._taken(quota, Creation(template))
            resources.add_to(used, {key: count * nanos for key, nanos in taken.items()})
        return used

    def _taken(self, quota: ResourceQuota, creation: Creation) -> _Nanos:
        usage: _Nanos = {}
        if creation.pod and _applies(quota, creation.pod):
            usage |= _of_pod(creation.pod)
        if not quota.scopes:
            usage |= {f"count/{each}": NANOS_PER_UNIT for each in creation.counted}
            for claim in creation.claims:
                resources.add_to(usage, _of_claim(claim, self._view.class_of(claim)))
        return {key: usage[key] for key in quota.hard if usage.get(key)}


def after_deleting(view: ClusterView, pods: Sequence[Pod]) -> ClusterView:
    """Without these pods, and with their share of each quota free again."""
    templates = Counter(pod.template for pod in pods)

    def refunded(quota: ResourceQuota) -> ResourceQuota:
        own = [t for t in templates if t.namespace == quota.namespace and _applies(quota, t)]
        if not own:
            return quota
        with within(f"ResourceQuota {quoted(quota.name)}"):
            used = _nanos(quota.status.used)
        for template in own:
            for key, nanos in _of_pod(template).items():
                if key in used:
                    used[key] = max(used[key] - templates[template] * nanos, 0)
        written = {key: str(Quantity(nanos, Format.DECIMAL_SI)) for key, nanos in used.items()}
        return replace(quota, status=replace(quota.status, used=written))

    cleared = view.without_pods(set(pods).__contains__)
    return dataclasses.replace(cleared, quotas=list(map(refunded, view.quotas)))


def _nanos(written: ResourceList) -> _Nanos:
    return {key: value.nanos for key, value in resources.read(written).items()}


def _of_pod(pod: PodTemplate) -> _Nanos:
    usage = dict.fromkeys(("pods", "count/pods"), NANOS_PER_UNIT)
    for name, amount in pod.request.items():
        nanos = amount * resources.nanos_per_unit(name)
        if name == "cpu" or resources.is_bytes(name):
            usage[name] = usage[f"requests.{name}"] = nanos
        elif "/" in name and "kubernetes.io/" not in name:
            usage[f"requests.{name}"] = nanos
    for name, amount in pod_request.effective_limits(pod.spec).items():
        if name in ("cpu", "memory", "ephemeral-storage"):
            usage[f"limits.{name}"] = amount * resources.nanos_per_unit(name)
    return usage


def _of_claim(claim: Claim, class_name: str) -> _Nanos:
    size = claim.size_bytes * NANOS_PER_UNIT
    usage = {"persistentvolumeclaims": NANOS_PER_UNIT, "requests.storage": size}
    by_class = {f"{class_name}.storageclass.storage.k8s.io/{key}": n for key, n in usage.items()}
    return usage | by_class | {"count/persistentvolumeclaims": NANOS_PER_UNIT}


def _omitted(quota: ResourceQuota, spec: PodSpec) -> Iterator[str]:
    if spec.resources.requests or spec.resources.limits:
        return
    for container in (*spec.containers, *spec.init_containers):
        requests, limits = container.resources.requests or {}, container.resources.limits or {}
        for name in ("cpu", "memory"):
            stated = {name: requests, f"requests.{name}": requests, f"limits.{name}": limits}
            yield from (key for key in stated if key in quota.hard and name not in stated[key])


def _applies(quota: ResourceQuota, pod: PodTemplate) -> bool:
    return all(_is_in(scope, pod.spec) for scope in quota.scopes)


def _is_in(scope: QuotaScope, spec: PodSpec) -> bool:
    match scope.scope_name:
        case "PriorityClass":
            labels = {"class": spec.priority_class_name} if spec.priority_class_name else {}
            return Requirement("class", scope.operator, scope.values).matches(labels)
        case "BestEffort" | "NotBestEffort":
            return pod_request.is_best_effort(spec) == (scope.scope_name == "BestEffort")
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is None) == (scope.scope_name == "NotTerminating")
        case "CrossNamespacePodAffinity":
            terms = (*spec.required_terms, *spec.preferred_terms)
            return any(term.namespaces or term.namespace_selector is not None for term in terms)
    return False

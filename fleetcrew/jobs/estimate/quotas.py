"""The room that a ResourceQuota leaves, judged as the API server's admission judges it."""

from collections.abc import Mapping

from fleetcrew.errors import quoted, within
from fleetcrew.jobs.estimate import room
from fleetcrew.kube import resources
from fleetcrew.kube.quantity import NANOS_PER_UNIT
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.selectors import Requirement
from fleetcrew.kube.values import ApiType, Object, Value

RESOURCE_QUOTA = ApiType("", "v1", "ResourceQuota", "resourcequotas", namespaced=True)


class _Scope(Value, frozen=True):
    scope_name: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def matches(self, demand: Mapping[str, int], priority_class: str) -> bool:
        best_effort = "cpu" not in demand and "memory" not in demand
        match self.scope_name:
            case "PriorityClass":
                labels = {"class": priority_class} if priority_class else {}
                return Requirement("class", self.operator, self.values).matches(labels)
            case "BestEffort":
                return best_effort
            case "NotBestEffort":
                return not best_effort
        return self.scope_name == "NotTerminating"


class _ScopeSelector(Value, frozen=True):
    match_expressions: tuple[_Scope, ...] = ()


class _Spec(Value, frozen=True):
    hard: ResourceList = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = _ScopeSelector()


class _Status(Value, frozen=True):
    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def applies(self, demand: Mapping[str, int], priority_class: str) -> bool:
        scopes = [_Scope(name, "Exists") for name in self.spec.scopes]
        scopes += self.spec.scope_selector.match_expressions
        return all(scope.matches(demand, priority_class) for scope in scopes)

    @property
    def hard(self) -> ResourceList:
        return self.status.hard or self.spec.hard


def fit(quota: ResourceQuota, demand: Mapping[str, int], priority_class: str) -> room.Fit | None:
    """None if the quota does not apply, or limits nothing that a replica takes."""
    if not quota.applies(demand, priority_class):
        return None
    with within(f"ResourceQuota {quoted(quota.name)}"):
        hard, used = _nanos(quota.hard), _nanos(quota.status.used)
    taken = {key: nanos for key in hard if (nanos := _nanos_taken(key, demand))}
    return room.fit(resources.minus(hard, used), taken) if taken else None


def _nanos(written: ResourceList) -> dict[str, int]:
    return {key: value.nanos for key, value in resources.read(written).items()}


def _nanos_taken(key: str, demand: Mapping[str, int]) -> int:
    if key in ("pods", "count/pods"):
        return NANOS_PER_UNIT
    name = key.removeprefix("requests.")
    is_native = name == "cpu" or resources.is_bytes(name)
    is_extended = name != key and "/" in name and "kubernetes.io/" not in name
    return demand.get(name, 0) * resources.nanos_per_unit(name) if is_native or is_extended else 0

"""The objects by which the API server admits, changes or refuses a pod."""

from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.taints import Toleration
from fleetcrew.kube.values import ApiType, FullMetadata, Object, Value

NAMESPACE = ApiType("", "v1", "Namespace", "namespaces", namespaced=False)
LIMIT_RANGE = ApiType("", "v1", "LimitRange", "limitranges", namespaced=True)
RESOURCE_QUOTA = ApiType("", "v1", "ResourceQuota", "resourcequotas", namespaced=True)
PRIORITY_CLASS = ApiType(
    "scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses", namespaced=False
)
RUNTIME_CLASS = ApiType("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses", namespaced=False)


class Namespace(Object, frozen=True):
    metadata: FullMetadata = FullMetadata()


class LimitRangeItem(Value, frozen=True):
    type: str = ""
    min: ResourceList = {}
    max: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}
    max_limit_request_ratio: ResourceList = {}


class _LimitRangeSpec(Value, frozen=True):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Object, frozen=True):
    spec: _LimitRangeSpec = _LimitRangeSpec()


class QuotaScope(Value, frozen=True):
    scope_name: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class _ScopeSelector(Value, frozen=True):
    match_expressions: tuple[QuotaScope, ...] = ()


class _QuotaSpec(Value, frozen=True):
    hard: ResourceList = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = _ScopeSelector()


class QuotaStatus(Value, frozen=True):
    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(Object, frozen=True):
    spec: _QuotaSpec = _QuotaSpec()
    status: QuotaStatus = QuotaStatus()

    @property
    def hard(self) -> ResourceList:
        return self.status.hard or self.spec.hard

    @property
    def scopes(self) -> list[QuotaScope]:
        listed = [QuotaScope(name, "Exists") for name in self.spec.scopes]
        return [*listed, *self.spec.scope_selector.match_expressions]


class PriorityClass(Object, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class _Overhead(Value, frozen=True):
    pod_fixed: ResourceList | None = None


class _Scheduling(Value, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True):
    overhead: _Overhead = _Overhead()
    scheduling: _Scheduling = _Scheduling()

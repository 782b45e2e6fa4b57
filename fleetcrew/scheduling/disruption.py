"""PodDisruptionBudgets: whether a pod may leave."""

from collections.abc import Iterable, Sequence

from fleetcrew.kube.selector_index import SelectorIndex
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.kube.values import ApiType, Metadata, Object, Value
from fleetcrew.model.pod import Pod

PDB = ApiType("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", namespaced=True)


class _Metadata(Metadata, frozen=True):
    generation: int = 0


class _Spec(Value, frozen=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class _Status(Value, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class DisruptionBudget(Object, frozen=True):
    metadata: _Metadata = _Metadata()
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def allowance(self) -> int:
        """The API server allows nothing until the controller has seen the latest spec."""
        is_observed = self.status.observed_generation >= self.metadata.generation
        return self.status.disruptions_allowed if is_observed else 0


class Budgets:
    def __init__(self, budgets: Iterable[DisruptionBudget]) -> None:
        selecting = ((each, each.spec.selector) for each in budgets)
        self._index = SelectorIndex((b.namespace, s, b) for b, s in selecting if s is not None)

    def covering(self, pod: Pod) -> list[DisruptionBudget]:
        return self._index.matching(pod.namespace, pod.labels)


def drawn_on(pod: Pod, covering: Sequence[DisruptionBudget]) -> DisruptionBudget | None:
    """The budget from which an eviction needs an allowance, as the API server judges it."""
    if pod.phase == "Pending" or len(covering) != 1:
        return None
    [budget] = covering
    spares_unready = (
        budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or budget.status.current_healthy >= budget.status.desired_healthy > 0
    )
    return None if spares_unready and not pod.is_ready else budget

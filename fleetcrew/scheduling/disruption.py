"""PodDisruptionBudgets: whether a pod may leave."""

from collections import Counter
from collections.abc import Iterable, Sequence

from fleetcrew.errors import invalid, quoted
from fleetcrew.kube import counts
from fleetcrew.kube.selector_index import SelectorIndex
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.kube.values import ApiType, Metadata, Object, Value
from fleetcrew.model.pod import Pod, PodTemplate

PDB = ApiType("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", namespaced=True)
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


class _Metadata(Metadata, frozen=True):
    generation: int = 0


class _Spec(Value, frozen=True):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class _Status(Value, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0


class DisruptionBudget(Object, frozen=True):
    metadata: _Metadata = _Metadata()
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def allowance(self) -> int:
        """The API server allows nothing until the controller has seen the latest spec."""
        is_observed = self.status.observed_generation >= self.metadata.generation
        return self.status.disruptions_allowed if is_observed else 0

    def most_away(self, covered: int) -> int:
        """How many pods may be away while all others are healthy. Percentages round up."""
        expected = self.status.expected_pods or covered
        if (away := self.spec.max_unavailable) is not None:
            return _scaled(away, expected)
        if (least := self.spec.min_available) is not None:
            return max(expected - _scaled(least, expected), 0)
        return max(expected - self.status.desired_healthy, 0)


def _scaled(written: int | str, total: int) -> int:
    if isinstance(written, int):
        return written
    if (count := counts.scaled(written, total, rounds_up=True)) is None:
        raise invalid(f"a PodDisruptionBudget has {quoted(written)}; use a count or a percentage")
    return count


def pod_opt_out(pod: Pod) -> str | None:
    """The annotation by which it asks not to be evicted."""
    if pod.annotations.get(DO_NOT_DISRUPT, "false") != "false":
        return DO_NOT_DISRUPT
    return SAFE_TO_EVICT if pod.annotations.get(SAFE_TO_EVICT) == "false" else None


class Budgets:
    def __init__(self, budgets: Iterable[DisruptionBudget]) -> None:
        selecting = ((each, each.spec.selector) for each in budgets)
        self._index = SelectorIndex((b.namespace, s, b) for b, s in selecting if s is not None)

    def covering(self, pod: Pod) -> list[DisruptionBudget]:
        return self._index.matching(pod.namespace, pod.labels)

    def counted(self, pods: Iterable[Pod]) -> Counter[tuple[str, str]]:
        """How many of these pods each budget covers, by its namespace and name."""
        found, known = Counter[tuple[str, str]](), dict[PodTemplate, list[tuple[str, str]]]()
        for pod in pods:
            if pod.template not in known:
                known[pod.template] = [(each.namespace, each.name) for each in self.covering(pod)]
            found.update(known[pod.template])
        return found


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

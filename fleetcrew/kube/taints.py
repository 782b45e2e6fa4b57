"""Taints and tolerations."""

from collections.abc import Iterable, Sequence

from fleetcrew.errors import hint, invalid, quoted
from fleetcrew.kube.values import Value

_EXCLUDING_EFFECTS = ("NoSchedule", "NoExecute")
_EFFECTS = (*_EXCLUDING_EFFECTS, "PreferNoSchedule")


class Taint(Value, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: str | None = None
    """Kept, since a patch replaces a node's whole list."""


CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
# The keys with which a new node keeps pods away, until its provisioner or Cluster API lifts them.
UNREGISTERED = "karpenter.sh/unregistered"
CLUSTER_API_UNINITIALIZED = "node.cluster.x-k8s.io/uninitialized"


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (
                self.operator == "Exists"
                or (self.operator in ("", "Equal") and self.value == taint.value)
            )
        )

    def check(self) -> None:
        if self.operator not in ("", "Equal", "Exists"):
            raise invalid(f"unknown operator {quoted(self.operator)}; use Equal or Exists")
        if self.operator == "Exists" and self.value:
            raise invalid("Exists takes no `value`; remove it, or use Equal")
        if self.operator != "Exists" and not self.key:
            raise invalid("Equal needs a `key`; to tolerate every taint, use Exists")
        if self.effect and self.effect not in _EFFECTS:
            raise invalid(f"unknown effect {quoted(self.effect)}; {hint(self.effect, _EFFECTS)}")


def first_untolerated(taints: Iterable[Taint], tolerations: Sequence[Toleration]) -> Taint | None:
    """The first taint that keeps a pod with these tolerations off the node."""
    for taint in taints:
        if taint.effect in _EXCLUDING_EFFECTS and not any(
            toleration.tolerates(taint) for toleration in tolerations
        ):
            return taint
    return None

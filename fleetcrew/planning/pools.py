"""Karpenter's NodePools."""

from fleetcrew.errors import JobError, invalid, quoted, within
from fleetcrew.kube import resources
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.selectors import Requirement
from fleetcrew.kube.taints import Taint
from fleetcrew.kube.values import ApiType, Condition, FullMetadata, Object, Value
from fleetcrew.planning.node_classes import EC2_NODE_CLASS

NODE_POOL = ApiType("karpenter.sh", "v1", "NodePool", "nodepools", namespaced=False)


class _Requirement(Requirement, frozen=True):
    min_values: int = 0


class _ClassRef(Value, frozen=True):
    group: str = ""
    kind: str = ""
    name: str = ""


class _NodeSpec(Value, frozen=True):
    node_class_ref: _ClassRef = _ClassRef()
    requirements: tuple[_Requirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()


class _Template(Value, frozen=True):
    metadata: FullMetadata = FullMetadata()
    spec: _NodeSpec = _NodeSpec()


class Budget(Value, frozen=True):
    nodes: str | int = "10%"
    reasons: tuple[str, ...] = ()
    schedule: str = ""
    duration: str = ""


class _Disruption(Value, frozen=True):
    consolidation_policy: str = ""
    consolidate_after: str = "5m"
    budgets: tuple[Budget, ...] = ()


class _Spec(Value, frozen=True):
    disruption: _Disruption = _Disruption()
    template: _Template = _Template()
    weight: int | None = None
    replicas: int | None = None
    limits: ResourceList = {}


class _Status(Value, frozen=True):
    conditions: tuple[Condition, ...] = ()


class NodePool(Object, frozen=True):
    api_version: str = NODE_POOL.api_version
    metadata: FullMetadata = FullMetadata()
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def check(self) -> None:
        with within(f"NodePool {quoted(self.name)}"):
            if self.api_version != NODE_POOL.api_version:
                message = (
                    f"{quoted(self.api_version)} is not read; convert it to {NODE_POOL.api_version}"
                )
                raise JobError(message, "Unsupported")
            if self.spec.weight is not None and not 1 <= self.spec.weight <= 100:
                raise invalid("spec.weight: use 1 to 100, or leave it out")
            for requirement in self.spec.template.spec.requirements:
                requirement.check_planned()
            resources.amounts_of(self.spec.limits)

    @property
    def is_opted_in(self) -> bool:
        return self.metadata.annotations.get("fleetcrew.io/launch") == "true"

    @property
    def ec2_node_class(self) -> str | None:
        named = self.spec.template.spec.node_class_ref
        return named.name if named.kind == EC2_NODE_CLASS.kind else None

    @property
    def is_auto_mode(self) -> bool:
        return self.spec.template.spec.node_class_ref.group == "eks.amazonaws.com"

    def has_startup_taint(self, taint: Taint) -> bool:
        """Whatever its value."""
        named = self.spec.template.spec.startup_taints
        return any((each.key, each.effect) == (taint.key, taint.effect) for each in named)

    def values_of(self, key: str) -> list[str]:
        """Those that its requirements or its labels name for a key."""
        template = self.spec.template
        named = (r for r in template.spec.requirements if (r.key, r.operator) == (key, "In"))
        fixed = [template.metadata.labels[key]] if key in template.metadata.labels else []
        return fixed + [value for required in named for value in required.values]

    def why_skipped(self, *, is_launch: bool) -> str | None:
        reasons = {
            "Deleting": self.metadata.deletion_timestamp,
            "NotReady": Condition("Ready", "False") in self.status.conditions,
            "Static": self.spec.replicas is not None,
            "NotOptedIn": is_launch and not self.is_opted_in,
        }
        return next(filter(reasons.get, reasons), None)

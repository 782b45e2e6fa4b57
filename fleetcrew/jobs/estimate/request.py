from typing import Annotated

from fleetcrew.errors import invalid, quoted
from fleetcrew.jobs.status.request import StatusRequest
from fleetcrew.kube import resources
from fleetcrew.kube.resources import Amounts, ResourceList
from fleetcrew.kube.selectors import NodeAffinity
from fleetcrew.kube.taints import Toleration
from fleetcrew.validation import FromKube, Model, checked


def _requested(written: ResourceList) -> Amounts:
    for name in written:
        if not resources.is_counted(name):
            raise invalid(
                f"{quoted(name)} is not a resource that a pod requests; use cpu, memory, "
                "ephemeral-storage, hugepages-*, or a full name such as nvidia.com/gpu"
            )
    return resources.amounts(resources.read(written))


class NodeClaim(Model):
    node_selector: dict[str, str] = {}
    hard_node_affinity: Annotated[NodeAffinity, FromKube()] | None = None
    tolerations: list[Annotated[Toleration, FromKube()]] = []


class ReplicaRequirements(Model):
    resource_request: Annotated[ResourceList, checked(_requested)] = {}
    """The effective request of one replica."""
    node_claim: NodeClaim = NodeClaim.model_construct()
    """Which nodes a replica may run on."""
    namespace: str = ""
    """Whose quotas apply. Without one, none do."""
    priority_class_name: str = ""
    """Decides only which quotas apply."""

    def demand(self) -> Amounts:
        requested = _requested(self.resource_request)
        return {name: amount for name, amount in requested.items() if amount} | {resources.PODS: 1}


class EstimateRequest(StatusRequest):
    replica_requirements: ReplicaRequirements = ReplicaRequirements.model_construct()
    """What one replica needs."""

from typing import Annotated, Self

import pydantic

from fleetcrew.errors import invalid, quoted
from fleetcrew.jobs.interpret.request import Manifest
from fleetcrew.jobs.manifest_fields import ManifestFields
from fleetcrew.jobs.status.request import StatusRequest
from fleetcrew.kube import resources
from fleetcrew.kube.pod_spec import Container, PodSpec
from fleetcrew.kube.pods import Resources
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.selectors import NodeAffinity
from fleetcrew.kube.taints import Toleration
from fleetcrew.model.pod import PodTemplate
from fleetcrew.validation import FromKube, Model, checked


def _check_requested(written: ResourceList) -> None:
    for name in written:
        if not resources.is_counted(name):
            raise invalid(
                f"{quoted(name)} is not a resource that a pod requests; use cpu, memory, "
                "ephemeral-storage, hugepages-*, or a full name such as nvidia.com/gpu"
            )
    resources.read(written)


class NodeClaim(Model):
    node_selector: dict[str, str] = {}
    hard_node_affinity: Annotated[NodeAffinity, FromKube()] | None = None
    tolerations: list[Annotated[Toleration, FromKube()]] = []


class ReplicaRequirements(Model):
    resource_request: Annotated[ResourceList, checked(_check_requested)] = {}
    """The effective request of one replica."""
    node_claim: NodeClaim = NodeClaim.model_construct()
    """Which nodes a replica may run on."""
    namespace: str = ""
    """Whose quotas apply. Without one, none do."""
    priority_class_name: str = ""
    """Decides only which quotas apply."""

    def template(self) -> PodTemplate:
        claim = self.node_claim
        spec = PodSpec(
            containers=(Container(resources=Resources(self.resource_request)),),
            node_selector=claim.node_selector,
            tolerations=tuple(claim.tolerations),
            priority_class_name=self.priority_class_name,
        ).with_node_affinity(claim.hard_node_affinity)
        return PodTemplate(namespace=self.namespace, labels={}, spec=spec)


class EstimateRequest(ManifestFields, StatusRequest):
    replica_requirements: ReplicaRequirements = ReplicaRequirements.model_construct()
    """What one replica needs."""
    workload: Manifest | None = None
    """Counted in place of `replicaRequirements`: a manifest, whose pods pass every filter."""

    @pydantic.model_validator(mode="after")
    def _asks_one_question(self) -> Self:
        if self.workload is None and (self.manifests or self.customizations):
            raise ValueError("`manifests` and `customizations` go with `workload`")
        return self

"""A workload, and the pods and claims that its controller would make."""

import itertools
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.errors import invalid
from fleetcrew.kube.fields import Fields
from fleetcrew.model.pod import Pod, PodTemplate
from fleetcrew.model.storage import Claim
from fleetcrew.model.view import ClusterView

MAX_REPLICAS = 100_000
# Pods with these have an owner that is named as a Deployment's ReplicaSet or a Job would be.
_OF_NAMESAKES = ("rollouts-pod-template-hash", "volcano.sh/job-name")


class Replica(NamedTuple):
    pod: Pod
    new_claims: tuple[Claim, ...]


class Membership(NamedTuple):
    """How to tell the running pods of a custom kind's component, by regular expressions."""

    labels: Mapping[str, str]
    owner: str
    """For `Kind/name`. Empty if any owner will do."""

    def holds(self, pod: Pod) -> bool:
        owners = (f"{each.kind}/{each.name}" for each in pod.template.owners)
        return all(
            key in pod.labels and re.fullmatch(pattern, pod.labels[key])
            for key, pattern in self.labels.items()
        ) and (not self.owner or any(re.fullmatch(self.owner, each) for each in owners))


@dataclass(frozen=True, kw_only=True)
class Workload:
    kind: str
    name: str
    template: PodTemplate
    annotations: Mapping[str, str] = field(default_factory=dict)
    """Of its pods."""
    replicas: int
    """How many it asks for itself. A DaemonSet's depend on the cluster."""
    claims: tuple[str, ...] = ()
    """Those that every replica mounts."""
    claim_templates: tuple[Claim, ...] = ()
    """A StatefulSet's. Their claims outlive the pods."""
    ephemeral_claims: tuple[Claim, ...] = ()
    """Each is named after its volume."""
    first_ordinal: int = 0
    index_labels: tuple[str, ...] = ()
    """The labels in which each pod gets its ordinal."""
    is_ordered: bool = False
    is_scripted: bool = False
    """Whether all that is known of its pods is what a customization returns."""
    component: str = ""
    """Which of a custom object's kinds of pod it stands for."""
    membership: Membership | None = None
    pods_per_scale: int = 1
    """How many pods it gets for each replica that an autoscaler adds."""
    is_elastic: bool = False
    """Whether its controller adds pods by itself, which a release then leaves."""
    manifest: Fields = field(default_factory=lambda: Fields({}))
    """The object that it was read from."""
    exists: bool = False
    """Whether the cluster is known to have that object, so that no quota counts it again."""
    warnings: tuple[str, ...] = ()

    @property
    def namespace(self) -> str:
        return self.template.namespace

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def is_daemon_set(self) -> bool:
        return self.template.daemon_set is not None

    def count(self) -> int:
        if not 0 <= self.replicas <= MAX_REPLICAS:
            raise invalid(f"has {self.replicas:,} replicas; ask about 0 to {MAX_REPLICAS:,}")
        return self.replicas

    def owns(self, pod: Pod) -> bool:
        """A Deployment's ReplicaSets, and a CronJob's Jobs, have its name and one suffix."""
        if self.membership:
            return pod.namespace == self.namespace and self.membership.holds(pod)
        if not self.is_scripted and any(key in pod.labels for key in _OF_NAMESAKES):
            return False
        between = {"Deployment": "ReplicaSet", "CronJob": "Job"}.get(self.kind)
        return pod.namespace == self.namespace and any(
            (owner.kind, owner.name) == (self.kind, self.name)
            or (owner.kind, owner.name.rpartition("-")[0]) == (between, self.name)
            for owner in pod.template.owners
        )

    def new_replicas(self, count: int, view: ClusterView) -> Iterator[Replica]:
        """So many more than run already. A StatefulSet's take the ordinals that are free."""
        ordinals = itertools.count(self.first_ordinal)
        running = self._running_names(view) if self.kind == "StatefulSet" else ()
        free = (n for n in ordinals if f"{self.name}-{n}" not in running)
        for position, ordinal in enumerate(itertools.islice(free, count)):
            yield self._replica(ordinal, view.claims_by_key, is_first=position == 0)

    def _running_names(self, view: ClusterView) -> set[str]:
        return {pod.name for pod in view.pods if pod.namespace == self.namespace}

    def _replica(
        self, ordinal: int, existing: Container[tuple[str, str]], *, is_first: bool
    ) -> Replica:
        own_name = "-".join(filter(None, (self.name, self.component, str(ordinal))))
        is_single = self.kind == "Pod" and is_first
        # The kind keeps apart the pods of two workloads with one name.
        name = self.name if is_single else f"{self.kind.lower()}-{own_name}"
        lasting = [self._claim(c, f"{c.name}-{own_name}") for c in self.claim_templates]
        # No object's name has a space, so the claim of an exported pod is not taken for this one.
        ephemeral = [self._claim(c, f"{name}-{c.name} (new)") for c in self.ephemeral_claims]
        labels = dict.fromkeys(self.index_labels, str(ordinal))
        if self.kind == "StatefulSet":
            labels["statefulset.kubernetes.io/pod-name"] = own_name
        pod = Pod(
            name=name,
            template=self.template.with_labels(labels) if labels else self.template,
            claims=(*self.claims, *(claim.name for claim in lasting + ephemeral)),
            awaits_node=True,
            follows_previous=self.is_ordered and not is_first,
        )
        new = (claim for claim in lasting if (self.namespace, claim.name) not in existing)
        return Replica(pod, (*new, *ephemeral))

    def _claim(self, template: Claim, name: str) -> Claim:
        metadata = replace(template.metadata, name=name, namespace=self.namespace)
        return replace(template, metadata=metadata)

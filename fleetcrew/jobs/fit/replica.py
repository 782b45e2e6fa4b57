"""One replica of a workload, as a pod that is bound to no node."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from fleetcrew.errors import invalid
from fleetcrew.jobs.fit.request import MAX_REPLICAS
from fleetcrew.jobs.interpret.builtin import replicas as builtin_replicas
from fleetcrew.jobs.provision.pods import Pod
from fleetcrew.jobs.request import Result
from fleetcrew.kube import values, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.pod_request import PodRequests
from fleetcrew.kube.resources import Amounts

_NO_REQUEST = "The script gives no resourceRequest, so only pod slots are counted."
_JOB_NAME_LABELS = ("job-name", "batch.kubernetes.io/job-name")


class Replica(NamedTuple):
    pod: Pod
    priority_class: str
    own_count: int
    """How many the workload itself asks for."""
    warnings: list[str]

    def count(self, asked: int | None) -> int:
        if asked is None and not 0 <= self.own_count <= MAX_REPLICAS:
            raise invalid(f"has {self.own_count:,} replicas; ask about 0 to {MAX_REPLICAS:,}")
        return self.own_count if asked is None else asked

    def demand(self) -> Amounts:
        return {name: amount for name, amount in PodRequests().of(self.pod).items() if amount}

    def copies(self, count: int) -> list[Pod]:
        metadata = self.pod.metadata
        return [
            replace(self.pod, metadata=replace(metadata, name=f"{metadata.name}-{number}"))
            for number in range(count)
        ]


def of(workload: Fields, interpreted: Result) -> Replica:
    """`interpreted` is the answer of InterpretReplica."""
    if interpreted["interpreter"] == "builtin":
        return _of_template(workload)
    needs = interpreted["replicaRequirements"] or {}
    claim = needs.get("nodeClaim") or {}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": claim.get("hardNodeAffinity")}
    spec = {
        "containers": [{"resources": {"requests": needs.get("resourceRequest")}}],
        "nodeSelector": claim.get("nodeSelector"),
        "tolerations": claim.get("tolerations"),
        "affinity": {"nodeAffinity": affinity},
    }
    pod = _pod(workload, {}, spec)
    warnings = [] if needs.get("resourceRequest") else [_NO_REQUEST]
    return Replica(pod, needs.get("priorityClassName", ""), interpreted["replicas"], warnings)


def _of_template(workload: Fields) -> Replica:
    template = workloads.pod_template(workload)
    spec = template.at("spec")
    # The claims of these volumes are made with each pod, so there is none to look up yet.
    templated = {
        claim.at("metadata").text("name")
        for claim in workload.at("spec").each("volumeClaimTemplates")
    }
    volumes = [
        volume.raw
        for volume in spec.each("volumes")
        if not (volume.has("ephemeral") or volume.text("name") in templated)
    ]
    labels = _added_labels(workload) | template.at("metadata", "labels").raw
    return Replica(
        _pod(workload, labels, spec.raw | {"nodeName": None, "volumes": volumes}),
        spec.text("priorityClassName"),
        builtin_replicas.count(workload.text("kind"), workload, absent=1),
        list(_left_out(workload, spec)),
    )


def _added_labels(workload: Fields) -> dict[str, str]:
    """What the API server adds to the template, and a rule between pods may name."""
    if workload.text("kind") != "Job" or workload.at("spec").flag("manualSelector"):
        return {}
    return dict.fromkeys(_JOB_NAME_LABELS, workload.at("metadata").text("name"))


def _pod(workload: Fields, labels: dict[str, Any], spec: dict[str, Any]) -> Pod:
    own = workload.at("metadata")
    name, namespace = own.text("name") or "replica", own.text("namespace")
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return values.convert({"metadata": metadata, "spec": spec}, Pod)


def _left_out(workload: Fields, spec: Fields) -> Iterator[str]:
    if workload.at("spec").each("volumeClaimTemplates"):
        yield "The volumeClaimTemplates are left out: their zones and slots may allow fewer."
    if any(volume.has("ephemeral") for volume in spec.each("volumes")):
        yield "The ephemeral volumes are left out: their zones and slots may allow fewer."
    if spec.text("nodeName") and workload.text("kind") != "Pod":
        yield "The template's nodeName is left out: replicas are placed on any node."
    if not spec.each("containers"):
        yield "The pod has no containers, so only pod slots are counted."

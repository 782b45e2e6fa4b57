"""The one way from a manifest to a workload, and so to pods."""

import dataclasses
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from fleetcrew.errors import invalid, quoted, within
from fleetcrew.kube import selectors, values, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.pod_spec import Affinity, PodSpec
from fleetcrew.kube.selectors import NodeAffinity
from fleetcrew.kube.taints import CORDON, Toleration
from fleetcrew.kube.values import DEFAULT_NAMESPACE
from fleetcrew.model import pod_reader
from fleetcrew.model.pod import Owner, PodTemplate
from fleetcrew.model.pod_reader import PodObject
from fleetcrew.model.storage import Claim
from fleetcrew.model.view import OBJECT_TYPES
from fleetcrew.model.workload import Workload

# The real values are hashes and uids, which only the cluster can make. No label can hold this one.
NEW = "(new)"
_CURRENT_VERSIONS = {kind: version for version, kind in workloads.POD_SPEC_PATHS}
_GROUPS_OF_KUBERNETES = ("", "apps", "batch", "extensions")
_KINDS = {(each.group, each.kind.lower()): each.kind for each in OBJECT_TYPES} | {
    (values.group_of(version), kind.lower()): kind for kind, version in _CURRENT_VERSIONS.items()
}


def title(manifest: Fields) -> str:
    metadata = manifest.at("metadata")
    return (
        f"{manifest.text('kind')} {metadata.text('name') or metadata.text('generateName')}".strip()
    )


def check_served(manifest: Fields) -> None:
    """Refuse what no API server serves: an old version of a workload, or a misspelt kind."""
    version, kind = workloads.type_of(manifest)
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", kind))).lower()
    if (meant := _KINDS.get((values.group_of(version), letters), kind)) != kind:
        raise invalid(f"the kind {quoted(kind)} is not served; did you mean {meant!r}?")
    current = _CURRENT_VERSIONS.get(kind, version)
    if not version and version != current:
        raise invalid(f"{title(manifest)} needs `apiVersion: {current}`")
    if version != current and values.group_of(version) in _GROUPS_OF_KUBERNETES:
        message = f"{title(manifest)}: apiVersion {quoted(version)} is not served; use {current}"
        raise invalid(message)


def may_be_explained(manifest: Fields) -> bool:
    """Of the core group only workloads are shown to a script, so that no Secret is."""
    return "/" in manifest.text("apiVersion") or workloads.is_built_in(manifest)


def built_in(manifest: Fields, position: int = 0) -> Workload:
    """`position` tells apart the objects of one file that have only a `generateName`."""
    kind, spec = manifest.text("kind"), workloads.controller_spec(manifest)
    found = templated(manifest, workloads.pod_template(manifest), spec, position)
    labels = _controller_labels(kind, found.name, spec) | dict(found.template.labels)
    return dataclasses.replace(
        found,
        template=found.template.with_labels(labels),
        replicas=1 if kind == "Pod" else workloads.count(kind, spec, absent=1),
        first_ordinal=spec.at("ordinals").integer("start"),
        index_labels=tuple(_index_labels(kind, spec)),
        is_ordered=kind == "StatefulSet" and spec.text("podManagementPolicy") != "Parallel",
        warnings=tuple(_warnings(manifest, spec, found.template.spec)),
    )


def templated(manifest: Fields, written: Fields, spec: Fields, position: int) -> Workload:
    """One replica of a pod template, with the `volumeClaimTemplates` of `spec`."""
    kind, name = manifest.text("kind"), _name(manifest, position)
    with within(written.path):
        shown = {"metadata": written.at("metadata").raw, "spec": written.at("spec").raw}
        pod = values.convert(shown, PodObject)
    claim_templates = tuple(map(_claim, spec.each("volumeClaimTemplates")))
    replaced = {claim.name for claim in claim_templates}
    volumes = [v for v in written.at("spec").each("volumes") if v.text("name") not in replaced]
    with within(written.at("spec").path):
        _check_operators(pod.spec.node_affinity)
        template = PodTemplate(
            namespace=_namespace(manifest),
            labels=pod.metadata.labels,
            owners=() if kind == "Pod" else (Owner(kind, name),),
            spec=_as_created(kind, pod.spec),
            volume_sources=pod_reader.volume_sources(each.raw for each in volumes),
        )
    named = (v.at("persistentVolumeClaim").text("claimName") for v in volumes)
    return Workload(
        kind=kind,
        name=name,
        template=template,
        annotations=pod.metadata.annotations,
        replicas=1,
        claims=tuple(sorted(set(named) - {""})),
        claim_templates=claim_templates,
        ephemeral_claims=tuple(_ephemeral_claim(v) for v in volumes if v.has("ephemeral")),
        manifest=manifest,
    )


def scripted(
    manifest: Fields, replicas: int, needs: Mapping[str, Any], position: int = 0
) -> Workload:
    """`needs` are the replica requirements that a customization returns."""
    claim = needs.get("nodeClaim") or {}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": claim.get("hardNodeAffinity")}
    spec = {
        "containers": [{"resources": {"requests": needs.get("resourceRequest")}}],
        "nodeSelector": claim.get("nodeSelector"),
        "tolerations": claim.get("tolerations"),
        "affinity": {"nodeAffinity": affinity},
        "priorityClassName": needs.get("priorityClassName"),
    }
    no_request = "The script gives no resourceRequest, so only pod slots are counted."
    return Workload(
        kind=manifest.text("kind"),
        name=_name(manifest, position),
        template=PodTemplate(
            namespace=_namespace(manifest), labels={}, spec=values.convert(spec, PodSpec)
        ),
        replicas=replicas,
        is_scripted=True,
        manifest=manifest,
        warnings=() if needs.get("resourceRequest") else (no_request,),
    )


def as_daemon(spec: PodSpec) -> PodSpec:
    """With the tolerations that a DaemonSet's controller adds.

    It also ties each pod to one node, which leaves a spread constraint nothing to compare.
    """
    conditions = dict.fromkeys(("not-ready", "unreachable"), "NoExecute")
    conditions |= {f"{what}-pressure": "NoSchedule" for what in ("disk", "memory", "pid")}
    if spec.host_network:
        conditions["network-unavailable"] = "NoSchedule"
    added = [Toleration(f"node.kubernetes.io/{k}", "Exists", "", e) for k, e in conditions.items()]
    added.append(Toleration(CORDON.key, "Exists", "", CORDON.effect))
    return replace(spec, tolerations=(*spec.tolerations, *added), topology_spread_constraints=())


def _as_created(kind: str, written: PodSpec) -> PodSpec:
    spec = replace(written, node_name="", volumes=())
    if kind == "DaemonSet":
        return as_daemon(spec)
    if kind == "Pod" or not written.node_name:
        return spec
    # The scheduler never sees such pods, and the kubelet checks only the node's own state.
    past_the_scheduler = Toleration(operator="Exists", effect="NoSchedule")
    return replace(
        spec,
        affinity=Affinity(),
        topology_spread_constraints=(),
        tolerations=(*spec.tolerations, past_the_scheduler),
    ).with_node_affinity(NodeAffinity.to_node(written.node_name))


def _name(manifest: Fields, position: int) -> str:
    metadata = manifest.at("metadata")
    return metadata.text("name") or f"{metadata.text('generateName') or 'replica-'}{position}"


def _namespace(manifest: Fields) -> str:
    return manifest.at("metadata").text("namespace") or DEFAULT_NAMESPACE


def _controller_labels(kind: str, name: str, spec: Fields) -> dict[str, str]:
    if kind == "Deployment":
        return {"pod-template-hash": f"{NEW} {name}"}
    if kind in ("StatefulSet", "DaemonSet"):
        return {"controller-revision-hash": f"{NEW} {name}"}
    if kind not in ("Job", "CronJob") or spec.flag("manualSelector"):
        return {}
    uid = f"{NEW} {name}"
    own = {"job-name": name if kind == "Job" else uid, "controller-uid": uid}
    return own | {f"batch.kubernetes.io/{key}": value for key, value in own.items()}


def _index_labels(kind: str, spec: Fields) -> Iterator[str]:
    if kind == "StatefulSet":
        yield "apps.kubernetes.io/pod-index"
    elif spec.text("completionMode") == "Indexed":
        yield "batch.kubernetes.io/job-completion-index"


def _claim(template: Fields) -> Claim:
    with within(template.path):
        return values.convert(template.raw, Claim)


def _ephemeral_claim(volume: Fields) -> Claim:
    claim = _claim(volume.at("ephemeral", "volumeClaimTemplate"))
    return replace(claim, metadata=replace(claim.metadata, name=volume.text("name")))


def _check_operators(affinity: NodeAffinity | None) -> None:
    """The API server would refuse the manifest. It does admit a `Gt` that is no integer."""
    for term in affinity.node_selector_terms if affinity else ():
        for each in term.match_expressions + term.match_fields:
            if each.operator not in selectors.PLANNED_OPERATORS:
                raise invalid(f"{quoted(each.key)}: unknown operator {quoted(each.operator)}")


def _warnings(manifest: Fields, spec: Fields, pod: PodSpec) -> Iterator[str]:
    if not pod.containers:
        yield f"{title(manifest)} has no containers, so only pod slots are counted."
    if spec.flag("suspend"):
        yield f"{title(manifest)} is suspended. It is counted as it would run once resumed."

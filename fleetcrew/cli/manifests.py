"""What of a file of manifests a job is sent. Secrets and ConfigMaps never leave the machine."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from fleetcrew.cli import running, terminal
from fleetcrew.cli.target import Target
from fleetcrew.errors import JobError, invalid, quoted
from fleetcrew.jobs.interpret import shipped
from fleetcrew.jobs.interpret.customization import CUSTOMIZATION
from fleetcrew.kube import object_lists, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.model import components, manifests, pod_makers, view
from fleetcrew.planning.node_classes import EC2_NODE_CLASS
from fleetcrew.planning.pools import NODE_POOL
from fleetcrew.runs import customizations
from fleetcrew.runs.manifests import shipped_pods

KINDS_READ = {api_type.kind for api_type in (*view.OBJECT_TYPES, NODE_POOL, EC2_NODE_CLASS)}


class Sorted(NamedTuple):
    workloads: list[Fields]
    unread: list[Fields]
    """What looks like a workload, and nothing explains."""
    others: list[Fields]
    """Claims, classes and whatever else decides where pods run."""


def objects_in(documents: list[Any]) -> list[dict[str, Any]]:
    if not (found := object_lists.of_documents(documents)):
        raise invalid("is empty; did the command that wrote it fail?")
    return found


def check_containers(workload: Fields) -> None:
    if not workloads.pod_spec(workload).each("containers"):
        raise invalid(f"{manifests.title(workload)} has no containers; check its indentation")


def sort_out(documents: list[Any], target: Target, scripts: list[dict[str, Any]]) -> Sorted:
    sorted_ = Sorted([], [], [])
    for manifest in map(Fields, objects_in(documents)):
        kind = manifest.text("kind")
        if kind in KINDS_READ and not workloads.is_built_in(manifest):
            sorted_.others.append(manifest)
        elif kind != CUSTOMIZATION.kind and _is_workload(manifest, target, scripts):
            sorted_.workloads.append(manifest)
        elif pod_makers.may_make_pods(manifest):
            sorted_.unread.append(manifest)
    return sorted_


def only_workload(documents: list[Any], target: Target, source: dict[str, Any]) -> dict[str, Any]:
    """The fields of a request about the one workload in a file, with what stands beside it."""
    scripts = customizations.among([*documents, *source.get("objects", [])])
    workload = _only(found := sort_out(documents, target, scripts))

    def in_namespace(manifest: Fields) -> dict[str, Any]:
        return with_namespace(manifest, target.namespace_of(manifest.raw))

    return {
        "workload": in_namespace(workload),
        "manifests": [in_namespace(each) for each in found.others + found.unread] or None,
        "customizations": customizations.among(documents) or None,
    }


def only_pod(documents: list[Any], target: Target) -> tuple[dict[str, Any], list[str]]:
    """A Pod, or the template of a workload; and the workloads that are left out."""
    found = [Fields(each) for each in object_lists.of_documents(documents)]
    for manifest in found:
        manifests.check_served(manifest)
    known = [m for m in found if workloads.is_built_in(m) or _is_shipped(m)]
    unread = [m for m in found if pod_makers.may_make_pods(m) and m not in known]
    workload = _only(Sorted(known, unread, []))
    pod = with_namespace(_pod_template(workload, target), target.namespace_of(workload.raw))
    return pod, list(map(manifests.title, unread))


def _pod_template(workload: Fields, target: Target) -> Fields:
    if workloads.is_built_in(workload):
        return workloads.pod_template(workload)
    parts = shipped_pods(workload, target.settings).components
    if not (largest := components.main(parts)).template:
        raise invalid(f"{manifests.title(workload)} has no pod template; give its `workloadRef`")
    if len(parts) > 1:
        terminal.complain(
            f"note: the answer is for a {largest.name} pod of {manifests.title(workload)}"
        )
    return Fields(largest.template)


def _is_shipped(manifest: Fields) -> bool:
    return workloads.type_of(manifest) in shipped.SCRIPTS


def with_namespace(manifest: Fields, namespace: Any) -> dict[str, Any]:
    return manifest.raw | {"metadata": manifest.at("metadata").raw | {"namespace": namespace}}


def _only(found: Sorted) -> Fields:
    if not found.workloads:
        kinds = ", ".join(f"{version} {kind}" for version, kind in workloads.POD_SPEC_PATHS)
        unread = f" but {_titles(found.unread)}" if found.unread else ""
        advice = f"give one of {kinds}, or a kind that a customization explains"
        raise invalid(f"holds no workload{unread}; {advice}")
    if (count := len(found.workloads)) > 1:
        advice = "ask about one at a time, or about all with `fleetcrew check`"
        raise invalid(f"holds {count} workloads, {_titles(found.workloads)}; {advice}")
    return found.workloads[0]


def _titles(listed: Iterable[Fields]) -> str:
    return quoted([manifests.title(each) for each in listed])


def _is_workload(manifest: Fields, target: Target, scripts: list[dict[str, Any]]) -> bool:
    if workloads.is_built_in(manifest):
        check_containers(manifest)
        return True
    if not manifests.may_be_explained(manifest):
        manifests.check_served(manifest)
        return False
    if _is_shipped(manifest):
        return True
    request = {"object": manifest.raw, "customizations": scripts, "cluster": target.cluster}
    for operation in ("InterpretReplica", "InterpretComponent"):
        try:
            running.run(target, "interpret", request | {"operation": operation}, is_step=True)
        except JobError as error:
            if error.code != "Unsupported":
                raise
        else:
            return True
    manifests.check_served(manifest)
    return False

"""The one workload in a file of manifests, and what a replica of it needs."""

from typing import Any, NamedTuple

from fleetcrew.cli import running
from fleetcrew.cli.target import Target
from fleetcrew.errors import JobError, invalid, quoted
from fleetcrew.jobs.interpret.customization import CUSTOMIZATION
from fleetcrew.kube import snapshot, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.runs import customizations


class Workload(NamedTuple):
    title: str
    manifest: dict[str, Any]
    """With the namespace that the command means."""
    requirements: dict[str, Any]


def only_workload(documents: list[Any], target: Target, source: dict[str, Any]) -> Workload:
    """Services, ConfigMaps and customizations may stand beside it."""
    manifests = map(Fields, snapshot.of_documents(documents))
    scripts = customizations.among([*documents, *source.get("objects", [])])
    explained = (
        _explained(manifest, scripts, target) for manifest in manifests if _may_run(manifest)
    )
    found = [workload for workload in explained if workload]
    if not found:
        kinds = ", ".join(f"{version} {kind}" for version, kind in workloads.POD_SPEC_PATHS)
        raise invalid(
            f"holds no workload; give one of {kinds}, or a kind that a customization explains"
        )
    if len(found) > 1:
        titles = quoted([workload.title for workload in found])
        raise invalid(f"holds {len(found)} workloads, {titles}; ask about one at a time")
    return found[0]


def _may_run(manifest: Fields) -> bool:
    """Of the core group only workloads are shown to the interpreter, so no Secret is sent."""
    version, kind = workloads.type_of(manifest)
    is_other = "/" in version and kind != CUSTOMIZATION.kind
    return is_other or workloads.is_built_in(manifest)


def _explained(manifest: Fields, scripts: list[dict[str, Any]], target: Target) -> Workload | None:
    title = f"{manifest.text('kind')} {manifest.at('metadata').text('name')}".strip()
    namespace = {"namespace": target.namespace_of(manifest.raw)}
    placed = manifest.raw | {"metadata": manifest.at("metadata").raw | namespace}
    if (scripted := _by_script(manifest, scripts, target)) is not None:
        requirements = scripted | namespace if target.namespace else namespace | scripted
        return Workload(title, placed, requirements)
    if not workloads.is_built_in(manifest):
        return None
    spec = workloads.pod_spec(manifest)
    if not spec.each("containers"):
        raise invalid(f"{title} has no containers; check its indentation")
    priority = {"priorityClassName": spec.text("priorityClassName")}
    requirements = workloads.pod_requirements(spec) | namespace | priority
    return Workload(title, placed, requirements)


def _by_script(
    manifest: Fields, scripts: list[dict[str, Any]], target: Target
) -> dict[str, Any] | None:
    request = {"operation": "InterpretReplica", "object": manifest.raw, "customizations": scripts}
    try:
        result = running.run(target, "interpret", request | {"cluster": target.cluster})
    except JobError as error:
        if error.code != "Unsupported":
            raise
        return None
    if result["interpreter"] != "customization":
        return None
    return result["replicaRequirements"] or {}

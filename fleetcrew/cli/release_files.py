"""A release, from files, folders and standard input, and what of it `check` is sent.

Only a worker knows every customization, so a custom object is sent whatever it looks like.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from fleetcrew.cli import inputs, manifests, terminal
from fleetcrew.cli.target import Target
from fleetcrew.documents import files
from fleetcrew.errors import invalid, within
from fleetcrew.jobs.check import autoscalers, release, strategies
from fleetcrew.jobs.interpret.customization import CUSTOMIZATION
from fleetcrew.kube import object_lists, readable, values, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.model import installed, pod_makers
from fleetcrew.model import manifests as model
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.model.view import ClusterView
from fleetcrew.runs import customizations

_CHART = "belongs to a Helm chart; render it: helm template {} | fleetcrew check -f -"
_KUSTOMIZATION = "is a kustomization; render it: kubectl kustomize {} | fleetcrew check -f -"
# The files beside these are not what gets applied, so an answer about them would mislead.
_UNRENDERED = {
    "Chart.yaml": _CHART,
    "kustomization.yaml": _KUSTOMIZATION,
    "kustomization.yml": _KUSTOMIZATION,
}
_KEYS_OF_AN_OBJECT = {"apiVersion", "kind", "metadata", "spec"}
# Their objects make no pods, and may be large or hold keys.
_GROUPS_WITHOUT_PODS = {
    f"{name}.k8s.io"
    for name in (
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "networking",
        "rbac.authorization",
    )
}
_PLACE = re.compile(r"manifests\[([0-9]+)\]")


class Sent(NamedTuple):
    file: str
    manifest: Fields


class ReleaseFiles:
    def __init__(self, names: Sequence[str], target: Target) -> None:
        if names.count("-") > 1:
            raise click.UsageError("only one -f can be standard input")
        self._scripts: list[dict[str, Any]] = []
        found: list[Sent] = []
        for name in names:
            for file, objects in _objects_by_file(name, target):
                with inputs.reading(file):
                    self._scripts += customizations.among(objects)
                    for script in self._scripts:
                        customizations.parsed(script)
                    found += (Sent(file, each) for each in _to_send(objects))
        _warn_of_moves(found, target.namespace)
        self._sent = [Sent(file, _in_namespace(each, target)) for file, each in found]
        _warn_of_repeats(self._sent)

    @property
    def fields(self) -> dict[str, Any]:
        nothing = [{"apiVersion": "v1", "kind": "List", "items": []}]
        return {
            "manifests": [each.manifest.raw for each in self._sent] or nothing,
            "customizations": self._scripts or None,
        }

    def with_file_names(self, message: str) -> str:
        """A job's error knows an object only by its place in the request."""

        def named(place: re.Match[str]) -> str:
            if (index := int(place[1])) >= len(self._sent):
                return place[0]
            file, manifest = self._sent[index]
            return f"{inputs.title(file)}: {model.title(manifest)}"

        return _PLACE.sub(named, message)


def _objects_by_file(name: str, target: Target) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    is_folder = name != "-" and Path(name).is_dir()
    listed = list(customizations.files_in([Path(name)])) if is_folder else [name]
    for path in map(Path, listed):
        if advice := _UNRENDERED.get(path.name):
            raise invalid(f"{path} {advice.format(path.parent)}")
    left_out = []
    for file in listed:
        documents = target.manifests(file)
        if is_folder and _is_something_else(file, documents):
            left_out.append(file)
            continue
        with inputs.reading(file):
            objects = manifests.objects_in(documents)
        yield file, objects
    if len(left_out) == len(listed):
        raise invalid(f"{name}: holds no manifest in a .yaml, .yml or .json file")
    for file in left_out:
        terminal.complain(f"note: {file} holds no Kubernetes object, and is left out")


def _is_something_else(file: str, documents: list[Any]) -> bool:
    """Such as values, or only comments. A blank file is what a failed command leaves."""
    if all(each is None for each in documents):
        return b"#" in files.read_bytes(Path(file))
    items = object_lists.without_arrays(documents)
    return not any(isinstance(item, dict) and _KEYS_OF_AN_OBJECT & item.keys() for item in items)


def _to_send(objects: list[dict[str, Any]]) -> Iterator[Fields]:
    for applied in release.applied(objects, None):
        manifest = Fields(applied.raw)
        model.check_served(manifest)
        if _is_needed(manifest):
            _check(manifest)
            yield manifest


def _is_needed(manifest: Fields) -> bool:
    version, kind = workloads.type_of(manifest)
    if kind.lower().endswith(("secret", "configmap")) or kind == CUSTOMIZATION.kind:
        return False
    if (
        kind in manifests.KINDS_READ
        or kind in autoscalers.KINDS
        or pod_makers.may_make_pods(manifest)
    ):
        return True
    return model.may_be_explained(manifest) and values.group_of(version) not in _GROUPS_WITHOUT_PODS


def _check(manifest: Fields) -> None:
    """A mistake is refused once and under its file's name, before any cluster is asked."""
    if workloads.is_built_in(manifest):
        manifests.check_containers(manifest)
    with within(model.title(manifest)):
        if workloads.is_built_in(manifest):
            workload = model.built_in(manifest)
            workloads.pod_requirements(workloads.pod_spec(manifest))
            strategies.most_unavailable(workload, workload.count())
        else:
            autoscalers.by_target([manifest])
            ClusterView.read(Snapshot([manifest.raw]))


def _in_namespace(manifest: Fields, target: Target) -> Fields:
    if not release.is_namespaced(manifest):
        return manifest
    return Fields(manifests.with_namespace(manifest, target.namespace_of(manifest.raw)))


def _warn_of_moves(found: Sequence[Sent], namespace: str | None) -> None:
    moved = [
        str(installed.name_of(each))
        for _, each in found
        if namespace and each.at("metadata").text("namespace") not in ("", namespace)
    ]
    if moved:
        terminal.complain(
            f"warning: -n puts {readable.first_few(moved)} in {namespace}; "
            "without -n, an object keeps the namespace that it names"
        )


def _warn_of_repeats(sent: Sequence[Sent]) -> None:
    earlier: dict[object, Sent] = {}
    for each in (each for each in sent if each.manifest.at("metadata").text("name")):
        name = installed.name_of(each.manifest)
        key = values.group_of(each.manifest.text("apiVersion")), name
        if key in earlier and earlier[key].manifest.raw != each.manifest.raw:
            first, last = inputs.title(earlier[key].file), inputs.title(each.file)
            terminal.complain(f"warning: {name} is in {first} and again in {last}; the last counts")
        earlier[key] = each

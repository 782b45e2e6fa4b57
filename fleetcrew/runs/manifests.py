"""Reads a request's manifests, and asks `interpret` about custom kinds."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from fleetcrew.errors import JobError, within
from fleetcrew.jobs.interpret import customization, shipped
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.result import InterpretResult
from fleetcrew.jobs.request import Request
from fleetcrew.kube import object_lists, values, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.lua import pool
from fleetcrew.model import components, installed, manifests, pod_makers
from fleetcrew.model.components import Components
from fleetcrew.model.installed import Installed
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.model.source import Source
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Workload
from fleetcrew.runs import interpret
from fleetcrew.runs.context import Context
from fleetcrew.settings import Settings

_OF_ONE, _OF_SEVERAL = "InterpretReplica", "InterpretComponent"


class Unread(NamedTuple):
    manifest: Fields
    cause: str

    @property
    def title(self) -> str:
        return f"{manifests.title(self.manifest)} ({self.manifest.text('apiVersion')})"


def shipped_pods(manifest: Fields, settings: Settings) -> Components:
    with within(manifest.path or manifests.title(manifest)):
        vms = pool.shared(settings.lua_pool_size)
        returned = vms.use(shipped.pods, workloads.type_of(manifest), manifest.raw)
        return values.convert(returned, Components)


def _scripted(manifest: Fields, answer: InterpretResult, position: int) -> list[Workload]:
    written = answer.as_builtins()
    whole = {
        "replicas": written.get("replicas"),
        "replicaRequirements": written.get("replicaRequirements"),
    }
    return [
        dataclasses.replace(
            manifests.scripted(
                manifest, each.get("replicas") or 0, each.get("replicaRequirements") or {}, position
            ),
            component=each.get("name", ""),
        )
        for each in written.get("components") or [whole]
    ]


class Release(NamedTuple):
    workloads: list[Workload]
    objects: Snapshot
    """All but the Pods."""
    unread: list[Unread]
    """What looks like a workload, and nothing explains."""

    def applied_to(self, view: ClusterView) -> ClusterView:
        return view.with_applied(ClusterView.read(self.objects))

    @property
    def warnings(self) -> list[str]:
        return [f"{each.title} is left out: {each.cause}." for each in self.unread]


class Reader:
    def __init__(
        self,
        request: Request,
        customizations: list[Customization] | None,
        source: Source,
        context: Context,
    ) -> None:
        self._cluster, self._customizations = request.cluster, customizations
        self._source, self._context = source, context

    def components(
        self, manifest: Fields, position: int = 0, beside: Sequence[Fields] = ()
    ) -> list[Workload]:
        """One for each kind of pod. Raises Unsupported for a kind that nothing explains."""
        fields = {"operation": _OF_ONE, "object": manifest.raw, "cluster": self._cluster}
        asked = self._context.parse(interpret.KIND, fields)
        if self._customizations is not None:
            asked = asked.model_copy(update={"customizations": self._customizations})
        in_force = interpret.in_force(asked, self._source, self._context)
        target = workloads.type_of(manifest)
        if not customization.answering(in_force, target, _OF_ONE):
            manifests.check_served(manifest)
            if workloads.is_built_in(manifest):
                return [manifests.built_in(manifest, position)]
            if customization.answering(in_force, target, _OF_SEVERAL):
                asked = asked.model_copy(update={"operation": _OF_SEVERAL})
            elif target in shipped.SCRIPTS:
                return self._shipped(manifest, position, beside)
        answer = interpret.answer(asked, self._source, self._context, object_key=manifest.path)
        return _scripted(manifest, answer, position)

    def _shipped(self, manifest: Fields, position: int, beside: Sequence[Fields]) -> list[Workload]:
        found = shipped_pods(manifest, self._context.settings)
        parts = [
            components.as_workload(
                manifest,
                each,
                Fields(each.template, f"{manifest.path}: {each.name}")
                if each.template
                else self._referred_template(manifest, beside),
                position,
            )
            for each in found.components
        ]
        said = tuple(f"{manifests.title(manifest)} {each}" for each in found.warnings)
        return [dataclasses.replace(each, warnings=said) for each in parts]

    def _referred_template(self, manifest: Fields, beside: Sequence[Fields]) -> Fields:
        name = components.reference(manifest)
        known = {installed.name_of(each): each for each in beside}
        if (
            other := known.get(name) or Installed.read(self._source, [name]).objects.get(name)
        ) is None:
            message = f"{manifests.title(manifest)} takes its pods from {name}, which is not found"
            raise JobError(message, "Unsupported")
        return other.at("spec", "template")

    def release(self, objects: Sequence[Any]) -> Release:
        """Of two workloads with one kind, namespace and name, the last counts."""
        items = list(object_lists.flatten(objects, "manifests"))
        listed = [Fields(item.whole(), f"manifests[{n}]") for n, item in enumerate(items)]
        found, unread = dict[Hashable, list[Workload]](), []
        for position, manifest in enumerate(listed):
            manifests.check_served(manifest)
            if not manifests.may_be_explained(manifest):
                continue
            try:
                parts = self.components(manifest, position, listed)
                found[workloads.type_of(manifest), parts[0].namespace, parts[0].name] = parts
            except JobError as error:
                if error.code != "Unsupported":
                    raise
                if workloads.type_of(manifest) in shipped.SCRIPTS:
                    unread.append(Unread(manifest, error.message))
                elif pod_makers.may_make_pods(manifest):
                    unread.append(Unread(manifest, "no customization explains its kind"))
        others = (item.whole() for item in items if item.kind != "Pod")
        every = [each for parts in found.values() for each in parts]
        return Release(every, Snapshot(others, "manifests"), unread)

    def beside_one(
        self, objects: Sequence[Any], view: ClusterView
    ) -> tuple[ClusterView, list[str]]:
        """For a question about one workload: the view with what stands beside it, and warnings."""
        release = self.release(objects)
        left_out = (each for each in release.workloads if not each.is_daemon_set)
        others = [
            f"{each.title} is left out: ask about one workload at a time." for each in left_out
        ]
        return release.applied_to(view), release.warnings + others

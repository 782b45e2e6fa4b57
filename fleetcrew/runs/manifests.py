"""Reads a request's manifests, and asks `interpret` about custom kinds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import UNSET

from fleetcrew.errors import JobError
from fleetcrew.jobs.interpret import customization
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.request import Request
from fleetcrew.kube import object_lists, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.model import manifests
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.model.source import Source
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Workload
from fleetcrew.runs import interpret
from fleetcrew.runs.context import Context

_OPERATION = "InterpretReplica"


def title(manifest: Fields) -> str:
    return f"{manifests.title(manifest)} ({manifest.text('apiVersion')})"


class Release(NamedTuple):
    workloads: list[Workload]
    objects: Snapshot
    """All but the Pods."""
    unread: list[Fields]
    """What looks like a workload, and nothing explains."""

    def applied_to(self, view: ClusterView) -> ClusterView:
        return view.with_applied(ClusterView.read(self.objects))

    @property
    def warnings(self) -> list[str]:
        return [
            f"{title(each)} is left out: no customization explains its kind."
            for each in self.unread
        ]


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

    def workload(self, manifest: Fields, position: int = 0) -> Workload:
        """Raises Unsupported for a kind that nothing explains."""
        fields = {"operation": _OPERATION, "object": manifest.raw, "cluster": self._cluster}
        asked = self._context.parse(interpret.KIND, fields)
        if self._customizations is not None:
            asked = asked.model_copy(update={"customizations": self._customizations})
        in_force = interpret.in_force(asked, self._source, self._context)
        if not customization.answering(in_force, workloads.type_of(manifest), _OPERATION):
            manifests.check_served(manifest)
            if workloads.is_built_in(manifest):
                return manifests.built_in(manifest, position)
        answer = interpret.answer(asked, self._source, self._context, object_key=manifest.path)
        needs = answer.replica_requirements
        assert answer.replicas is not None
        assert needs is not UNSET
        return manifests.scripted(manifest, answer.replicas, needs or {}, position)

    def release(self, objects: Sequence[Any]) -> Release:
        """Of two workloads with one kind, namespace and name, the last counts."""
        items = list(object_lists.flatten(objects, "manifests"))
        found, unread = dict[tuple[str, str, str], Workload](), []
        for position, item in enumerate(items):
            manifest = Fields(item.whole(), f"manifests[{position}]")
            manifests.check_served(manifest)
            if not manifests.may_be_explained(manifest):
                continue
            try:
                each = self.workload(manifest, position)
                found[each.kind, each.namespace, each.name] = each
            except JobError as error:
                if error.code != "Unsupported":
                    raise
                if manifests.may_make_pods(manifest):
                    unread.append(manifest)
        others = (item.whole() for item in items if item.kind != "Pod")
        return Release(list(found.values()), Snapshot(others, "manifests"), unread)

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

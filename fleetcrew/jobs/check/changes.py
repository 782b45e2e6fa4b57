"""What applying a workload does to the pods that it has already."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from fleetcrew.jobs.check import release
from fleetcrew.jobs.check.autoscalers import Bounds
from fleetcrew.kube import redaction, revisions, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.model.installed import Installed
from fleetcrew.model.owners import WorkloadName
from fleetcrew.model.pod import Pod, PodTemplate
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Workload
from fleetcrew.scheduling.admission import pods as admission
from fleetcrew.scheduling.obstacle import Obstacle

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_BATCH_KINDS = ("Job", "CronJob")
# A new template changes only the pods that these make later.
_NEVER_REPLACE = ("Pod", "ReplicaSet", "ReplicationController", "Job")


@dataclass(frozen=True, kw_only=True, eq=False)
class Change:
    workload: Workload
    replicas: int
    """Once it is applied. A DaemonSet's depend on the cluster."""
    most_replicas: int | None
    """By its autoscaler."""
    kept: Sequence[Pod]
    replaced: Sequence[Pod]
    """The bound pods of an earlier revision."""
    gone: Sequence[Pod]
    """All that are not kept. A pending pod is made again, to be judged with the new ones."""
    is_new_revision: bool
    warnings: Sequence[str]

    @property
    def name(self) -> WorkloadName:
        return name_of(self.workload)

    @property
    def missing(self) -> int:
        return self.replicas - len(self.kept)

    @property
    def surplus(self) -> list[Pod]:
        """What a scale-down removes, where the controller might as well remove kept pods."""
        if self.is_new_revision or not self.kept or self.workload.kind == "StatefulSet":
            return []
        return [pod for pod in self.gone if pod.node]


def name_of(workload: Workload) -> WorkloadName:
    return WorkloadName(workload.namespace, workload.kind, workload.name)


def of(
    applied: Sequence[Workload],
    view: ClusterView,
    installed: Installed,
    bounds: Mapping[WorkloadName, Bounds],
) -> list[Change]:
    return [
        _change(each, pods, _stored(each, installed), _in_pods(bounds, each), view)
        for each, pods in zip(applied, _pods_of_each(applied, view), strict=True)
    ]


def _pods_of_each(applied: Sequence[Workload], view: ClusterView) -> list[list[Pod]]:
    """A user's script does not say which component a pod is of, so its size decides."""
    namespaces = {workload.namespace for workload in applied}
    bare = {(each.namespace, each.name): n for n, each in enumerate(applied) if each.kind == "Pod"}
    found: list[list[Pod]] = [[] for _ in applied]
    positions: dict[PodTemplate, int | None] = {}
    for pod in (pod for pod in view.pods if pod.namespace in namespaces and not pod.deleted_at):
        if pod.template not in positions:
            owners = [n for n, each in enumerate(applied) if each.owns(pod)]
            alike = [n for n in owners if applied[n].template.request == pod.template.request]
            positions[pod.template] = next(iter(alike or owners), None)
        if (position := bare.get(pod.key, positions[pod.template])) is not None:
            found[position].append(pod)
    return found


def _in_pods(bounds: Mapping[WorkloadName, Bounds], workload: Workload) -> Bounds | None:
    own, pods = bounds.get(name_of(workload)), workload.pods_per_scale
    return Bounds(own.least * pods, own.most * pods) if own and pods else None


def _stored(workload: Workload, installed: Installed) -> Fields | None:
    """Helm deletes a hook's object before it makes that again."""
    manifest, stored = workload.manifest, installed.objects.get(name_of(workload))
    if stored is None or not workloads.is_built_in(manifest) or release.hook_events(manifest):
        return None
    return Fields(stored.raw | {"apiVersion": manifest.text("apiVersion")}, stored.path)


def _change(
    workload: Workload,
    pods: list[Pod],
    stored: Fields | None,
    bounds: Bounds | None,
    view: ClusterView,
) -> Change:
    bound = sorted((pod for pod in pods if pod.node), key=lambda pod: (len(pod.name), pod.name))
    is_same, warnings = _compared(workload, bound, stored, view)
    replicas = _replicas(workload, len(pods), stored, bounds)
    if stored and workload.kind in _BATCH_KINDS and (is_same or workload.kind == "Job"):
        # It has had its turn, or gets it as before.
        replicas = replicas if _is_under_way(stored) else len(pods)
    staying = bound if is_same else _not_replaced(workload, bound)
    if staying and not is_same:
        warnings.append(f"{name_of(workload)} keeps {len(staying):,} pods of its earlier template.")
    kept = staying if workload.is_daemon_set else _within(workload, staying, replicas)
    return Change(
        workload=dataclasses.replace(workload, exists=bool(stored or pods)),
        replicas=replicas,
        most_replicas=bounds.most if bounds else None,
        kept=kept,
        replaced=_without(bound, staying),
        gone=_without(pods, kept),
        is_new_revision=not is_same,
        warnings=[*warnings, *workload.warnings],
    )


def _is_under_way(stored: Fields) -> bool:
    """A Job of which no pod has finished still wants them all, also those that a quota refuses."""
    status = stored.at("status")
    return status.has("startTime") and not any(map(status.raw.get, ("succeeded", "conditions")))


def _within(workload: Workload, pods: list[Pod], replicas: int) -> list[Pod]:
    """A StatefulSet keeps its lowest ordinals, even if those are the ones that do not run."""
    if workload.kind == "StatefulSet":
        pods = [pod for pod in pods if (_position(workload, pod) or 0) < replicas]
    return pods[:replicas]


def _position(workload: Workload, pod: Pod) -> int | None:
    ordinal = pod.name.rpartition("-")[2]
    return int(ordinal) - workload.first_ordinal if ordinal.isdecimal() else None


def _without(pods: Sequence[Pod], others: Sequence[Pod]) -> list[Pod]:
    left_out = set(others)
    return [pod for pod in pods if pod not in left_out]


def _replicas(
    workload: Workload, running: int, stored: Fields | None, bounds: Bounds | None
) -> int:
    """A manifest without a count leaves the present one, and an autoscaler restores its own."""
    wanted, spec = workload.count(), workload.manifest.at("spec")
    present = workloads.count(workload.kind, stored.at("spec"), absent=1) if stored else running
    if workload.is_elastic:
        return max(wanted, running)
    if bounds is None:
        is_left = stored and workload.kind not in _BATCH_KINDS and not spec.has("replicas")
        return present if is_left else wanted
    if spec.has("replicas") and not wanted:
        return 0  # which turns an autoscaler off
    return min(max(present or wanted, bounds.least), bounds.most)


def _compared(
    workload: Workload, bound: Sequence[Pod], stored: Fields | None, view: ClusterView
) -> tuple[bool, list[str]]:
    """Whether its pods stay as they are, and what could not be compared."""
    name = name_of(workload)
    if stored is None:
        if not bound or not _is_like(workload, bound, view):
            return False, []
        unseen = f"{name} counts as unchanged, since its pods have the same size. No more is known."
        return True, [] if workload.kind == "Pod" else [unseen]
    written, present = (workloads.pod_template(each).raw for each in (workload.manifest, stored))
    if _is_rolling_out(stored):
        return False, []
    if revisions.are_same(written, present) or _was_applied_before(written, stored):
        return True, []
    if redaction.redacted(present) == present and revisions.are_same(
        redaction.redacted(written), present
    ):
        unseen = "but for commands, probes and variables, which the stored one does not show"
        return not view.is_live, [] if view.is_live else [f"{name} is unchanged {unseen}."]
    immutable = f"{name} exists with another template, which the API server will not change."
    return False, [immutable] if workload.kind == "Job" else []


def _is_like(workload: Workload, bound: Sequence[Pod], view: ClusterView) -> bool:
    new = admission.admitted(workload.template, view, has_real_containers=not workload.is_scripted)
    if workload.kind == "Pod" or isinstance(new, Obstacle):
        return workload.kind == "Pod"
    return all(
        (old.request, old.spec.node_selector) == (new.request, new.spec.node_selector)
        for old in {pod.template for pod in bound}
    )


def _is_rolling_out(stored: Fields) -> bool:
    """Then some of its pods are of an earlier revision, whatever its template says."""
    status = stored.at("status")
    is_counted = stored.text("kind") in ("Deployment", "StatefulSet") and status.has("replicas")
    has_revisions = is_counted and status.has("observedGeneration")
    return has_revisions and status.integer("updatedReplicas") < status.integer("replicas")


def _was_applied_before(written: dict[str, object], stored: Fields) -> bool:
    """kubectl leaves alone the fields that others have added since."""
    try:
        before = msgspec.json.decode(
            stored.at("metadata", "annotations").text(_LAST_APPLIED), type=dict
        )
    except msgspec.DecodeError:
        return False
    template = workloads.pod_template(Fields(stored.raw | {"spec": before.get("spec")})).raw
    present = workloads.pod_template(stored).raw
    return revisions.are_same(written, template) and revisions.is_within(written, present)


def _not_replaced(workload: Workload, bound: list[Pod]) -> list[Pod]:
    spec = workload.manifest.at("spec")
    if release.hook_events(workload.manifest) or not workloads.is_built_in(workload.manifest):
        return []
    update = spec.at("updateStrategy")
    if workload.kind in _NEVER_REPLACE or spec.flag("paused") or update.text("type") == "OnDelete":
        return bound
    return list(_below_partition(workload, bound, update.at("rollingUpdate")))


def _below_partition(workload: Workload, bound: list[Pod], rolling: Fields) -> Iterator[Pod]:
    partition = rolling.integer("partition") if workload.kind == "StatefulSet" else 0
    for pod in bound if partition else ():
        if (position := _position(workload, pod)) is not None and position < partition:
            yield pod

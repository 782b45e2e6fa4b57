import time
from typing import Any

from fleetcrew.errors import JobError, invalid, quoted
from fleetcrew.jobs.interpret import customization, decision
from fleetcrew.jobs.interpret.customization import CUSTOMIZATION, Customization
from fleetcrew.jobs.interpret.question import Question
from fleetcrew.jobs.interpret.request import NEVER_CALLED, InterpretRequest, ObjectRef
from fleetcrew.jobs.interpret.result import InterpretResult
from fleetcrew.kube import times, values
from fleetcrew.kube.values import DEFAULT_NAMESPACE, ApiType
from fleetcrew.lua import pool
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.model.source import Source
from fleetcrew.runs import customizations
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind, Permission
from fleetcrew.settings import Cluster

_WORKLOADS = (
    *(("apps", kind) for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")),
    *(("batch", "CronJob"), ("batch", "Job"), ("", "Pod")),
)


def run(request: InterpretRequest, context: Context) -> InterpretResult:
    if request.operation == NEVER_CALLED:
        raise JobError(
            f"operation: Karmada never calls {NEVER_CALLED}, and it has no rules", "Unsupported"
        )
    source = context.open(request) if request.cluster or request.objects is not None else None
    return answer(request, source, context)


def answer(
    request: InterpretRequest,
    source: Source | None,
    context: Context,
    object_key: str = "object",
) -> InterpretResult:
    scripts = in_force(request, source, context)
    subject = request.object
    if subject is None:
        assert request.object_ref
        assert source
        subject = _referred_to(request.object_ref, request, source, context)
    question = Question(
        request.operation,
        subject,
        request.observed_object,
        request.replicas,
        request.aggregated_status,
        times.parse(request.now) if request.now else time.time(),
        object_key,
    )
    return decision.answer(question, scripts, pool.shared(context.settings.lua_pool_size))


def in_force(
    request: InterpretRequest, source: Source | None, context: Context
) -> list[Customization]:
    saved = source.objects(CUSTOMIZATION, Customization) if source and not source.is_live else ()
    for each in saved:
        each.check()
    configured = customizations.configured(context.settings)
    return customization.in_force(request.customizations or (), saved, configured)


def _referred_to(
    ref: ObjectRef, request: InterpretRequest, source: Source, context: Context
) -> dict[str, Any]:
    namespace = ref.namespace or DEFAULT_NAMESPACE
    if isinstance(source, Snapshot):
        found = _saved(ref, namespace, source)
    else:
        _check_readable(ref, cluster := context.cluster(str(request.cluster)))
        served = (live := context.live(cluster)).served(ref.api_version, ref.kind)
        found = live.get(served, namespace, ref.name) if served else None
    if not found:
        what = quoted(f"{ref.api_version} {ref.kind} {namespace}/{ref.name}")
        raise invalid(f"objectRef: there is no {what}")
    return found


def _saved(ref: ObjectRef, namespace: str, snapshot: Snapshot) -> dict[str, Any] | None:
    api_type = ApiType(values.group_of(ref.api_version), "", ref.kind, "", namespaced=True)
    if (entry := snapshot.items(api_type).get((namespace, ref.name))) is None:
        return None
    found: dict[str, Any] = entry.whole() | {"apiVersion": entry.api_version or ref.api_version}
    # A snapshot does not tell whether a custom kind has namespaces; the reference does.
    if ref.namespace or (api_type.group, ref.kind) in _WORKLOADS:
        found["metadata"] = found["metadata"] | {"namespace": namespace}
    return found


def _readable(cluster: Cluster | None) -> list[tuple[str, str]]:
    named = cluster.interpret_kinds if cluster else []
    return [*_WORKLOADS, *((values.group_of(entry), entry.rpartition("/")[2]) for entry in named)]


def _check_readable(ref: ObjectRef, cluster: Cluster) -> None:
    """Results are stored, so a request must not be a way to read a Secret."""
    group = values.group_of(ref.api_version)
    if (group, ref.kind) not in _readable(cluster):
        entry = quoted(f"{group}/{ref.kind}".removeprefix("/"))
        message = (
            f"objectRef: add {entry} to the `interpretKinds` of {cluster.name!r}, or send `object`"
        )
        raise JobError(message, "Forbidden")


def _usual_plural(kind: str) -> str:
    name = kind.lower()
    if name.endswith("y") and name[-2:-1] not in "aeiou":
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith(("s", "x", "ch", "sh")) else f"{name}s"


def _permissions(cluster: Cluster | None) -> list[Permission]:
    return [Permission("get", group, _usual_plural(kind)) for group, kind in _readable(cluster)]


KIND = Kind("interpret", InterpretRequest, InterpretResult, run, permissions=_permissions)

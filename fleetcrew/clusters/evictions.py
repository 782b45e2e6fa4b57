"""The Eviction API: what each of its replies means."""

import contextlib
import enum
import socket
import time
from typing import Any, NamedTuple

import msgspec

from fleetcrew.clusters.exchange import Reply
from fleetcrew.clusters.failures import ClusterError
from fleetcrew.clusters.live import LiveCluster, path_of
from fleetcrew.errors import JobError
from fleetcrew.jobs.evict import events
from fleetcrew.jobs.evict.events import EVENT
from fleetcrew.jobs.evict.past import Eviction
from fleetcrew.jobs.evict.result import Victim
from fleetcrew.kube import times
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.pods import POD

_TIMEOUT_SECONDS = 30
_EVENT_TIMEOUT_SECONDS = 5
_NOTE_BYTES = 1000


class Outcome(enum.Enum):
    ACCEPTED = enum.auto()
    GONE = enum.auto()
    """The measured pod is no longer there, though another of its name may be."""
    REFUSED = enum.auto()
    THROTTLED = enum.auto()
    UNCERTAIN = enum.auto()
    """It may have been evicted, or may yet be."""


AUDITED = {
    Outcome.ACCEPTED: "Evicted",
    Outcome.GONE: "AlreadyGone",
    Outcome.REFUSED: "Refused",
    Outcome.THROTTLED: "Throttled",
    Outcome.UNCERTAIN: "Unknown",
}
"""What the audit trail calls each."""


class Answer(NamedTuple):
    outcome: Outcome
    reason: str = ""
    message: str = ""
    wait_seconds: float = 0


def evict(cluster: LiveCluster, victim: Victim, *, dry_run: bool) -> Answer:
    options: dict[str, Any] = {"preconditions": {"uid": victim.uid}}
    target = f"{path_of(POD, victim.namespace, victim.name)}/eviction"
    if dry_run:  # in both places: admission webhooks are told only of the first
        target, options = f"{target}?dryRun=All", options | {"dryRun": ["All"]}
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": victim.namespace, "name": victim.name},
        "deleteOptions": options,
    }
    try:
        reply = cluster.server.send("POST", target, body=eviction, timeout_seconds=_TIMEOUT_SECONDS)
    except ClusterError as error:
        return look_again(cluster, victim, str(error))
    return _understood(reply) or look_again(cluster, victim, str(reply.refusal()))


def _understood(reply: Reply) -> Answer | None:
    said = reply.explanation()
    match reply.status:
        case 200 | 201 if _status(reply).get("status") == "Success":
            return Answer(Outcome.ACCEPTED)
        case 404 | 409:
            return Answer(Outcome.GONE, message=said)
        case 429 if "DisruptionBudget" in _causes(reply):
            return Answer(Outcome.REFUSED, "DisruptionBudget", said)
        case 429 if reply.retry_after_seconds is not None:
            return Answer(Outcome.THROTTLED, message=said, wait_seconds=reply.retry_after_seconds)
        case 500 if "more than one PodDisruptionBudget" in said:
            return Answer(Outcome.REFUSED, "MultiplePDBs", said)
        case 403:
            return Answer(Outcome.REFUSED, "Forbidden", said)
        case status if 400 <= status < 500 and status != 401:
            return Answer(Outcome.REFUSED, "Refused", said)
    return None


def _status(reply: Reply) -> dict[str, Any]:
    try:
        return msgspec.json.decode(reply.body, type=dict[str, Any])
    except ValueError:
        return {}


def _causes(reply: Reply) -> list[str]:
    try:
        return [
            cause.text("reason") for cause in Fields(_status(reply)).at("details").each("causes")
        ]
    except JobError:
        return []


def look_again(cluster: LiveCluster, victim: Victim, doubt: str) -> Answer:
    """Settle a doubt by reading the pod. One that is still there may yet be evicted."""
    try:
        pod = Fields(cluster.get(POD, victim.namespace, victim.name) or {})
        metadata = pod.at("metadata")
        is_replaced = metadata.text("uid") not in ("", victim.uid)
        if not pod or is_replaced or metadata.has("deletionTimestamp"):
            return Answer(Outcome.ACCEPTED)
    except JobError:
        pass
    return Answer(Outcome.UNCERTAIN, message=doubt)


def leave_event(
    cluster: LiveCluster, victim: Victim, note: str, record: Eviction | None, *, succeeded: bool
) -> None:
    """`record` is for an eviction that happened, or may yet."""
    pod = {"namespace": victim.namespace, "name": victim.name, "uid": victim.uid}
    event = {
        "apiVersion": EVENT.api_version,
        "kind": EVENT.kind,
        "metadata": {
            "name": f"{victim.name[:200].rstrip('.-')}.{time.time_ns():x}",
            "annotations": events.annotations(record),
        },
        "eventTime": times.rfc3339(time.time(), precision="microseconds"),
        "type": "Warning",
        "action": "Evict",
        "reason": events.SUCCEEDED if succeeded else events.FAILED,
        "reportingController": events.CONTROLLER,
        "reportingInstance": socket.gethostname(),
        "regarding": {"apiVersion": "v1", "kind": "Pod", **pod},
        "note": note.encode()[:_NOTE_BYTES].decode(errors="ignore"),
    }
    with contextlib.suppress(ClusterError):
        target = path_of(EVENT, victim.namespace)
        cluster.server.send("POST", target, body=event, timeout_seconds=_EVENT_TIMEOUT_SECONDS)

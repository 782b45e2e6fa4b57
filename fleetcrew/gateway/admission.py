"""The API server's admission hook. It allows everything at once, and only then queues a job."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import redis
import structlog
from fastapi import APIRouter, Request, Response

from fleetcrew.documents import json_text
from fleetcrew.errors import JobError, invalid
from fleetcrew.gateway import access, bodies, problems, sparse_log, submission, triggers
from fleetcrew.gateway.services import Services, Shared, json_response
from fleetcrew.kube.fields import Fields
from fleetcrew.queue import connection, intake
from fleetcrew.settings import Cluster
from fleetcrew.state import windows

_PATH = "/v1/hooks/admission"
_STATUS_SECONDS = 5

router = APIRouter()
log = structlog.get_logger(__name__)

# Threads of its own, so that triggers which wait for a silent Redis hold up no other route.
_queuers = ThreadPoolExecutor(2, "admission")
_room = threading.Semaphore(10_000)


class _Named(msgspec.Struct):
    uid: str | None = None


class _NamedReview(msgspec.Struct):
    request: _Named | None = None


async def _review(services: Shared, request: Request) -> Response:
    services.tokens.require_hook("trigger")
    try:
        sender, cluster = _sender_and_cluster(services, request)
    except JobError as error:
        sparse_log.warning("admission.ignored", code=error.code)
        body = await bodies.of_stranger(request, services.settings)
        named = bodies.decoded(body, _NamedReview, services.settings).request
        return _allowed(named.uid if named else None)
    body = await bodies.of_hook(request, services.settings)
    asked = Fields(bodies.decoded(body, dict[str, Any], services.settings)).at("request")
    allowed = _allowed(asked.text("uid"))
    try:
        _consider(services, sender, cluster, asked)
    except JobError as error:
        sparse_log.warning("admission.ignored", code=error.code)
    return allowed


def _allowed(uid: str | None) -> Response:
    if not uid:
        raise invalid("body: an AdmissionReview needs `request.uid`")
    envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return json_response(envelope | {"response": {"uid": uid, "allowed": True}})


def _consider(services: Services, sender: str, cluster: Cluster, asked: Fields) -> None:
    resource, pod = asked.at("resource"), asked.at("object")
    if asked.flag("dryRun") or asked.text("subResource") or resource.text("group"):
        return
    match resource.text("resource"), asked.text("operation"):
        case "nodes", "CREATE" | "DELETE":
            pod_uid = None
        case "pods", "CREATE" if cluster.provider and not pod.at("spec").text("nodeName"):
            pod_uid = hashlib.sha256(json_text.encode(pod.at("metadata").text("uid"))).hexdigest()
        case _:
            return
    if _room.acquire(blocking=False):
        _queuers.submit(_queue, services, cluster, sender, pod_uid)


def _sender_and_cluster(services: Services, request: Request) -> tuple[str, Cluster]:
    in_path = request.path_params.get("token")
    secret = in_path or access.secret_in(request.headers)
    caller = services.tokens.hook_caller(secret, "trigger")
    if in_path and caller.scopes != {"trigger"}:
        raise JobError("a token in a path may have no scope but trigger", "Forbidden")
    configured = services.settings.clusters or []
    only = configured[0].name if len(configured) == 1 else ""
    return caller.sender, caller.fleet.named(request.path_params.get("cluster", only))


def _queue(services: Services, cluster: Cluster, sender: str, pod_uid: str | None) -> None:
    try:
        if pod_uid and cluster.provider:
            mode = cluster.provider.mode
            windows.trigger(
                services.redis, services.settings, cluster, uid=pod_uid, mode=mode, sender=sender
            )
        else:
            submission.queue(services, _status_after_the_burst(cluster.name, sender))
    except redis.RedisError as error:
        log.warning("admission.lost", cluster=cluster.name, cause=connection.described(error))
    except JobError as error:
        log.warning("admission.lost", cluster=cluster.name, cause=str(error))
    finally:
        _room.release()


def _status_after_the_burst(cluster: str, sender: str) -> intake.NewJob:
    return intake.NewJob(
        kind="status",
        request=json_text.encode({"cluster": cluster}),
        cluster=cluster,
        sender=sender,
        may_write=False,
        delay_seconds=_STATUS_SECONDS,
        once=triggers.once(f"status:{cluster}", _STATUS_SECONDS),
    )


def _add_route(*parameters: str) -> None:
    described = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in parameters
    ]
    router.add_api_route(
        _PATH + "".join(f"/{{{name}}}" for name in parameters),
        _review,
        methods=["POST"],
        operation_id="_by_".join(["post_admission", *parameters]),
        summary="Allow an AdmissionReview, and take it as a trigger.",
        responses=problems.documented(400, 404, 413, 415),
        openapi_extra=bodies.ANY_OBJECT | {"parameters": described},
    )


_add_route()
_add_route("cluster")
_add_route("cluster", "token")

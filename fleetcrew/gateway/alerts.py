"""The hooks of Prometheus Alertmanager and of Grafana, which send the same envelope."""

import hashlib
import hmac
import time
from typing import Any

import structlog
from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fleetcrew.errors import JobError, invalid
from fleetcrew.gateway import access, bodies, rules, triggers
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.services import Services, Shared

_VERSIONS = {"alertmanager": "4", "grafana": "1"}
_SIGNATURE_SECONDS = 300

router = APIRouter()
log = structlog.get_logger(__name__)


async def _from_alertmanager(services: Shared, request: Request) -> Response:
    return await _with_token("alertmanager", services, request)


async def _from_grafana(services: Shared, request: Request) -> Response:
    if (secret := services.tokens.grafana_secret) is None:
        return await _with_token("grafana", services, request)
    signature, prefix = _signature_and_prefix(services, request)
    body = await bodies.of_hook(request, services.settings)
    expected = hmac.new(secret, prefix + body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(expected.encode(), signature):
        raise JobError("the signature does not match the body; check the secret", "Unauthorized")
    return await run_in_threadpool(
        _trigger, "grafana", services, services.tokens.grafana, request, body
    )


def _signature_and_prefix(services: Services, request: Request) -> tuple[bytes, bytes]:
    settings = services.settings
    if not (signature := request.headers.get(settings.grafana_signature_header)):
        raise JobError(f"the header {settings.grafana_signature_header} is missing", "Unauthorized")
    if not (header := settings.grafana_timestamp_header):
        return signature.encode(), b""
    stamp = request.headers.get(header, "")
    if not (stamp.isdecimal() and abs(float(stamp) - time.time()) <= _SIGNATURE_SECONDS):
        raise JobError(
            f"the header {header} must be within {_SIGNATURE_SECONDS} s of now", "Unauthorized"
        )
    return signature.encode(), f"{stamp}:".encode()


async def _with_token(hook: str, services: Services, request: Request) -> Response:
    secret = access.secret_in(request.headers)
    caller = services.tokens.hook_caller(secret, "trigger")
    body = await bodies.of_hook(request, services.settings)
    return await run_in_threadpool(_trigger, hook, services, caller, request, body)


def _trigger(
    hook: str, services: Services, caller: Caller, request: Request, body: bytearray
) -> Response:
    bodies.require_json(request)
    envelope = bodies.decoded(body, dict[str, Any], services.settings)
    if envelope.get("version") != _VERSIONS[hook] or not isinstance(envelope.get("alerts"), list):
        raise invalid(f'body: expected `version` "{_VERSIONS[hook]}" and a list `alerts`')
    if isinstance(unseen := envelope.get("truncatedAlerts"), int) and unseen:
        log.warning("alerts.truncated", hook=hook, unseen=unseen, remedy="set max_alerts to 0")
    cluster = request.path_params.get("cluster")
    verdicts = (
        rules.verdict(alert, cluster, caller, services.settings) for alert in envelope["alerts"]
    )
    return triggers.answer(services, hook, verdicts)


triggers.add_routes(
    router, "alertmanager", "Take alerts from Alertmanager.", _from_alertmanager, "POST"
)
triggers.add_routes(router, "grafana", "Take alerts from Grafana.", _from_grafana, "POST", "PUT")

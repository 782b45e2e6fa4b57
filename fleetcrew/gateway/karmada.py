"""Karmada's resource interpreter webhook."""

import base64
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response

from fleetcrew.errors import JobError, invalid
from fleetcrew.gateway import bodies, calls, json_patch, problems
from fleetcrew.gateway.services import Shared, json_response
from fleetcrew.jobs.interpret.result import InterpretResult
from fleetcrew.jobs.request import Result

_ENVELOPE = {"apiVersion": "config.karmada.io/v1alpha1", "kind": "ResourceInterpreterContext"}
_PASSED_ON = ("operation", "object", "observedObject", "replicas", "aggregatedStatus")
_STATUS_CODES = {"InvalidRequest": 400, "Unsupported": 501, "Unavailable": 503, "Timeout": 504}

router = APIRouter()


@router.post(
    "/v1/hooks/karmada/{token}",
    operation_id="karmada",
    summary="Answer a ResourceInterpreterContext. Karmada can send a token only in the path.",
    responses=problems.documented(400, 401, 403, 404, 413, 415),
    openapi_extra=bodies.ANY_OBJECT,
)
async def interpret(
    token: str, services: Shared, request: Request, timeout: str | None = None
) -> Response:
    caller = services.tokens.hook_caller(token, "trigger")
    bodies.require_json(request)
    body = await bodies.of_hook(request, services.settings)
    asked = bodies.decoded(body, dict[str, Any], services.settings).get("request")
    if not (isinstance(asked, dict) and isinstance(asked.get("uid"), str)):
        raise invalid("body: expected a ResourceInterpreterContext with `request.uid`")
    job_request = {key: asked[key] for key in _PASSED_ON if key in asked}
    try:
        seconds = calls.seconds_allowed(timeout)
        result = await calls.call(services, caller, "interpret", job_request, seconds)
        answer = {"successful": True, **_fields(asked, result)}
    except JobError as error:
        status = {"code": _STATUS_CODES.get(error.code, 500), "message": error.message}
        answer = {"successful": False, "status": status}
    return json_response(_ENVELOPE | {"response": {"uid": asked["uid"], **answer}})


def _fields(asked: dict[str, Any], result: Result) -> dict[str, Any]:
    answer = msgspec.convert(result, InterpretResult)
    if answer.object is not None:
        patch = list(json_patch.between(asked["object"], answer.object))
        encoded = base64.b64encode(msgspec.json.encode(patch)).decode()
        return {"patchType": "JSONPatch", "patch": encoded} if patch else {}
    if answer.raw_status is None:
        return {"rawStatus": {}}  # Karmada refuses a null
    return {key: value for key, value in result.items() if key not in ("operation", "interpreter")}

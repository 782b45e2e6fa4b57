"""Refusals, as application/problem+json."""

from http import HTTPStatus
from typing import Any

import redis
import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fleetcrew.errors import JobError, quoted
from fleetcrew.queue import connection

MEDIA_TYPE = "application/problem+json"

_STATUSES = {
    "InvalidRequest": 400,
    "Unsupported": 400,
    "Unauthorized": 401,
    "Forbidden": 403,
    "NotFound": 404,
    "Conflict": 409,
    "Unavailable": 503,
}
_HEADERS = {
    401: {"WWW-Authenticate": 'Basic realm="fleetcrew", Bearer realm="fleetcrew"'},
    503: {"Retry-After": "5"},
}

log = structlog.get_logger(__name__)


class Problem(BaseModel):
    title: str
    status: int
    code: str
    detail: str


class BodyError(JobError):
    """An invalid request that HTTP has a more exact status for."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, "InvalidRequest")
        self.status = status


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {code: {"description": HTTPStatus(code).phrase, "content": content} for code in statuses}


def _answer(status: int, code: str, detail: str, headers: Any = None) -> Response:
    text = detail.encode(errors="backslashreplace").decode()
    problem = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=text)
    headers = headers or _HEADERS.get(status)
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


async def _refuse(_request: Request, error: Exception) -> Response:
    match error:
        case BodyError():
            return _answer(error.status, error.code, error.message)
        case JobError():
            return _answer(_STATUSES.get(error.code, 500), error.code, error.message)
        case redis.RedisError():
            log.warning("redis.unreachable", cause=connection.described(error))
            detail = f"Redis is not available ({type(error).__name__}); try again shortly"
            return _answer(503, "Unavailable", detail)
        case RequestValidationError():
            first = error.errors()[0]
            detail = f"{first['loc'][-1]}: {first['msg']}, got {quoted(first.get('input'))}"
            return _answer(400, "InvalidRequest", detail)
        case HTTPException(status_code=404):
            return _answer(404, "NotFound", "no such route; /docs lists them")
        case HTTPException():
            return _answer(error.status_code, "InvalidRequest", error.detail, error.headers)
        case ClientDisconnect():
            return _answer(400, "InvalidRequest", "the body ended early")
    return _answer(500, "Internal", "a bug in fleetcrew; see the gateway's log")


def install(app: FastAPI) -> None:
    expected = (JobError, redis.RedisError, RequestValidationError, HTTPException, ClientDisconnect)
    for failure in (*expected, Exception):
        app.add_exception_handler(failure, _refuse)

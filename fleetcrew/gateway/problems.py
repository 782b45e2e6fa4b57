"""Refusals, as application/problem+json."""

import traceback
from http import HTTPStatus
from typing import Any

import redis
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fleetcrew.errors import JobError, quoted
from fleetcrew.gateway import sparse_log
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


def answer(status: int, code: str, detail: str, headers: Any = None) -> Response:
    text = detail.encode(errors="backslashreplace").decode()
    problem = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=text)
    headers = headers or _HEADERS.get(status)
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def as_bytes(status: int, detail: str) -> bytes:
    """A connection's last answer, to a request that reached no route."""
    refusal = answer(status, "InvalidRequest", detail, {"Connection": "close"})
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()]
    lines += map(b": ".join, refusal.raw_headers)
    return b"\r\n".join([*lines, b"", refusal.body])


def _drop_locals(error: BaseException | None) -> None:
    """An error is in a cycle with its frames, so a refused body would wait for the collector."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


async def _refuse(_request: Request, error: Exception) -> Response:
    _drop_locals(error)
    match error:
        case BodyError():
            return answer(error.status, error.code, error.message)
        case JobError():
            return answer(_STATUSES.get(error.code, 500), error.code, error.message)
        case redis.RedisError():
            sparse_log.warning("redis.unreachable", cause=connection.described(error))
            detail = f"Redis is not available ({type(error).__name__}); try again shortly"
            return answer(503, "Unavailable", detail)
        case RequestValidationError():
            first = error.errors()[0]
            detail = f"{first['loc'][-1]}: {first['msg']}, got {quoted(first.get('input'))}"
            return answer(400, "InvalidRequest", detail)
        case HTTPException(status_code=404):
            return answer(404, "NotFound", "no such route; /docs lists them")
        case HTTPException():
            return answer(error.status_code, "InvalidRequest", error.detail, error.headers)
        case ClientDisconnect():
            return answer(400, "InvalidRequest", "the body ended early")
    return answer(500, "Internal", "a bug in fleetcrew; see the gateway's log")


def install(app: FastAPI) -> None:
    expected = (JobError, redis.RedisError, RequestValidationError, HTTPException, ClientDisconnect)
    for failure in (*expected, Exception):
        app.add_exception_handler(failure, _refuse)

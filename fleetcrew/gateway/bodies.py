"""Request bodies: bounded while they arrive, and checked without building their objects."""

import asyncio
import codecs
import hashlib
from collections.abc import AsyncIterator
from typing import TypeVar

import msgspec
from fastapi import Request

from fleetcrew.documents import json_text
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import invalid, quoted, within
from fleetcrew.gateway import in_flight
from fleetcrew.gateway.connections import SLOWEST_BYTES_PER_SECOND, STOP_SERVING
from fleetcrew.gateway.problems import BodyError
from fleetcrew.settings import Settings

T = TypeVar("T")

ANY_OBJECT = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"type": "object"}}},
    }
}
"""For the OpenAPI schema of a route whose body another project defines."""

# Read into Python objects, JSON can take 25 times its size. Only workers read a snapshot.
_MAX_READ_BYTES = 8 << 20


def require_json(request: Request) -> None:
    media_type = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if media_type != "application/json" and not media_type.endswith("+json"):
        raise BodyError(f"Content-Type: send application/json, not {quoted(media_type)}", 415)


async def read(request: Request, limit_bytes: int, setting: str, budget: str = "") -> bytearray:
    if request.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise BodyError("Content-Encoding: send the body uncompressed", 415)
    too_large = BodyError(
        f"the body is larger than {limit_bytes:,} bytes (the setting {setting})", 413
    )
    if int(request.headers.get("Content-Length", 0)) > limit_bytes:
        raise too_large
    body, share = bytearray(), in_flight.Share(request.scope, limit_bytes, budget or setting)
    async for chunk in _in_time(request):
        if len(body) + len(chunk) > limit_bytes:
            raise too_large
        await share.grow_to(len(body) + len(chunk))
        body += chunk
    if body.startswith(codecs.BOM_UTF8):
        del body[: len(codecs.BOM_UTF8)]
    return body


async def _in_time(request: Request) -> AsyncIterator[bytes]:
    """Waiting spends the client's time and bytes earn it back, so a drip ends as silence does."""
    left = most = request.app.state.services.settings.client_timeout_seconds
    clock, chunks = asyncio.get_running_loop().time, request.stream()
    while True:
        deadline = clock() + left
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(chunks)
        except TimeoutError:
            message = "the body came too slowly (the setting clientTimeoutSeconds)"
            raise BodyError(message, 408) from None
        if not chunk:
            return
        left = min(most, deadline - clock() + len(chunk) / SLOWEST_BYTES_PER_SECOND)
        yield chunk


async def of_hook(request: Request, settings: Settings) -> bytearray:
    return await read(request, settings.max_hook_body_bytes, "maxHookBodyBytes")


async def of_stranger(request: Request, settings: Settings) -> bytearray:
    """A hook's body from a client without a token, which takes no room from those with one."""
    request.scope["state"][STOP_SERVING]()
    return await read(request, settings.max_hook_body_bytes, "maxHookBodyBytes", "strangers")


def decoded(body: bytearray, shape: type[T], settings: Settings) -> T:
    with within("body"):
        return json_text.decode(body, shape, settings.document_limits)


def require_readable(size_bytes: int, apart_from: str) -> None:
    if size_bytes > _MAX_READ_BYTES:
        raise invalid(
            f"apart from `{apart_from}`, a request is at most {_MAX_READ_BYTES >> 20} MiB"
        )


class _Snapshot(msgspec.Struct):
    objects: msgspec.Raw = msgspec.Raw()


class Envelope:
    """A request whose snapshot, if it has one, is checked as JSON and otherwise left unread."""

    def __init__(self, body: bytearray, limits: DocumentLimits) -> None:
        with within("body"):
            snapshot = memoryview(json_text.decode(body, _Snapshot, limits).objects)
            self._snapshot = snapshot if bytes(snapshot[:1]) == b"[" else memoryview(b"")
            require_readable(len(body) - len(self._snapshot), "objects")
            raw = json_text.parse(body, dict[str, msgspec.Raw])
            if self._snapshot:
                raw["objects"] = msgspec.Raw(b"[]")
            self.fields = {key: json_text.parse(value, object) for key, value in raw.items()}

    def digest(self) -> str:
        """The same however the request's own keys are ordered or spaced."""
        digest = hashlib.sha256(msgspec.json.encode(self.fields, order="sorted"))
        digest.update(self._snapshot)
        return digest.hexdigest()

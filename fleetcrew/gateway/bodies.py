"""Request bodies: bounded while they arrive, and checked without building their objects."""

import codecs
import hashlib
from typing import Any

import msgspec
from fastapi import Request

from fleetcrew.documents import json_text
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import invalid, quoted, within
from fleetcrew.gateway.problems import BodyError

# A snapshot can be a hundred megabytes, and only a worker reads it.
_UNREAD_KEY = "objects"


def require_json(request: Request) -> None:
    media_type = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if media_type != "application/json" and not media_type.endswith("+json"):
        raise BodyError(f"Content-Type: send application/json, not {quoted(media_type)}", 415)


async def read(request: Request, limit_bytes: int, setting: str) -> bytearray:
    if request.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise BodyError("Content-Encoding: send the body uncompressed", 415)
    too_large = BodyError(
        f"the body is larger than {limit_bytes:,} bytes (the setting {setting})", 413
    )
    if int(request.headers.get("Content-Length", 0)) > limit_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        if len(body) + len(chunk) > limit_bytes:
            raise too_large
        body += chunk
    if body.startswith(codecs.BOM_UTF8):
        del body[: len(codecs.BOM_UTF8)]
    return body


class Envelope:
    """A request whose snapshot, if it has one, is checked as JSON and otherwise left unread."""

    def __init__(self, body: bytearray, limits: DocumentLimits) -> None:
        with within("body"):
            raw = json_text.decode(body, dict[str, msgspec.Raw], limits)
        self._snapshot = b""
        if _UNREAD_KEY in raw and memoryview(raw[_UNREAD_KEY])[0] == ord("["):
            self._snapshot, raw[_UNREAD_KEY] = raw[_UNREAD_KEY], msgspec.Raw(b"[]")
        self.fields = {key: _decoded(key, value) for key, value in raw.items()}

    def digest(self) -> str:
        """The same however the request's own keys are ordered or spaced."""
        digest = hashlib.sha256(msgspec.json.encode(self.fields, order="sorted"))
        digest.update(self._snapshot)
        return digest.hexdigest()


def _decoded(key: str, value: msgspec.Raw) -> Any:
    try:
        return msgspec.json.decode(value)
    except msgspec.DecodeError as error:
        raise invalid(f"body: {quoted(key)}: {error}") from None

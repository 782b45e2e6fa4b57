"""Watches, and what they prove.

Silence proves nothing, since a connection can die unnoticed. So a watch is short, and it counts as
caught up only if the server says so: by a bookmark, or by ending it on time with nothing to send.
"""

import enum
import time
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec

from fleetcrew.clusters.api_server import ApiServer
from fleetcrew.clusters.failures import RefusedError
from fleetcrew.clusters.live import path_of
from fleetcrew.kube import values
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.values import ApiType, Value

T = TypeVar("T")

GONE = 410
_GRACE_SECONDS = 3
_QUIET_SECONDS = 1
_NO_OBJECT = {"fieldSelector": "metadata.name=fleetcrew-probe", "limit": "1"}


class Kind(enum.Enum):
    PUT = enum.auto()
    REMOVED = enum.auto()
    CAUGHT_UP = enum.auto()
    """Every change from before the watch was opened has been given."""


class Event(NamedTuple, Generic[T]):
    kind: Kind
    version: str
    item: T | None = None


class _Line(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Version(Value, frozen=True):
    resource_version: str


class _Versioned(Value, frozen=True):
    metadata: _Version


class _Failure(Value, frozen=True):
    code: int = GONE
    message: str = ""


def latest_version(server: ApiServer, api_type: ApiType, timeout_seconds: float) -> str:
    """By a consistent read of one key, which a server that has lost its storage cannot answer."""
    target = f"{path_of(api_type, values.DEFAULT_NAMESPACE)}?{urlencode(_NO_OBJECT)}"
    reply = server.send("GET", target, timeout_seconds=timeout_seconds)
    if reply.status != 200:
        raise reply.refusal()
    return _version_in(reply.body)


def is_before(version: str, other: str) -> bool:
    return version.isdecimal() and other.isdecimal() and int(version) < int(other)


def require_permission(
    server: ApiServer, listing: Listing[Any], version: str, timeout_seconds: float
) -> None:
    """So that nothing is listed for a watch that would be refused."""
    with server.stream(_target(listing, version, 1), timeout_seconds):
        pass


def events(
    server: ApiServer, listing: Listing[T], version: str, seconds: int
) -> Iterator[Event[T]]:
    """Those after a version, for so long. Raises RefusedError with GONE if that is too old."""
    opened_at = heard_at = time.monotonic()
    decode = msgspec.json.Decoder(_Line).decode
    with server.stream(_target(listing, version, seconds), seconds + _GRACE_SECONDS) as lines:
        for line in map(decode, lines):
            if line.type == "ERROR":
                failure = values.decode(line.object, _Failure)
                raise RefusedError(f"the watch ended: {failure.message}", failure.code)
            version = _version_in(line.object)
            if line.type == "BOOKMARK":
                yield Event(Kind.CAUGHT_UP, version)
            else:
                kind = Kind.REMOVED if line.type == "DELETED" else Kind.PUT
                yield Event(kind, version, values.decode(line.object, listing.shape))
                heard_at = time.monotonic()
    # A server also ends a watch early, when it stops or the reader has fallen behind.
    if time.monotonic() >= max(opened_at + seconds, heard_at + _QUIET_SECONDS):
        yield Event(Kind.CAUGHT_UP, version)


def _version_in(body: bytes | msgspec.Raw) -> str:
    return msgspec.json.decode(body, type=_Versioned).metadata.resource_version


def _target(listing: Listing[Any], version: str, seconds: int) -> str:
    query = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": version}
    query["timeoutSeconds"] = str(seconds)
    if listing.field_selector:
        query["fieldSelector"] = listing.field_selector
    return f"{path_of(listing.api_type)}?{urlencode(query)}"

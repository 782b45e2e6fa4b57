"""A copy's tables, each a hash. Every write stamps all tables of its copy, so none is mixed up."""

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import redis

from fleetcrew.model import packed
from fleetcrew.model.packed import Changes, Table
from fleetcrew.queue import maxmemory
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.state.mirror import leases

# The last copy of a cluster that is down serves a drill.
_KEPT_SECONDS = 24 * 3600
_UNFINISHED_KEPT_SECONDS = 60
# Of a new copy, so that Redis is not held up for long.
_ROWS_A_WRITE = 1000
# No object can have this name.
_STAMP = b"/"

_write = Script("mirror_write", package="fleetcrew.state")


class CopyLostError(Exception):
    """The copy cannot be continued, and must be made anew."""


class NoRoomError(CopyLostError):
    pass


class Proof(msgspec.Struct, frozen=True):
    observed_at: float
    """The copy holds every change up to this time, on Redis's clock."""
    fresh_until: float


class _Stamp(msgspec.Struct, frozen=True):
    write: str
    holder: str
    layout: str
    proof: Proof
    is_served: bool


class Standing(NamedTuple):
    observed_at: float
    is_fresh: bool


class Reading(NamedTuple):
    tables: list[Table]
    standing: Standing


def _key(cluster: str, table: str) -> str:
    return f"fleetcrew:mirror:{cluster}:{table}"


class Writer:
    """Of one copy, from its list until it is lost. It waits out an outage of Redis."""

    def __init__(
        self,
        client: redis.Redis,
        cluster: str,
        holder: str,
        tables: Sequence[str],
        *,
        is_served: bool,
    ) -> None:
        self._client, self._cluster, self._holder = client, cluster, holder
        self._final = {table: _key(cluster, table) for table in tables}
        self._keys = {table: f"{key}:{uuid.uuid4().hex}" for table, key in self._final.items()}
        self._is_served, self._stamp = is_served, b""
        self._proof: Proof | None = None

    def begin(self, rows: Changes, proof: Proof) -> None:
        """Build the copy beside the old one, and then switch."""
        for part in _parts(rows):
            self._send(part, proof, self._keys, _UNFINISHED_KEPT_SECONDS)
        self._send({}, proof, self._final, _KEPT_SECONDS)

    def update(self, changes: Changes, proof: Proof) -> None:
        if changes or proof != self._proof:
            self._send(changes, proof, self._final, _KEPT_SECONDS)

    def _send(self, changes: Changes, proof: Proof, to: dict[str, str], seconds: float) -> None:
        stamp = _Stamp(uuid.uuid4().hex, self._holder, packed.layout(), proof, self._is_served)
        arguments: list[str | bytes] = [self._stamp, text := msgspec.json.encode(stamp)]
        tables = []
        for table, key in self._keys.items():
            rows = changes.get(table, {})
            deleted = [name for name, row in rows.items() if row is None]
            arguments += [part for name, row in rows.items() if row for part in (name, row)]
            arguments += deleted
            counts = {"stored": len(rows) - len(deleted), "deleted": len(deleted)}
            tables.append({"key": key, "final": to[table]} | counts)
        options: dict[str, Any] = {"lease": leases.key(self._cluster), "holder": self._holder}
        options |= {"tables": tables, "kept_ms": milliseconds(seconds)}
        if refusal := until_it_works(lambda: self._attempt(arguments, options)):
            raise CopyLostError(refusal.decode())
        self._keys, self._stamp, self._proof = to, text, proof

    def _attempt(self, arguments: list[str | bytes], options: dict[str, Any]) -> Any:
        try:
            return _write(self._client, *arguments, **options)
        except redis.ResponseError as error:
            if not maxmemory.is_refusal(error):
                raise
        # Jobs need the room more.
        self._client.unlink(*self._keys.values(), *self._final.values())
        raise NoRoomError("Redis is over its maxmemory")


def _parts(rows: Changes) -> Iterator[Changes]:
    for table, by_name in rows.items():
        listed = list(by_name.items())
        for start in range(0, len(listed), _ROWS_A_WRITE):
            yield {table: dict(listed[start : start + _ROWS_A_WRITE])}


def standing(client: redis.Redis, cluster: str, tables: Sequence[str]) -> Standing | None:
    """None if there is no whole copy, or Redis does not say."""
    with contextlib.suppress(redis.RedisError):
        [(found, _)] = standings(client, [cluster], tables)
        return found
    return None


def standings(
    client: redis.Redis, clusters: Sequence[str], tables: Sequence[str]
) -> list[tuple[Standing | None, bool]]:
    """For each cluster, also whether a watcher holds it."""
    pipeline = client.pipeline(transaction=False)
    pipeline.time()
    for cluster in clusters:
        pipeline.get(leases.key(cluster))
        for table in tables:
            pipeline.hget(_key(cluster, table), _STAMP)
    clock, *replies = pipeline.execute()
    step = 1 + len(tables)
    return [
        (_judged(clock, replies[at], replies[at + 1 : at + step]), replies[at] is not None)
        for at in range(0, len(replies), step)
    ]


def read(client: redis.Redis, cluster: str, tables: Sequence[str]) -> Reading | None:
    """One moment of these tables. None if there is no whole copy, or Redis does not say."""
    pipeline = client.pipeline()
    pipeline.time()
    pipeline.get(leases.key(cluster))
    for table in tables:
        pipeline.hgetall(_key(cluster, table))
    try:
        clock, holder, *found = pipeline.execute()
    except redis.RedisError:
        return None
    stamps = {table: rows.pop(_STAMP, None) for table, rows in zip(tables, found, strict=True)}
    if len({stamps[table] for table in packed.PodCopy.tables if table in stamps}) > 1:
        return None
    judged = _judged(clock, holder, list(stamps.values()))
    return Reading(found, judged) if judged else None


def rows(client: redis.Redis, cluster: str, table: str, names: Sequence[bytes]) -> list[Any]:
    found: Any = client.hmget(_key(cluster, table), list(names))
    return list(found)


def _judged(clock: tuple[int, int], holder: bytes | None, texts: list[Any]) -> Standing | None:
    try:
        stamps = [msgspec.json.decode(text or b"", type=_Stamp) for text in texts]
    except msgspec.DecodeError:
        return None
    if any(stamp.layout != packed.layout() for stamp in stamps):
        return None
    now = clock[0] + clock[1] / 1e6
    is_fresh = all(
        stamp.holder.encode() == holder and stamp.proof.observed_at <= now < stamp.proof.fresh_until
        for stamp in stamps
    )
    served = [stamp.proof.observed_at for stamp in stamps if stamp.is_served]
    return Standing(min(served, default=now), is_fresh)

"""Which writes are paused, where, and by whom."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import msgspec
import redis

from fleetcrew.kube import times
from fleetcrew.queue import maxmemory, records
from fleetcrew.settings import Settings
from fleetcrew.state import clock

Action = Literal["evict", "launch", "bind"]
ACTIONS: tuple[Action, ...] = get_args(Action)

KEY = "fleetcrew:pauses"  # one field per cluster and action, so it needs no expiry


class Pause(msgspec.Struct, frozen=True):
    cluster: str | None
    """None for the whole fleet."""
    action: str
    by: str
    at: str | None
    reason: str | None


def field(cluster: str | None, action: str) -> str:
    return f"{cluster or '*'}:{action}"


def pause(
    client: redis.Redis, cluster: str | None, actions: Sequence[str], by: str, reason: str | None
) -> None:
    records.check_format(client)
    at = times.rfc3339(clock.now(client))
    entries = {
        field(cluster, a): msgspec.json.encode(Pause(cluster, a, by, at, reason)) for a in actions
    }
    maxmemory.write(client, *(("HSET", KEY, name, entry) for name, entry in entries.items()))


def resume(client: redis.Redis, cluster: str | None, actions: Sequence[str]) -> None:
    records.check_format(client)
    client.hdel(KEY, *(field(cluster, action) for action in actions))


def in_settings(settings: Settings) -> list[Pause]:
    reason = "`paused: true` in the settings"
    return [Pause(None, action, "settings", None, reason) for action in ACTIONS if settings.paused]


def in_force(client: redis.Redis, settings: Settings) -> list[Pause]:
    stored: Any = client.hgetall(KEY)
    return in_settings(settings) + [decoded(stored[name]) for name in sorted(stored)]


def decoded(stored: bytes) -> Pause:
    return msgspec.json.decode(stored, type=Pause)

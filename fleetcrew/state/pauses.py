"""Which writes are paused, where, by whom and until when. A closed window counts as a pause."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import msgspec
import redis

from fleetcrew.kube import times
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.settings import Cluster, Settings
from fleetcrew.state import clock

Action = Literal["evict", "launch", "bind", "drain"]
ACTIONS: tuple[Action, ...] = get_args(Action)

KEY = "fleetcrew:pauses"  # one field per cluster and action, so it needs no expiry
BY_WINDOW = "maintenanceWindows"

_script = Script("pauses", package=__package__)


class Pause(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stored in Redis, where workers of earlier releases read it too."""

    cluster: str | None
    """None for the whole fleet."""
    action: str
    by: str
    at: str | None
    reason: str | None
    until_ms: int | None = None

    @property
    def until(self) -> str | None:
        return times.rfc3339(self.until_ms / 1000) if self.until_ms else None


def field(cluster: str | None, action: str) -> str:
    return f"{cluster or '*'}:{action}"


def pause(
    client: redis.Redis,
    cluster: str | None,
    actions: Sequence[str],
    by: str,
    reason: str | None,
    seconds: float | None = None,
) -> None:
    """A pause that would last longer stays, or whoever may pause could resume too."""
    now = clock.now(client)
    until_ms = milliseconds(now + seconds) if seconds else None
    entries = (Pause(cluster, a, by, times.rfc3339(now), reason, until_ms) for a in actions)
    fields = [field(cluster, action) for action in actions]
    _call(client, "pause", *map(msgspec.json.encode, entries), fields=fields, until_ms=until_ms)


def resume(client: redis.Redis, cluster: str | None, actions: Sequence[str]) -> list[Pause]:
    """Gives the pauses that it has ended."""
    return _call(client, "resume", fields=[field(cluster, action) for action in actions])


def in_settings(settings: Settings) -> list[Pause]:
    reason = "`paused: true` in the settings"
    return [Pause(None, action, "settings", None, reason) for action in ACTIONS if settings.paused]


def has_windows(cluster: Cluster, action: Action) -> bool:
    return any(action in window.actions for window in cluster.maintenance_windows)


def window(cluster: Cluster, action: Action, now: float) -> Pause | float:
    """For an action that has windows: a time until which one is open, or else the pause."""
    periods = [each.periods for each in cluster.maintenance_windows if action in each.actions]
    if ends := [end for each in periods if (end := each.current_end(now))]:
        return max(ends)
    opens_ms = milliseconds(min(each.next_start(now) for each in periods))
    return Pause(cluster.name, action, BY_WINDOW, None, "no maintenance window is open", opens_ms)


def in_force(client: redis.Redis, settings: Settings) -> list[Pause]:
    stored, now = _call(client, "list"), clock.now(client)
    windows = (
        window(cluster, action, now)
        for cluster in settings.clusters or ()
        for action in ACTIONS
        if has_windows(cluster, action)
    )
    return [
        *in_settings(settings),
        *sorted(stored, key=lambda each: field(each.cluster, each.action)),
        *(each for each in windows if isinstance(each, Pause)),
    ]


def decoded(stored: bytes) -> Pause:
    return msgspec.json.decode(stored, type=Pause)


def _call(client: redis.Redis, operation: str, *values: bytes, **options: Any) -> list[Pause]:
    return list(map(decoded, _script(client, *values, operation=operation, key=KEY, **options)))

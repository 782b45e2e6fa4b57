"""The audit trail: one entry for each write that passed the gate."""

from collections.abc import Callable
from typing import Any

import redis

from fleetcrew.kube import times
from fleetcrew.queue.paging import Index, Record

KEPT_SECONDS = 30 * 24 * 3600
UNKNOWN = "Unknown"
"""The outcome from just before a write until its answer, and for good if none came."""

_OBJECT_FIELDS = ("kind", "namespace", "name", "uid")
_FIELDS = ("job", "by", "cluster", "action", "reason", "outcome", "message")
INDEX = Index("fleetcrew:actions", "fleetcrew:action:", ("time", *_FIELDS, *_OBJECT_FIELDS))

Action = dict[str, Any]


def time_of_newest(client: redis.Redis, rank: int) -> float:
    """Of the entry that has so many newer ones, or 0 if the trail is shorter."""
    found: Any = client.zrevrange(INDEX.key, rank, rank, withscores=True)
    return found[0][1] / 1e6 if found else 0


def page(
    client: redis.Redis,
    wanted: Callable[[Action], bool],
    size: int,
    cursor: int | None,
    since: float,
) -> tuple[list[Action], int | None]:
    def pick(_name: str, record: Record) -> Action | None:
        text = {name: (value or b"").decode() for name, value in record.items()}
        if not text["time"]:
            return None
        entry = {
            "time": times.rfc3339(int(text["time"]) / 1000, precision="milliseconds"),
            **{name: text[name] for name in _FIELDS},
            "object": {name: text[name] for name in _OBJECT_FIELDS},
        }
        return entry if wanted(entry) else None

    return INDEX.page(client, pick, size, cursor, oldest=round(since * 1e6))

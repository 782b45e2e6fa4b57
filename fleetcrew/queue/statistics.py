"""What the queue counts. The counts live in Redis, so every gateway reports the same."""

from typing import Any, NamedTuple

import redis

from fleetcrew.queue import keys, maxmemory
from fleetcrew.queue.scripting import Script

DURATION_BUCKETS_MS = (10, 50, 250, 1000, 5000, 15_000, 60_000, 300_000)

_backlog = Script("backlog")


class Backlog(NamedTuple):
    waiting: int
    delayed: int
    oldest_seconds: float


def backlog(client: redis.Redis, queue: str) -> Backlog:
    waiting, delayed, oldest_ms = _backlog(client, queue=queue)
    return Backlog(waiting, delayed, oldest_ms / 1000)


def counts(client: redis.Redis) -> dict[tuple[str, ...], int]:
    """Each count under its name and labels, such as ("jobs", "status", "succeeded")."""
    stored: Any = client.hgetall(keys.COUNTS)
    return {tuple(name.decode().split("|")): int(count) for name, count in stored.items()}


def count(client: redis.Redis, name_and_labels: tuple[str, ...], more: int) -> None:
    maxmemory.write(client, ("HINCRBY", keys.COUNTS, "|".join(name_and_labels), more))

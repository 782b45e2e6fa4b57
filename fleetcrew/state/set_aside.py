"""The offerings, instance types and pods that a cluster's plans leave out for now."""

import functools
from collections.abc import Iterable
from typing import Any

import msgspec
import redis
import structlog

from fleetcrew.jobs.launching import set_aside
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.set_aside import REMEMBERED_SECONDS, SetAside, Strike
from fleetcrew.queue import maxmemory
from fleetcrew.queue.connection import until_it_works

log = structlog.get_logger(__name__)


def in_force(client: redis.Redis, cluster: str, now: float) -> list[SetAside]:
    steps: Any = client.pipeline(transaction=False)
    # The first release kept only offerings without capacity, in a key of their own.
    steps.hvals(_key(cluster)).zrangebyscore(
        f"fleetcrew:sold-out:{cluster}", now, "+inf", withscores=True
    )
    stored, sold_out = steps.execute()
    found = [msgspec.json.decode(each, type=SetAside) for each in stored]
    found += [
        SetAside("offering", n.decode(), "it has no capacity", 1, now, end) for n, end in sold_out
    ]
    return sorted((each for each in found if each.until > now), key=lambda e: (e.subject, e.name))


def strike(
    client: Any, cluster: str, launch: Launch, strikes: Iterable[Strike], now: float
) -> None:
    """Writers that race strike for the same order, and so agree."""
    key = _key(cluster)

    def store(each: Strike) -> None:
        field = f"{each.subject} {each.name}"
        stored = client.hget(key, field)
        earlier = msgspec.json.decode(stored, type=SetAside) if stored else None
        if (later := set_aside.struck(earlier, each, launch.planned_at, now)) != earlier:
            steps = maxmemory.transaction(client).hset(key, field, msgspec.json.encode(later))
            steps.expire(key, REMEMBERED_SECONDS).execute()
            if later.until > now:
                log.warning("launch.set_aside", cluster=cluster, what=later.described(now))

    for each in strikes:
        until_it_works(functools.partial(store, each))


def forget_old(client: Any, cluster: str, now: float) -> None:
    def drop() -> None:
        for field, stored in client.hgetall(_key(cluster)).items():
            if msgspec.json.decode(stored, type=SetAside).since + REMEMBERED_SECONDS < now:
                client.hdel(_key(cluster), field)

    until_it_works(drop)


def _key(cluster: str) -> str:
    return f"fleetcrew:set-aside:{cluster}"

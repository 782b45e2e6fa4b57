"""What each cluster's nodes cost, as its latest `usage` job found. Gauges and page show it."""

from collections.abc import Sequence
from typing import Any

import msgspec
import redis

from fleetcrew.jobs.usage.result import UsageResult
from fleetcrew.kube.values import Value
from fleetcrew.queue.connection import until_it_works
from fleetcrew.state import breakdowns, clock, trends

_KEY = "fleetcrew:cost:"
# A daily schedule may miss one slot without a gap in the gauges.
_KEPT_SECONDS = 50 * 3600


class Cost(Value, frozen=True):
    hourly_price: float | None
    idle_price: float | None
    price_source: str
    currency: str
    found_at: float


def remember(client: redis.Redis, cluster: str, result: UsageResult) -> None:
    now = clock.now_through_outages(client)
    cost = Cost(result.hourly_price, result.idle_price, result.price_source, result.currency, now)
    until_it_works(lambda: client.set(_KEY + cluster, msgspec.json.encode(cost), ex=_KEPT_SECONDS))
    breakdowns.remember(client, cluster, result, now)
    if cost.hourly_price is not None and cost.idle_price is not None:
        sample = trends.Prices(int(now), cost.hourly_price, cost.idle_price, cost.currency)
        trends.add(client, cluster, sample)


def latest(client: redis.Redis, clusters: Sequence[str]) -> dict[str, Cost]:
    stored: Any = client.mget([_KEY + name for name in clusters]) if clusters else []
    return {
        name: msgspec.json.decode(entry, type=Cost)
        for name, entry in zip(clusters, stored, strict=True)
        if entry
    }

"""Each cluster's use by node group and by namespace, as its latest `usage` jobs found it."""

from typing import Any

import msgspec
import redis

from fleetcrew.jobs.usage.result import UsageResult, UsageRow
from fleetcrew.kube.values import Value
from fleetcrew.planning.prices.money import PriceSource
from fleetcrew.queue import maxmemory
from fleetcrew.queue.connection import until_it_works

GROUPINGS = ("nodeGroup", "namespace")

_KEY = "fleetcrew:breakdown:"
# A daily schedule may miss one slot.
_KEPT_SECONDS = 50 * 3600
_ROWS_KEPT = 15


class Breakdown(Value, frozen=True):
    rows: list[UsageRow]
    """The dearest."""
    other_rows: int
    price_source: PriceSource
    currency: str
    found_at: float


def remember(client: redis.Redis, cluster: str, result: UsageResult, now: float) -> None:
    if result.by not in GROUPINGS:
        return
    rows = [msgspec.structs.replace(row, taints=None) for row in result.rows[:_ROWS_KEPT]]
    found = Breakdown(rows, len(result.rows) - len(rows), result.price_source, result.currency, now)
    command = ("SET", _key(cluster, result.by), msgspec.json.encode(found), "EX", _KEPT_SECONDS)
    until_it_works(lambda: maxmemory.write(client, command))


def latest(client: redis.Redis, cluster: str, by: str) -> Breakdown | None:
    text: Any = client.get(_key(cluster, by))
    return msgspec.json.decode(text, type=Breakdown) if text else None


def _key(cluster: str, by: str) -> str:
    return f"{_KEY}{cluster}:{by}"

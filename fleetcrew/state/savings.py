"""What each cluster could save, as its latest `consolidate` plan found. The page shows it."""

from typing import Any

import msgspec
import redis

from fleetcrew.jobs.consolidate.result import ConsolidateResult
from fleetcrew.kube.values import Value
from fleetcrew.planning.prices.money import PriceSource
from fleetcrew.queue.connection import until_it_works
from fleetcrew.state import clock

_KEY = "fleetcrew:saving:"
# A weekly schedule may miss one slot.
_KEPT_SECONDS = 15 * 86400


class Saving(Value, frozen=True):
    current_price: float
    planned_price: float
    price_source: PriceSource | None
    currency: str
    evictions: int
    steps: int
    found_at: float


def remember(client: redis.Redis, cluster: str, plan: ConsolidateResult) -> None:
    saving = Saving(
        current_price=plan.current_price,
        planned_price=plan.planned_price,
        price_source=plan.price_source,
        currency=plan.currency,
        evictions=plan.evictions,
        steps=len(plan.steps),
        found_at=clock.now_through_outages(client),
    )
    until_it_works(
        lambda: client.set(_KEY + cluster, msgspec.json.encode(saving), ex=_KEPT_SECONDS)
    )


def latest(client: redis.Redis, cluster: str) -> Saving | None:
    text: Any = client.get(_KEY + cluster)
    return msgspec.json.decode(text, type=Saving) if text else None

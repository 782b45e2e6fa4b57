from typing import Any

import redis

from fleetcrew.queue.connection import until_it_works


def now(client: redis.Redis) -> float:
    """Redis's time in seconds: the one clock on which all replicas agree."""
    answer: Any = client.time()
    return float(answer[0] + answer[1] / 1e6)


def now_through_outages(client: redis.Redis) -> float:
    return until_it_works(lambda: now(client))

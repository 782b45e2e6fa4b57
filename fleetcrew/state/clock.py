from typing import Any

import redis


def now(client: redis.Redis) -> float:
    """Redis's time in seconds: the one clock on which all replicas agree."""
    answer: Any = client.time()
    return float(answer[0] + answer[1] / 1e6)

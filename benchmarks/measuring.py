import statistics
import time
from collections.abc import Callable
from typing import Any

_ROUNDS = 9
_ROUND_SECONDS = 0.15


def microseconds(calls: dict[str, Callable[[], Any]], batch: int = 1) -> dict[str, float]:
    """CPU per call: the median of rounds, which alternate so that all meet the same noise."""
    rounds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            count, started = 0, time.process_time()
            while time.process_time() - started < _ROUND_SECONDS:
                for _ in range(batch):
                    call()
                count += batch
            rounds[name].append((time.process_time() - started) / count * 1e6)
    return {name: statistics.median(times) for name, times in rounds.items()}

"""How fast workers drain a queue that was filled while they stood still."""

import signal
import time
from collections.abc import Callable, Sequence
from typing import Any

from fleetcrew.documents import json_text
from fleetcrew.queue import connection, intake, statistics
from fleetcrew.settings import Settings
from tests.support.processes import Process
from tests.support.service import Service
from tests.support.waiting import until


def per_second(
    workers: Sequence[Process], count: int, send: Callable[[int], Any], ended: Callable[[], int]
) -> float:
    before = ended()
    for worker in workers:
        worker.signal(signal.SIGSTOP)
    for number in range(count):
        send(number)
    started = time.perf_counter()
    for worker in workers:
        worker.signal(signal.SIGCONT)
    until(lambda: ended() - before >= count, seconds=300, interval=0.02)
    return count / (time.perf_counter() - started)


def status_jobs_per_second(
    service: Service, workers: Sequence[Process], requests: Sequence[dict[str, Any]]
) -> float:
    """They are accepted as the gateway would, but without it, so that filling is quick."""
    settings = Settings.model_validate({"redisUrl": service.redis.url})
    client = connection.connect(settings)

    def send(number: int) -> None:
        body, cluster = json_text.encode(requests[number]), requests[number].get("cluster")
        job = intake.NewJob(kind="status", request=body, cluster=cluster, sender="benchmark")
        intake.accept(client, settings, job)

    def succeeded() -> int:
        return statistics.counts(client).get(("jobs", "status", "succeeded"), 0)

    return per_second(workers, len(requests), send, succeeded)

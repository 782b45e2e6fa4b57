"""The newest jobs with their explanations, at a cost that does not grow with their results."""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import redis

from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.page import explanations
from fleetcrew.gateway.page.results import Explanation
from fleetcrew.gateway.services import Services
from fleetcrew.kube import readable
from fleetcrew.queue import keys, records
from fleetcrew.queue.job import Job
from fleetcrew.state import recent_jobs

_JOBS_SHOWN = 20
_RESULT_BYTES_PER_PAGE = 16 << 20
_EXPLANATIONS_KEPT = 500


class ShownJob(NamedTuple):
    job: Job
    explanation: Explanation | None


def newest(
    services: Services, caller: Caller, cluster: str | None, held: Sequence[str]
) -> list[Job]:
    """Those that the reader has open stay, however many newer ones there are."""
    listed = recent_jobs.listed(services.redis, len(services.settings.clusters or ()), cluster)
    jobs = list(itertools.islice(filter(caller.sees, listed), _JOBS_SHOWN))
    older = sorted(set(held).difference(job.id for job in jobs))
    kept = filter(caller.sees, recent_jobs.summaries(services.redis, older))
    return jobs + sorted(kept, key=lambda job: -job.created_at)


class Explainer:
    """Reads a result once, since it never changes, and keeps only its explanation."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, float | None], Explanation] = OrderedDict()
        self._lock = threading.Lock()

    def entries(self, client: redis.Redis, jobs: Iterable[Job]) -> list[ShownJob]:
        entries, bytes_left = [], _RESULT_BYTES_PER_PAGE
        for job in jobs:
            explanation = self._kept.get((job.id, job.finished_at))
            if explanation is None and job.state == "succeeded":
                explanation, bytes_read = self._read(client, job, bytes_left)
                bytes_left -= bytes_read
            entries.append(ShownJob(job, explanation))
        return entries

    def _read(self, client: redis.Redis, job: Job, bytes_left: int) -> tuple[Explanation, int]:
        size_bytes: Any = client.hstrlen(keys.JOB + job.id, "result")
        of_size = f"Its result of {readable.size(size_bytes)}"
        if size_bytes > _RESULT_BYTES_PER_PAGE:
            return Explanation(f"{of_size} is too large to explain here."), 0
        if size_bytes > bytes_left:
            return Explanation(f"{of_size} waits for a later refresh."), 0
        stored = records.get(client, job.id)
        if stored is None or stored.result is None:
            return Explanation("Its result is no longer kept."), 0
        explanation = explanations.explain(job.kind, stored.result)
        with self._lock:
            self._kept[job.id, job.finished_at] = explanation
            if len(self._kept) > _EXPLANATIONS_KEPT:
                self._kept.popitem(last=False)
        return explanation, size_bytes

"""Reading job records, and keeping their indexes in step."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import redis

from fleetcrew.queue import job, keys
from fleetcrew.queue.job import Job
from fleetcrew.queue.scripting import Script

_BATCH = 200
# A filter that matches little gives a short page and a cursor, not a long wait.
_MAX_SCANNED = 20_000

_tidy = Script("tidy", uses=("delivery", "records"))
_check_format = Script("check_format")


class Page(NamedTuple):
    jobs: list[Job]
    cursor: int | None
    """Where the next page starts; None after the last."""


def check_format(client: redis.Redis) -> None:
    """Mark an empty Redis as ours, and refuse one that a newer fleetcrew has written."""
    _check_format(client)


def tidy(client: redis.Redis) -> None:
    while _tidy(client):
        pass


def get(client: redis.Redis, job_id: str) -> Job | None:
    fields = (*job.SUMMARY_FIELDS, "result")
    values: Any = client.hmget(keys.JOB + job_id, fields)
    return job.from_record(job_id, dict(zip(fields, values, strict=True)))


def page(client: redis.Redis, wanted: Callable[[Job], bool], size: int, cursor: int | None) -> Page:
    """Newest first, without results."""
    jobs: list[Job] = []
    for scanned, (position, found) in enumerate(_newest_first(client, cursor), 1):
        if found and wanted(found):
            if len(jobs) == size:
                return Page(jobs, position + 1)
            jobs.append(found)
        if scanned == _MAX_SCANNED:
            return Page(jobs, position)
    return Page(jobs, None)


def _newest_first(client: redis.Redis, before: int | None) -> Iterator[tuple[int, Job | None]]:
    while True:
        newest = "+inf" if before is None else f"({before}"
        batch: Any = client.zrevrangebyscore(keys.JOBS, newest, 0, 0, _BATCH, withscores=True)
        reads = client.pipeline(transaction=False)
        for job_id, _ in batch:
            reads.hmget(keys.JOB + job_id.decode(), job.SUMMARY_FIELDS)
        for (job_id, position), values in zip(batch, reads.execute(), strict=True):
            before = int(position)
            record = dict(zip(job.SUMMARY_FIELDS, values, strict=True))
            yield before, job.from_record(job_id.decode(), record)
        if len(batch) < _BATCH:
            return

"""Reading job records, and keeping their indexes in step."""

from collections.abc import Callable
from typing import Any

import redis

from fleetcrew.queue import job, keys
from fleetcrew.queue.job import Job
from fleetcrew.queue.paging import Index, Record
from fleetcrew.queue.scripting import Script

_INDEX = Index(keys.JOBS, keys.JOB, job.SUMMARY_FIELDS)

_tidy = Script("tidy", uses=("delivery", "shares", "records"))
_check_format = Script("check_format")
_mark_across = Script("mark_across")


def check_format(client: redis.Redis) -> None:
    """Mark an empty Redis as ours, and refuse one that a newer fleetcrew has written."""
    _check_format(client)


def tidy(client: redis.Redis) -> None:
    while _tidy(client):
        pass


def mark_across(client: redis.Redis, job_id: str) -> None:
    """Its outcome will show other clusters than its own, so fewer tokens may see it."""
    _mark_across(client, id=job_id)


def get(client: redis.Redis, job_id: str) -> Job | None:
    fields = (*job.SUMMARY_FIELDS, "result")
    values: Any = client.hmget(keys.JOB + job_id, fields)
    return job.from_record(job_id, dict(zip(fields, values, strict=True)))


def page(
    client: redis.Redis, wanted: Callable[[Job], bool], size: int, cursor: int | None
) -> tuple[list[Job], int | None]:
    """Newest first and without results, and where the next page starts."""

    check_format(client)

    def pick(job_id: str, record: Record) -> Job | None:
        found = job.from_record(job_id, record)
        return found if found and wanted(found) else None

    return _INDEX.page(client, pick, size, cursor)

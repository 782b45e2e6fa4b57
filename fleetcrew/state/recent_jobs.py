"""What the page reads of the queue. Redis sifts it, since a large fleet's sweeps are most of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import redis

from fleetcrew.errors import JobError
from fleetcrew.queue import job, keys
from fleetcrew.queue.job import Job
from fleetcrew.queue.scripting import Script
from fleetcrew.runs import steps

_MOST_LISTED = 1000
_BATCH = 50

_listed = Script("listed_jobs", package=__package__)
_failures = Script("schedule_failures", package=__package__)


class Failure(NamedTuple):
    at: float
    error: JobError


def listed(client: redis.Redis, fleet_size: int, cluster: str | None) -> Iterator[Job]:
    """The newest first, and without results."""
    # Each cluster has a sweep that is kept, and perhaps one that is under way.
    searched = _MOST_LISTED + 2 * fleet_size
    options = {"searched": searched, "most": _MOST_LISTED, "step_prefix": steps.PREFIX}
    ids = [each.decode() for each in _listed(client, cluster=cluster, **options)]
    for start in range(0, len(ids), _BATCH):
        yield from summaries(client, ids[start : start + _BATCH])


def summaries(client: redis.Redis, ids: Sequence[str]) -> Iterator[Job]:
    reads = client.pipeline(transaction=False)
    for job_id in ids:
        reads.hmget(keys.JOB + job_id, job.SUMMARY_FIELDS)
    for job_id, values in zip(ids, reads.execute(), strict=True):
        if found := job.from_record(job_id, dict(zip(job.SUMMARY_FIELDS, values, strict=True))):
            yield found


def failures(client: redis.Redis, turns: Sequence[tuple[str, str]]) -> dict[str, Failure]:
    """By cluster, the latest failure among these pairs of a schedule and a cluster."""
    found = _failures(client, series=[f"{schedule}:{cluster}" for schedule, cluster in turns])
    return {
        turns[position - 1][1]: Failure(
            int(at_ms) / 1000, JobError(message.decode(errors="ignore"), code.decode())
        )
        for position, at_ms, code, message in sorted(found, key=lambda each: int(each[1]))
    }

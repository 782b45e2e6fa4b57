"""The answers of the API: as models for the OpenAPI schema, and as they are written."""

from typing import Any

import msgspec

from fleetcrew.kube import times
from fleetcrew.queue.job import Job, State
from fleetcrew.validation import Model


class Failure(Model):
    code: str
    message: str


class JobSummary(Model):
    id: str
    kind: str
    cluster: str | None
    state: State
    tries: int
    created_at: str
    started_at: str | None
    """When the latest try began."""
    finished_at: str | None
    error: Failure | None


class JobRecord(JobSummary):
    result: dict[str, Any] | None


class JobList(Model):
    jobs: list[JobSummary]
    next: str | None
    """The `cursor` of the next page. Only null marks the end: a page may be short or empty."""


class ClusterRow(Model):
    name: str
    labels: dict[str, str]
    status: dict[str, Any] | None
    """The last result of a status job; null until there is one."""
    updated_at: str | None
    """When a status job last ran."""
    age_seconds: float | None
    """The age of the numbers in `status`; null if it has none."""


class ClusterList(Model):
    clusters: list[ClusterRow]


def moment(seconds: float | None) -> str | None:
    return times.rfc3339(seconds, precision="milliseconds") if seconds else None


def job_summary(job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "kind": job.kind,
        "cluster": job.cluster,
        "state": job.state,
        "tries": job.tries,
        "createdAt": moment(job.created_at),
        "startedAt": moment(job.started_at),
        "finishedAt": moment(job.finished_at),
        "error": job.error and {"code": job.error.code, "message": job.error.message},
    }


def job_record(job: Job) -> dict[str, Any]:
    return job_summary(job) | {"result": msgspec.Raw(job.result) if job.result else None}

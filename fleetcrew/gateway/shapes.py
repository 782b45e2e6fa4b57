"""The answers of the API: as models for the OpenAPI schema, and as they are written."""

from typing import Annotated, Any

import msgspec
from fastapi import Query
from pydantic import Field

from fleetcrew.kube import times
from fleetcrew.queue.job import Job, State
from fleetcrew.state.pauses import Pause
from fleetcrew.validation import Model

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$")]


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


class TriggeredJob(Model):
    id: str
    kind: str
    cluster: str | None
    duplicate: bool


class IgnoredTrigger(Model):
    index: int
    reason: str


class Triggered(Model):
    jobs: list[TriggeredJob]
    ignored: list[IgnoredTrigger]


class PauseReason(Model):
    reason: Annotated[str, Field(max_length=1000)] | None = None
    lasts: str | None = Field(None, alias="for")


class PauseEntry(Model):
    cluster: str | None
    """Null for the whole fleet."""
    action: str
    by: str
    at: str | None
    reason: str | None
    until: str | None
    """When it ends by itself. For a pause by `maintenanceWindows`, when the next one opens."""


class PauseState(Model):
    paused: bool
    """Whether any of the writes asked about is paused in the cluster, or the fleet, asked about."""
    pauses: list[PauseEntry]
    resumed: list[PauseEntry] = []
    """Only in the answer to a DELETE: the pauses that it has ended."""


class WrittenObject(Model):
    kind: str
    namespace: str
    name: str
    uid: str


class ActionEntry(Model):
    time: str
    job: str
    by: str
    """The token, rule or schedule."""
    cluster: str
    action: str
    object: WrittenObject
    reason: str
    outcome: str
    message: str


class ActionList(Model):
    actions: list[ActionEntry]
    next: str | None


class LaunchEntry(Model):
    cluster: str
    id: str
    state: str
    """Planned, Launched, Registered, Initialized, Cordoned, Deleting or Failed."""
    node: str | None
    provider_id: str | None = Field(alias="providerID")
    node_pool: str
    instance_type: str
    zone: str
    capacity_type: str
    price: float | None
    """Per hour, as the catalog gave it. Null if the catalog lacks the machine's offering."""
    age_seconds: float
    error: Failure | None


class SetAsideEntry(Model):
    cluster: str
    subject: str
    """offering, instanceType or pod."""
    name: str
    until: str
    message: str


class LaunchList(Model):
    launches: list[LaunchEntry]
    set_aside: list[SetAsideEntry]
    currency: str


def moment(seconds: float | None) -> str | None:
    return times.rfc3339(seconds, precision="milliseconds") if seconds else None


def pause_entry(pause: Pause) -> dict[str, Any]:
    return {name: getattr(pause, name) for name in PauseEntry.model_fields}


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

"""A job's record, as it is read back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, cast

from fleetcrew.errors import JobError

State = Literal["queued", "running", "succeeded", "failed"]


@dataclass(frozen=True, kw_only=True)
class Job:
    id: str
    kind: str
    cluster: str | None
    sender: str
    created_at: float
    state: State = "queued"
    tries: int = 0
    started_at: float | None = None
    finished_at: float | None = None
    result: bytes | None = None
    """JSON, which the gateway passes on without reading it."""
    error: JobError | None = None
    shows_other_clusters: bool = False

    @property
    def has_ended(self) -> bool:
        return self.state in ("succeeded", "failed")


SUMMARY_FIELDS = (
    *("kind", "cluster", "sender", "state", "tries"),
    *("createdAt", "startedAt", "finishedAt", "code", "message", "across"),
)


def from_record(job_id: str, record: Mapping[str, bytes | None]) -> Job | None:
    text = {name: value.decode() for name in SUMMARY_FIELDS if (value := record[name]) is not None}
    if not text:
        return None

    def seconds(name: str) -> float | None:
        return int(text[name]) / 1000 if name in text else None

    return Job(
        id=job_id,
        kind=text["kind"],
        cluster=text.get("cluster"),
        sender=text["sender"],
        state=cast("State", text["state"]),
        tries=int(text["tries"]),
        created_at=int(text["createdAt"]) / 1000,
        started_at=seconds("startedAt"),
        finished_at=seconds("finishedAt"),
        result=record.get("result"),
        error=JobError(text["message"], text["code"]) if "code" in text else None,
        shows_other_clusters="across" in text,
    )

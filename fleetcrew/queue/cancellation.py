"""Cancelling a job: first a mark, at which the write gate stops it, and then its end.

A job that has written is ended by its worker, which knows what it did. Any other is ended here.
The mark alone makes either end a cancellation, so nothing is lost if we die in between.
"""

from typing import Any

import redis

from fleetcrew.errors import JobError
from fleetcrew.queue import keys, message, tries
from fleetcrew.queue.job import Job
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.settings import Settings

CODE = "Cancelled"
# For a job that waits for a worker to report. The job's end shortens this.
_MARK_KEPT_SECONDS = 30 * 24 * 3600

_cancel = Script("cancel", uses=("delivery", "shares", "records", "gathering"))
_unqueue = Script("unqueue")


def error(by: str) -> JobError:
    return JobError(f"the job was cancelled by {by}", CODE)


def cancel(client: redis.Redis, settings: Settings, job: Job, by: str) -> None:
    """Also the parts of a fleet job. A job that has ended stays as it is."""
    options = {"by": by, "message": error(by).message, "kept_ms": milliseconds(_MARK_KEPT_SECONDS)}
    for job_id, cluster, is_waiting in _cancel(client, id=job.id, **options):
        tries.finish(client, settings, job_id.decode(), error(by))
        if is_waiting:
            # A message that is missed here is dropped by the worker that takes it.
            name = cluster.decode() if cluster else None
            sent = message.build(job_id.decode(), job.kind, job.kind, name, 0)
            _unqueue(client, sent, queue=job.kind)


def is_asked_for(client: redis.Redis, job_id: str) -> bool:
    found: Any = client.exists(keys.CANCELLED + job_id)
    return bool(found)

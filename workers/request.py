"""A job as the worker's parent tracks it: its lease, its time limit, and what others see of it."""

import threading
import time
from typing import Any

import structlog
from billiard.exceptions import TimeLimitExceeded
from celery.worker.request import Request

from fleetcrew.errors import JobError
from fleetcrew.queue import message, tries

log = structlog.get_logger(__name__)


class JobRequest(Request):  # type: ignore[misc]
    """Settles its lease directly. Celery would go through a channel that may be closed by now."""

    acknowledged: bool
    _failure: JobError | None = None
    """Set when the child is gone without having stored an outcome."""
    _failure_code = "Timeout"
    _accepted_at = 0.0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.tag: str = self.message.delivery_tag
        # The task of a job with a record ends the lease itself, if it returns.
        self._is_ours_to_end = not self.request_dict.get(message.RECORD_HEADER)
        if self._is_ours_to_end:
            # A stock client describes its arguments by their first kilobyte.
            self._argsrepr = self._kwargsrepr = message.HIDDEN
            self.request_dict.update(argsrepr=message.HIDDEN, kwargsrepr=message.HIDDEN)
        # The settings' limit holds, whatever the sender asks.
        self.time_limits = (self.app.settings.job_timeout_seconds, None)

    def info(self, safe: bool = False) -> Any:
        return super().info(safe=True)

    def send_event(self, event: str, **fields: Any) -> None:
        if "result" in fields:
            fields["result"] = message.HIDDEN
        if "exception" in fields:
            fields.update(exception=self._failure_code, traceback=None)
        super().send_event(event, **fields)

    def on_accepted(self, *arguments: Any) -> None:
        self.app.leases.hold(self.tag)  # again, in case the connection was lost on the way here
        self._accepted_at = time.monotonic()
        super().on_accepted(*arguments)

    def on_failure(self, info: Any, *arguments: Any, **options: Any) -> Any:
        self._is_ours_to_end = True
        cause = getattr(info.exception, "exc", info.exception)
        if isinstance(cause, JobError):
            self._failure_code = cause.code
        elif isinstance(cause, TimeLimitExceeded):
            self._failure = self._timeout()
        else:
            self._failure_code = type(cause).__name__
        return super().on_failure(info, *arguments, **options)

    def on_timeout(self, soft: bool, timeout: float) -> None:
        self._failure = self._timeout()
        super().on_timeout(soft, timeout)

    def _timeout(self) -> JobError:
        limit = self.time_limits[0]
        message = f"the job was stopped after {limit:g} s (the setting jobTimeoutSeconds)"
        return JobError(message, "Timeout")

    def _announce_revoked(self, reason: str, *arguments: Any) -> None:
        self._failure = JobError(f"the task was stopped through Celery: {reason}", "Internal")
        super()._announce_revoked(reason, *arguments)

    def acknowledge(self) -> None:
        if self.acknowledged:
            return
        self.acknowledged = True
        self.app.leases.note_job(time.monotonic() - self._accepted_at)
        if self._failure:  # in a thread: an outage must not keep the parent from killing the child
            threading.Thread(target=self._record_failure, args=[self._failure], daemon=True).start()
        elif self._is_ours_to_end:
            self.app.leases.acknowledge(self.tag)
        else:
            self.app.leases.let_go(self.tag)

    def _record_failure(self, failure: JobError) -> None:
        if tries.finish(self.app.redis, self.app.settings, self.id, failure):
            log.warning("job.failed", job=self.id, code=failure.code, cause=failure.message)
        self.app.leases.acknowledge(self.tag)

    def reject(self, requeue: bool = False) -> None:
        if not requeue:
            self._is_ours_to_end = True
            self.acknowledge()
        elif not self.acknowledged:
            self.acknowledged = True
            self.app.leases.give_back(self.tag)
            self.send_event("task-rejected", requeue=True)

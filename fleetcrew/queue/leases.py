"""The leases of one worker. They belong to the process, and so outlive any one connection."""

import threading
import time
import uuid
from collections.abc import Iterable, Sequence

import redis
import structlog

from fleetcrew.queue import connection, scripting
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.settings import Settings

_RENEWALS_PER_LEASE = 4
# After an outage every lease looks lapsed, so each live worker first gets time to renew.
_RENEWALS_BEFORE_REAPING = 2
_BRIEF_SECONDS = 0.02

_take = Script("take", uses=("delivery",))
_renew = Script("renew", uses=("delivery",))
_settle = Script("settle", uses=("delivery",))

log = structlog.get_logger(__name__)


class Leases:
    def __init__(self, settings: Settings) -> None:
        self._lease_ms = milliseconds(settings.lease_seconds)
        self._interval_seconds = settings.lease_seconds / _RENEWALS_PER_LEASE
        self._client = connection.connect(settings, timeout_seconds=max(self._interval_seconds, 1))
        self._held: set[str] = set()
        self._brief_until = 0.0
        self._stopping = threading.Event()
        self.last_answer_at = -float("inf")
        """When Redis last answered a request for work, by the monotonic clock."""

    @property
    def are_brief(self) -> bool:
        return time.monotonic() < self._brief_until

    def note_job(self, seconds: float) -> None:
        self._brief_until = time.monotonic() + _BRIEF_SECONDS if seconds < _BRIEF_SECONDS else 0

    def __contains__(self, tag: str) -> bool:
        return tag in self._held

    def __len__(self) -> int:
        return len(self._held)

    def take_command(self, queues: Sequence[str], *, is_loaded: bool) -> tuple[str, list[object]]:
        """A fresh tag, and the command that leases one message under it."""
        tag = uuid.uuid4().hex
        script = ["EVALSHA", _take.digest] if is_loaded else ["EVAL", _take.source]
        options = {"queues": queues, "tag": tag, "lease_ms": self._lease_ms}
        return tag, [*script, 0, scripting.encoded(options)]

    def hold(self, tag: str) -> None:
        self._held.add(tag)

    def let_go(self, tag: str) -> None:
        self._held.discard(tag)

    def hold_only(self, tags: Iterable[str]) -> None:
        """Let every other lease lapse."""
        self._held.intersection_update(tags)

    def acknowledge(self, tag: str) -> None:
        self._end(tag, again_in_ms=None)

    def give_back(self, tag: str, delay_seconds: float = 0) -> None:
        self._end(tag, again_in_ms=milliseconds(delay_seconds))

    def give_back_unless_started(self, tag: str, job_id: str) -> None:
        self._end(tag, again_in_ms=0, unless_running=job_id)

    def _end(self, tag: str, **how: object) -> None:
        self.let_go(tag)
        try:
            _settle(self._client, tag=tag, **how)
        except redis.RedisError as error:
            # The lease lapses, and the next claim finds the result if there is one.
            log.warning("lease.left_to_lapse", cause=connection.described(error))

    def start(self) -> None:
        threading.Thread(target=self._keep, name="leases", daemon=True).start()

    def stop(self) -> None:
        """For when no job runs any more: what is still held was never started."""
        self._stopping.set()
        for tag in self._held.copy():
            self.give_back(tag)

    def _keep(self) -> None:
        in_a_row, last_renewal = 0, time.monotonic()
        while True:
            if time.monotonic() - last_renewal > 2 * self._interval_seconds:
                in_a_row = 0  # this machine stood still, and perhaps the others with it
            started = time.monotonic()
            renewed = self._renew(reap=in_a_row >= _RENEWALS_BEFORE_REAPING)
            in_a_row, last_renewal = in_a_row + 1 if renewed else 0, started
            if self._stopping.wait(max(started + self._interval_seconds - time.monotonic(), 0)):
                return

    def _renew(self, *, reap: bool) -> bool:
        try:
            tags = self._held.copy()
            if reaped := _renew(self._client, tags=tags, lease_ms=self._lease_ms, reap=reap):
                log.warning("lease.reaped", jobs=reaped)
        except redis.RedisError as error:
            log.warning("lease.not_renewed", cause=connection.described(error))
            return False
        return True

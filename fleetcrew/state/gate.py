"""The gate that every write to a cluster passes.

One script checks the pause, runs the action's own guard and opens the audit entry, so that none
of them can be out of date when the write is sent. While Redis is unreachable, it waits.
"""

import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import redis
import structlog

from fleetcrew.errors import JobError
from fleetcrew.queue import maxmemory
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.settings import Cluster, Settings
from fleetcrew.state import audit, pauses
from fleetcrew.state.pauses import Action, Pause

log = structlog.get_logger(__name__)


def guard(name: str) -> Script:
    """The gate with an action's own script, which defines `guard()`. See scripts/admit.lua."""
    return Script("admit", uses=(name,), package=__package__)


@dataclass(frozen=True, kw_only=True)
class Write:
    kind: str
    namespace: str
    name: str
    uid: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Gate:
    client: redis.Redis
    settings: Settings
    cluster: Cluster
    action: Action
    job: str
    sender: str
    is_dry_run: bool = False
    step: str = ""
    """Tells apart the writes of one job to one object."""
    latest_settings: Callable[[], Settings] | None = None
    """Asked before each write, since `settings` and `cluster` are those of the job's start."""
    serves_departed: bool = False
    """Whether it admits writes to a cluster that has left the fleet."""

    def check(self) -> None:
        """Raise Forbidden or Paused. Enough for a dry run, which leaves no trail."""
        self._as_of_now()._check_settings()
        stored: Any = until_it_works(lambda: self.client.hmget(pauses.KEY, self._pause_fields))
        for entry in filter(None, stored):
            raise self._paused(pauses.decoded(entry))

    def admit(self, write: Write, script: Script, *values: bytes, **options: Any) -> str | None:
        """None if the write may go now; else the guard's objection. Raises as `check` does."""
        gate = {
            "pauses": pauses.KEY,
            "pause_fields": self._pause_fields,
            "index": audit.INDEX.key,
            "id": self._entry_id(write),
            "record": audit.INDEX.record_prefix + self._entry_id(write),
            "entry": self._entry(write) | {"outcome": audit.UNKNOWN},
            "kept_ms": milliseconds(audit.KEPT_SECONDS),
        }

        def attempt() -> Any:
            self._as_of_now()._check_settings()  # they may change while Redis is away
            return script(self.client, *values, gate=gate, **options)

        verdict, detail = until_it_works(attempt)
        if verdict == b"paused":
            raise self._paused(pauses.decoded(detail))
        return str(detail.decode()) if verdict == b"refused" else None

    def record(self, write: Write, outcome: str, message: str = "") -> None:
        log.info("action", **self._entry(write), outcome=outcome, message=message)
        record = audit.INDEX.record_prefix + self._entry_id(write)

        def store() -> None:
            steps = maxmemory.transaction(self.client)
            steps.hset(record, mapping={"outcome": outcome, "message": message})
            steps.expire(record, audit.KEPT_SECONDS).execute()

        until_it_works(store)

    def _as_of_now(self) -> "Gate":
        if self.latest_settings is None:
            return self
        settings = self.latest_settings()
        if settings is self.settings and self.cluster not in settings.departed:
            return self
        departed = settings.departed if self.serves_departed else ()
        for cluster in (*(settings.clusters or []), *departed):
            if cluster.name == self.cluster.name:
                return replace(self, settings=settings, cluster=cluster)
        raise JobError(f"cluster {self.cluster.name!r} has left the fleet", "Forbidden")

    def _check_settings(self) -> None:
        sufficient = {self.action, "dryRun"} if self.is_dry_run else {self.action}
        if sufficient.isdisjoint(self.cluster.allow):
            entry = "dryRun" if self.is_dry_run else self.action
            message = (
                f"cluster {self.cluster.name!r} does not permit this; add {entry} to its `allow`"
            )
            raise JobError(message, "Forbidden")
        for pause in pauses.in_settings(self.settings):
            raise self._paused(pause)

    @property
    def _pause_fields(self) -> list[str]:
        return [pauses.field(scope, self.action) for scope in (None, self.cluster.name)]

    def _paused(self, pause: Pause) -> JobError:
        why = f" ({pause.reason})" if pause.reason else ""
        hint = (
            f"; `fleetcrew resume {pause.cluster or '--all-clusters'}` ends that"
            if pause.at
            else ""
        )
        where = pause.cluster or "the fleet"
        return JobError(f"{self.action} is paused in {where} by {pause.by}{why}{hint}", "Paused")

    def _entry_id(self, write: Write) -> str:
        """The same in every try of a job, so that a later try completes the entry of an earlier."""
        return str(
            uuid.uuid5(uuid.NAMESPACE_OID, f"{self.job}/{write.name}/{write.uid}{self.step}")
        )

    def _entry(self, write: Write) -> dict[str, str]:
        who = {"job": self.job, "by": self.sender, "cluster": self.cluster.name}
        return who | {"action": self.action} | asdict(write)

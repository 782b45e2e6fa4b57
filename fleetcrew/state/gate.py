"""The gate that every write to a cluster passes.

One script checks for a cancellation, a pause and the end of the maintenance window, runs the
action's own guard and opens the audit entry, so that none of them can be out of date when the
write is sent. While Redis is unreachable, it waits.
"""

import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import redis
import structlog

from fleetcrew.errors import JobError
from fleetcrew.queue import cancellation, maxmemory
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.settings import Cluster, Settings
from fleetcrew.state import audit, clock, pauses
from fleetcrew.state.pauses import Action, Pause

log = structlog.get_logger(__name__)

_check = Script("admit", package=__package__)


def guard(*names: str) -> Script:
    """The gate with an action's own script, which defines `guard()`. See scripts/admit.lua."""
    return Script("admit", uses=names, package=__package__)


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
    heeds_windows: bool = True
    """False for writes that finish what was begun while a maintenance window was open."""
    undoes: bool = False
    """True for the write that lifts a drain's cordon. Nothing stops it, since it ends a harm."""

    def check(self) -> None:
        """Raise Forbidden, Paused or Cancelled. Enough for a dry run, which leaves no trail."""
        self._pass(_check, {})

    def commit(self) -> None:
        """As `check`. From here on the job, if it is cancelled, must report what it has begun."""
        self._pass(_check, {"commits": True})

    def admit(self, write: Write, script: Script, *values: bytes, **options: Any) -> str | None:
        """None if the write may go now; else the guard's objection. Raises as `check` does."""
        trail = {
            "index": audit.INDEX.key,
            "id": self._entry_id(write),
            "record": audit.INDEX.record_prefix + self._entry_id(write),
            "entry": self._entry(write) | {"outcome": audit.UNKNOWN},
            "kept_ms": milliseconds(audit.KEPT_SECONDS),
        }
        return self._pass(script, trail, *values, **options)

    def is_outside_windows(self) -> bool:
        return isinstance(self._as_of_now()._window(), Pause)

    def _pass(
        self, script: Script, more: dict[str, Any], *values: bytes, **options: Any
    ) -> str | None:
        gate = more | {"job": self.job, "pauses": pauses.KEY, "pause_fields": self._pause_fields}

        def attempt() -> Any:
            if self.undoes:
                return script(self.client, *values, gate=gate | {"undoes": True}, **options)
            current = self._as_of_now()  # the settings may change while Redis is away
            current._check_settings()
            return script(self.client, *values, gate=gate | current._window_limit(), **options)

        verdict, detail = until_it_works(attempt)
        match verdict:
            case b"cancelled":
                raise cancellation.error(detail.decode())
            case b"paused":
                raise self._paused(pauses.decoded(detail))
            case b"closing":  # that window has ended meanwhile, but another may be open
                return self._pass(script, more, *values, **options)
        return str(detail.decode()) if verdict == b"refused" else None

    def _window_limit(self) -> dict[str, int]:
        """Raises Paused if no window is open."""
        window = self._window() if self.heeds_windows and not self.is_dry_run else None
        if isinstance(window, Pause):
            raise self._paused(window)
        return {"open_until_ms": milliseconds(window)} if window else {}

    def _window(self) -> Pause | float | None:
        if not pauses.has_windows(self.cluster, self.action):
            return None
        return pauses.window(self.cluster, self.action, clock.now_through_outages(self.client))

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
            if pause.action == self.action:
                raise self._paused(pause)

    @property
    def _pause_fields(self) -> list[str]:
        # A drain evicts and launches, so a pause of either stops it too.
        actions = ("drain", "evict", "launch") if self.action == "drain" else (self.action,)
        return [
            pauses.field(scope, each) for each in actions for scope in (None, self.cluster.name)
        ]

    def _paused(self, pause: Pause) -> JobError:
        why = f" ({pause.reason})" if pause.reason else ""
        hint = (
            f"; `fleetcrew resume {pause.cluster or '--all-clusters'}` ends that"
            if pause.at
            else ""
        )
        where = pause.cluster or "the fleet"
        until = f" until {pause.until}" if pause.until else ""
        message = f"{pause.action} is paused in {where}{until} by {pause.by}{why}{hint}"
        return JobError(message, "Paused")

    def _entry_id(self, write: Write) -> str:
        """The same in every try of a job, so that a later try completes the entry of an earlier."""
        return str(
            uuid.uuid5(uuid.NAMESPACE_OID, f"{self.job}/{write.name}/{write.uid}{self.step}")
        )

    def _entry(self, write: Write) -> dict[str, str]:
        who = {"job": self.job, "by": self.sender, "cluster": self.cluster.name}
        return who | {"action": self.action} | asdict(write)

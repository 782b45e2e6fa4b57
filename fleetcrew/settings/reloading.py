"""The settings of a process that runs for long.

A process makes one `Reloader`, calls `start`, and reads `current` wherever it needs settings.
Whatever else it builds from settings or files, it keeps up to date in a step given to `follow`.
"""

import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import structlog
from pydantic.alias_generators import to_camel

from fleetcrew.documents import files
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import invalid
from fleetcrew.settings import coverage
from fleetcrew.settings.schema import Settings
from fleetcrew.settings.watching import SETTLE_SECONDS, Watched

_POLL_SECONDS = 0.5
_WAIT_STEP_SECONDS = 0.05

# Connections, listeners and pools are made from these, once. docs/reference/settings.md lists them.
RESTART_KEYS = (
    *(name for name in Settings.model_fields if name.startswith("redis_")),
    "tls_cert_file",
    "tls_key_file",
    "extender",
    "worker_concurrency",
    "worker_probe_file",
    "lua_pool_size",
    "lease_seconds",
    "log_level",
)

Subject = Literal["settings", "token", "certificate", "kubeconfig"]

log = structlog.get_logger(__name__)


class Problem(NamedTuple):
    subject: Subject
    cause: str


Step = Callable[[Settings], Iterable[Problem]]


class Reloader:
    def __init__(self, path: Path | None, load: Callable[[], Settings]) -> None:
        """Raises JobError if the settings are broken from the start."""
        # A pipe can be read only once.
        self._path = path.absolute() if path and path.is_file() else None
        self._load, self._is_first_read = load, True
        self._file = Watched([self._path] if self._path else [], self._read)
        if self._file.value is None:
            raise invalid(str(self._file.problem))
        self._is_first_read = False
        self._written: Settings = self._file.value
        self.current = self._written
        self.problems: frozenset[Problem] = frozenset()
        self._steps: list[Step] = []
        self._lock = threading.Lock()
        self._started_in: int | None = None

    def follow(self, step: Step) -> None:
        """Run a step now and at every poll. It gives the problems that it has at that time."""
        step(self.current)
        self._steps.append(step)

    def start(self) -> None:
        """Call it again in a forked child, which leaves the logging to its parent.

        A child polls even while it is idle, or it could miss the last good version of a file.
        """
        if self._started_in == os.getpid():
            return
        is_child, self._started_in = self._started_in is not None, os.getpid()
        if is_child:
            self._lock = threading.Lock()  # the parent's thread may have held it
        else:
            coverage.warn(self.current)
        threading.Thread(target=self._run, args=[is_child], name="reload", daemon=True).start()

    def refreshed(self) -> Settings:
        """Without waiting for the next poll. While nothing changes, it costs one `stat`."""
        with self._lock:
            self._file.refresh()
            if (written := self._file.value) and written is not self._written:
                kept = {key: getattr(self.current, key) for key in RESTART_KEYS}
                self.current = written.model_copy(update=kept).after(self.current)
                self._written = written
            return self.current

    def settled(self) -> Settings:
        """As `refreshed`, but it waits for a file that has only just been saved."""
        gives_up_at = time.monotonic() + 2 * SETTLE_SECONDS
        self.refreshed()
        while self._file.has_changed and time.monotonic() < gives_up_at:
            time.sleep(_WAIT_STEP_SECONDS)
            self.refreshed()
        return self.current

    def _read(self) -> Settings:
        if self._path and not self._is_first_read:
            documents = files.read(self._path, DocumentLimits())
            if all(document is None for document in documents):
                raise invalid(f"{self._path}: is empty; write {{}} to ask for the defaults")
        return self._load()

    def _run(self, is_child: bool) -> None:
        announced = self.current
        while True:
            time.sleep(_POLL_SECONDS)
            try:
                settings, before = self.refreshed(), self.problems
                self.problems = frozenset(self._poll(settings))
            except Exception:  # a bug in one poll must not end the revoking of tokens
                log.exception("reload.crashed")
                continue
            if not is_child:
                self._log_problems(before)
                if settings is not announced:
                    self._log_change(announced, settings)
            announced = settings

    def _poll(self, settings: Settings) -> list[Problem]:
        own = [Problem("settings", cause)] if (cause := self._file.problem) else []
        return own + [problem for step in self._steps for problem in step(settings)]

    def _log_problems(self, before: frozenset[Problem]) -> None:
        for problem in self.problems - before:
            log.error("reload.failed", file=problem.subject, cause=problem.cause)
        for subject in {old.subject for old in before} - {new.subject for new in self.problems}:
            log.info("reload.recovered", file=subject)

    def _log_change(self, old: Settings, new: Settings) -> None:
        if waiting := _differing(new, self._written, RESTART_KEYS):
            log.warning("settings.restart_needed", keys=waiting)
        if changed := _differing(old, new, Settings.model_fields):
            log.info("settings.reloaded", keys=changed)
        if coverage.warning(new) != coverage.warning(old):
            coverage.warn(new)


def _differing(one: Settings, other: Settings, keys: Iterable[str]) -> list[str]:
    return [to_camel(key) for key in keys if getattr(one, key) != getattr(other, key)]

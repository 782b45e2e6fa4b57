"""Child processes that are restarted when they die, and that never outlive us."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import structlog

from fleetcrew.errors import JobError

LOOPBACK = "127.0.0.1"

_POLL_SECONDS = 0.05
_RESTART_SECONDS = 1
_START_SECONDS = 120
_SET_PARENT_DEATH_SIGNAL = 1  # prctl(2)

log = structlog.get_logger(__name__)


def free_port() -> int:
    """A port for a server that starts within a minute.

    A connection is left in TIME_WAIT on it, so that the system offers it to nobody else meanwhile.
    """
    with socket.create_server((LOOPBACK, 0)) as listener:
        port: int = listener.getsockname()[1]
        with socket.create_connection((LOOPBACK, port)):
            listener.accept()[0].close()
        return port


def _die_with_parent() -> None:
    """Not SIGTERM: a worker would wait for ever to store its results in a Redis that is gone."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


@dataclass
class Part:
    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str] | None = None
    is_ready: Callable[[], bool] = lambda: True
    log_file: Path | None = None
    """Default: our own standard error."""

    def start(self) -> None:
        self._started_at = time.monotonic()
        with (
            self.log_file.open("ab") if self.log_file else contextlib.nullcontext(sys.stderr) as out
        ):
            # In a session of its own, so that Ctrl-C reaches only us and we choose the order.
            self._process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
                preexec_fn=_die_with_parent,
            )

    def wait_until_ready(self) -> None:
        while not self.is_ready():
            if (code := self._process.poll()) is not None:
                raise self._did_not_start(f"exited with {code}")
            if time.monotonic() - self._started_at > _START_SECONDS:
                raise self._did_not_start(f"was not ready in {_START_SECONDS} s")
            time.sleep(_POLL_SECONDS)

    def _did_not_start(self, problem: str) -> JobError:
        said = "see its log above"
        if self.log_file:
            said = " ".join(self.log_file.read_text(errors="replace").splitlines()[-3:])
        return JobError(f"{self.name} {problem}: {said}", "Unavailable")

    def restart_if_dead(self) -> None:
        code = self._process.poll()
        if code is not None and time.monotonic() - self._started_at > _RESTART_SECONDS:
            log.warning("part.restarting", part=self.name, exit_code=code)
            self.kill()
            self.start()

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def wait(self, deadline: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(max(deadline - time.monotonic(), 0))

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


def stop(parts: Iterable[Part], grace_seconds: float) -> None:
    deadline, parts = time.monotonic() + grace_seconds, list(parts)
    for part in parts:
        part.ask_to_stop()
    for part in parts:
        part.wait(deadline)
        part.kill()

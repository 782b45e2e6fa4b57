"""The parts of `fleetcrew up`, and the order in which they start and stop."""

import contextlib
import fcntl
import os
import secrets
import signal
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from fleetcrew.clusters.fleet import Fleet
from fleetcrew.errors import invalid
from fleetcrew.queue import names
from fleetcrew.settings import Settings, under_up
from fleetcrew.stack import supervisor, valkey
from fleetcrew.stack.supervisor import LOOPBACK, Part

# Together under the 10 s in which every process must be gone.
_JOB_GRACE_SECONDS = 6
_REDIS_GRACE_SECONDS = 2.5
_WATCH_SECONDS = 0.2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def default_data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "fleetcrew")


@dataclass
class Stack:
    settings: Settings
    environment: Mapping[str, str]
    """What the parts need to load the same settings."""
    folder: Path
    port: int
    flower_port: int
    workers: int
    log_file: Path | None = None
    _parts: list[Part] = field(default_factory=list)
    _servers: list[Part] = field(default_factory=list)

    @property
    def gateway_url(self) -> str:
        return f"{'https' if self.settings.tls_cert_file else 'http'}://{LOOPBACK}:{self.port}"

    @property
    def flower_url(self) -> str:
        return f"http://{LOOPBACK}:{self.flower_port}"

    @property
    def token_file(self) -> Path | None:
        """Where the token is that we made, if the settings have none."""
        return None if self.settings.tokens or self.settings.admin_token else self.folder / "token"

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Any of the stop signals raises KeyboardInterrupt inside."""
        with self._own_folder():
            _check_free(self.port, "--port")
            _check_free(self.flower_port, "--flower-port")
            _on_stop_signals(_interrupt)
            try:
                self._start()
                yield
            finally:
                _on_stop_signals(signal.SIG_IGN)
                supervisor.stop(self._parts, _JOB_GRACE_SECONDS)
                supervisor.stop(self._servers, _REDIS_GRACE_SECONDS)

    def supervise(self) -> None:
        """Restart whatever dies, until a stop signal comes."""
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                time.sleep(_WATCH_SECONDS)
                for part in (*self._servers, *self._parts):
                    part.restart_if_dead()

    @contextlib.contextmanager
    def _own_folder(self) -> Iterator[None]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (self.folder / "lock").open("w")
        except OSError as error:
            raise invalid(f"--data-dir: cannot use {self.folder}: {error.strerror}") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise invalid(f"--data-dir: another `fleetcrew up` uses {self.folder}") from None
            yield

    def _start(self) -> None:
        Fleet.of(self.settings)  # a broken kubeconfig stops the start
        shared = dict(self.environment)
        if not self.settings.redis_url:
            server, url = valkey.embedded(self.folder, self.log_file)
            _launch([server], self._servers)
            valkey.write_private(self.folder / "redis-url", f"{url}\n")
            shared["FLEETCREW_REDIS_URL"] = url
        workers = [
            self._worker(f"worker-{n + 1}", names.ALL_JOBS, shared) for n in range(self.workers)
        ]
        workers.append(self._worker("calls", names.CALLS, shared))
        watcher = self._probed("watcher", ["watcher"], shared)
        _launch([self._gateway(shared), *workers, watcher, self._flower(shared)], self._parts)

    def _part(self, name: str, arguments: list[str], environment: Mapping[str, str]) -> Part:
        # -P, or a checkout in the working directory would shadow the installed package.
        command = [sys.executable, "-P", "-m", "fleetcrew", *arguments]
        return Part(name, command, environment, log_file=self.log_file)

    def _gateway(self, shared: Mapping[str, str]) -> Part:
        environment = {**shared, under_up.VARIABLE: str(self.token_file or "")}
        if not self.settings.flower_url:
            environment["FLEETCREW_FLOWER_URL"] = self.flower_url
        if (token_file := self.token_file) and not token_file.exists():
            valkey.write_private(token_file, f"{secrets.token_urlsafe(32)}\n")
        part = self._part("gateway", ["gateway", "--port", str(self.port)], environment)
        part.is_ready = lambda: _listens(self.port)
        return part

    def _worker(self, name: str, queues: str, shared: Mapping[str, str]) -> Part:
        return self._probed(name, ["worker", "--queues", queues], shared)

    def _probed(self, name: str, arguments: list[str], shared: Mapping[str, str]) -> Part:
        probe_file = self.folder / f"{name}.alive"
        probe_file.unlink(missing_ok=True)
        environment = {**shared, "FLEETCREW_WORKER_PROBE_FILE": str(probe_file)}
        part = self._part(name, arguments, environment)
        if self._servers:  # someone else's Redis may be down, and that must not stop the start
            part.is_ready = probe_file.exists
        return part

    def _flower(self, shared: Mapping[str, str]) -> Part:
        part = self._part("flower", ["flower", "--port", str(self.flower_port)], shared)
        part.is_ready = lambda: _listens(self.flower_port)
        return part


def _launch(parts: list[Part], started: list[Part]) -> None:
    for part in parts:
        part.start()
        started.append(part)
    for part in parts:
        part.wait_until_ready()


def _listens(port: int) -> bool:
    with socket.socket() as caller:
        return caller.connect_ex((LOOPBACK, port)) == 0


def _check_free(port: int, flag: str) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise invalid(f"{flag}: cannot listen on port {port}: {reason}; choose another") from None


def _interrupt(_signal: int, _frame: FrameType | None) -> None:
    raise KeyboardInterrupt


def _on_stop_signals(handler: "signal._HANDLER") -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, handler)

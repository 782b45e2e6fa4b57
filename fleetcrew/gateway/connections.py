"""Accepts connections, and drops those that keep the gateway waiting.

uvicorn's `limit_concurrency` refuses requests but not sockets, and it has no limit on the time of
a TLS handshake or of a request's head. A full gateway drops the client that it has waited for
longest, since refusing the newest would let a flood lock out `/healthz`.
"""

import asyncio
import contextlib
import resource
import socket
import ssl
import time
from collections import Counter
from collections.abc import Callable

import structlog

from fleetcrew.gateway.services import Services

SLOWEST_BYTES_PER_SECOND = 1024
STOP_SERVING = "stop_serving"
"""In a request's state: a function after which its connection can be dropped as a waiting one."""

# For Redis, the settings' files and the sockets that are being closed.
_FILES_KEPT_FREE = 128
# The rest is for requests that are still arriving, `/healthz` among them.
_SERVED_SHARE = 0.75
_ACCEPTS_IN_A_ROW = 64
_SWEEP_SECONDS = 0.5
_REPORT_SECONDS = 60

log = structlog.get_logger(__name__)


class Connection:
    def __init__(self, accepted: socket.socket) -> None:
        self.socket = accepted
        self.transport: asyncio.Transport | None = None

    def abort(self) -> None:
        if self.transport and not self.transport.is_closing():
            self.transport.abort()
        else:  # asyncio is opening or closing it, and gives up when the socket fails
            with contextlib.suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)


ProtocolFactory = Callable[[Connection], asyncio.Protocol]


class Connections:
    """Of all listeners, since they share the process's open files."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._served: set[Connection] = set()
        self._deadlines: dict[Connection, float] = {}  # the longest wait comes first
        self._handshakes: set[asyncio.Task[None]] = set()
        self._limit = self._current_limit()
        self.refusals: Counter[str] = Counter()

    def wait_for(self, connection: Connection, bytes_to_read: int = 0) -> None:
        """The client's turn: it has to read our answer, and to send the next request's head."""
        self.forget(connection)
        seconds = self._services.settings.client_timeout_seconds
        seconds += bytes_to_read / SLOWEST_BYTES_PER_SECOND
        self._deadlines[connection] = time.monotonic() + seconds

    def serve(self, connection: Connection) -> bool:
        """Our turn, unless too many requests are being served."""
        if len(self._served) >= self._limit * _SERVED_SHARE:
            return False
        self._deadlines.pop(connection, None)
        self._served.add(connection)
        return True

    def forget(self, connection: Connection) -> None:
        self._served.discard(connection)
        self._deadlines.pop(connection, None)

    async def accept(
        self, listener: socket.socket, tls: ssl.SSLContext | None, factory: ProtocolFactory
    ) -> None:
        listener.setblocking(False)
        while True:
            for _ in range(_ACCEPTS_IN_A_ROW):
                try:
                    accepted, _address = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:  # most likely no file is left
                    self._drop_oldest()
                    await asyncio.sleep(0.01)
                    continue
                self.wait_for(connection := Connection(accepted))
                handshake = asyncio.create_task(self._shake_hands(connection, tls, factory))
                self._handshakes.add(handshake)
                handshake.add_done_callback(self._handshakes.discard)
                self._limit = self._current_limit()
                if len(self._served) + len(self._deadlines) > self._limit:
                    self._drop_oldest()
                    break
            await asyncio.sleep(0)

    async def sweep(self) -> None:
        """One timer for all, so a request pays for none. A flood logs one line a minute."""
        reports_at = 0.0
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            now = time.monotonic()
            for late in [each for each, deadline in self._deadlines.items() if deadline < now]:
                self._drop(late, "too_slow")
            if self.refusals and now >= reports_at:
                log.warning("gateway.clients_refused", limit=self._limit, **self.refusals)
                self.refusals.clear()
                reports_at = now + _REPORT_SECONDS

    def _current_limit(self) -> int:
        wanted = self._services.settings.max_connections
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if files == resource.RLIM_INFINITY:
            return wanted
        return min(wanted, max(files - _FILES_KEPT_FREE, files // 2))

    async def _shake_hands(
        self, connection: Connection, tls: ssl.SSLContext | None, factory: ProtocolFactory
    ) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: factory(connection), connection.socket, ssl=tls
            )
        except OSError:
            self.forget(connection)

    def _drop_oldest(self) -> None:
        if self._deadlines:
            self._drop(next(iter(self._deadlines)), "too_many_connections")

    def _drop(self, connection: Connection, reason: str) -> None:
        self.refusals[reason] += 1
        self.forget(connection)
        connection.abort()

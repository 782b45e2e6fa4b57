"""One deadline for a reply's headers. A socket's timeout starts anew with each byte that drips."""

import http.client
import io
import math
import socket
import time
from typing import Any

import urllib3


def impose(manager: urllib3.PoolManager) -> None:
    """Each kind of proxy has pools and connections of its own, so they are derived here."""

    def derived(pool: Any) -> type:
        plain = pool.ConnectionCls
        connection = type(plain.__name__, (plain,), {"response_class": _Response})
        return type(pool.__name__, (pool,), {"ConnectionCls": connection})

    pools = manager.pool_classes_by_scheme
    manager.pool_classes_by_scheme = {scheme: derived(pool) for scheme, pool in pools.items()}


class _Reader(io.RawIOBase):
    def __init__(self, raw: Any, gives_up_at: float) -> None:
        self._raw, self.gives_up_at = raw, gives_up_at

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        if time.monotonic() > self.gives_up_at:
            raise TimeoutError
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    """Also a proxy's reply to CONNECT. urllib3 has set the socket's timeout to the time left."""

    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self._reader = _Reader(self.fp.detach(), time.monotonic() + (sock.gettimeout() or math.inf))
        self.fp = io.BufferedReader(self._reader)

    def begin(self) -> None:
        super().begin()
        self._reader.gives_up_at = math.inf  # a watch's body has no end

"""uvicorn's HTTP, with the limits on a request's head that its fast parser lacks."""

import asyncio
from typing import Any

import httptools
from starlette.types import Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fleetcrew.gateway import extender, problems
from fleetcrew.gateway.connections import STOP_SERVING, Connection, Connections

_MAX_HEAD_BYTES = 32 << 10
# As Python objects, many short fields or requests take a hundred times their bytes.
_MAX_FIELDS = 128
_MAX_PIPELINED = 16
_TOO_LARGE = f"a request's head is at most {_MAX_HEAD_BYTES >> 10} KiB and {_MAX_FIELDS} fields"
_TOO_MANY = "the gateway serves too many requests (the setting maxConnections); try again shortly"


class _HeadTooLargeError(Exception):
    pass


class Protocol(HttpToolsProtocol):
    def __init__(self, all_open: Connections, own: Connection, **options: Any) -> None:
        super().__init__(app_state={}, **options)
        self._all, self._own = all_open, own
        self._routes, self.app = self.app, self._serve
        self._head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._own.transport = transport
        if certificate := transport.get_extra_info("peercert"):
            subject = dict(part for name in certificate["subject"] for part in name)
            self.app_state = {extender.COMMON_NAME: subject.get("commonName", "")}

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._unset_keepalive_if_required()
        self._all.forget(self._own)
        # The protocol is in a cycle of references, so its buffers would wait for the collector.
        self.app = self._routes
        self.pipeline.clear()
        self.cycle = None  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        if self.transport.is_closing():
            return
        try:
            self._parse(memoryview(data))
        except httptools.HttpParserUpgrade:
            pass  # the request is answered in HTTP/1.1
        except (_HeadTooLargeError, httptools.HttpParserError) as error:
            if isinstance(error.__context__ or error, _HeadTooLargeError):
                self._refuse("head_too_large", 431, _TOO_LARGE)
            else:
                self._refuse("not_http", 400, "the request is not valid HTTP")

    def _parse(self, data: memoryview) -> None:
        """In pieces, since the parser keeps an unfinished field to itself, however long."""
        while data:
            if not (room := _MAX_HEAD_BYTES - self._head_bytes):
                raise _HeadTooLargeError
            piece, data = data[:room], data[room:]
            self._head_bytes += len(piece)
            self.parser.feed_data(piece)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._field_bytes += len(name) + len(value)  # trailers count too
        if len(self.headers) >= _MAX_FIELDS or self._field_bytes > _MAX_HEAD_BYTES:
            raise _HeadTooLargeError
        super().on_header(name, value)

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= _MAX_PIPELINED:
            raise _HeadTooLargeError
        self._field_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._head_bytes = 0

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._head_bytes = 0

    def on_response_complete(self) -> None:
        if self.cycle and self.cycle.response_complete:
            self.cycle.body = bytearray()  # what a refused request had sent
        super().on_response_complete()

    def _refuse(self, reason: str, status: int, detail: str) -> None:
        self._all.refusals[reason] += 1
        self.transport.write(problems.as_bytes(status, detail))
        self.transport.close()

    def _wait_for_client(self, bytes_to_read: int = 0) -> None:
        if self.parser is not None:  # else the connection is lost
            self._all.wait_for(self._own, bytes_to_read)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def answer(message: Message) -> None:
            self._wait_for_client(len(message.get("body", b"")))
            await send(message)

        scope["state"][STOP_SERVING] = self._wait_for_client
        is_lost = self.parser is None
        if is_lost or self._all.serve(self._own) or scope["path"] == "/healthz":
            await self._routes(scope, receive, answer)
        else:
            self._all.refusals["too_many_requests"] += 1
            await problems.answer(503, "Unavailable", _TOO_MANY)(scope, receive, answer)

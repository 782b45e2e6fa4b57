"""Small local HTTP servers that misbehave on purpose."""

import contextlib
import itertools
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Answer(NamedTuple):
    status: int
    body: object = b""
    headers: dict = {}


class Asked(NamedTuple):
    method: str
    path: str
    headers: object
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _respond(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        asked = Asked(self.command, self.path, self.headers, sent)
        self.server.owner.asked.append(asked)
        if (answer := self.server.owner.answer(asked)) is None:
            self.close_connection = True
            return
        status, body, headers = answer
        if isinstance(body, Iterator):
            self._stream(status, body)
            return
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, status, chunks):
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in itertools.chain(chunks, [b""]):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def handle(self):
        with contextlib.suppress(OSError):  # tests kill the callers
            super().handle()

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _respond  # noqa: N815


class WebServer:
    """`answer` gives an Answer, or None to drop the connection."""

    def __init__(self, answer=None, tls=None):
        self.asked = []
        if answer:
            self.answer = answer
        ThreadingHTTPServer.request_queue_size = 128
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._server.shutdown()
        self._server.server_close()


class FaultyProxy(WebServer):
    """Stands before a real API server. `fault` may answer in its place; False lets it through."""

    def __init__(self, kube):
        self._kube = kube
        self.fault = lambda asked: False
        super().__init__()

    def answer(self, asked):
        answer = self.fault(asked)
        return self.forward(asked) if answer is False else answer

    def forward(self, asked):
        names = ("Authorization", "Accept", "Accept-Encoding", "Content-Type")
        reply = self._kube.pool.request(
            asked.method,
            # This proxy passes on whole answers, so a watch must end soon.
            self._kube.url + asked.path.replace("timeoutSeconds=60", "timeoutSeconds=1"),
            body=asked.body or None,
            headers={name: asked.headers[name] for name in names if name in asked.headers},
            decode_content=False,
        )
        kept = ("Content-Encoding", "Content-Type", "Retry-After")
        headers = {name: reply.headers[name] for name in kept if name in reply.headers}
        return Answer(reply.status, reply.data, headers)

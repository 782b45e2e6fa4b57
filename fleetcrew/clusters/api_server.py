"""HTTP to one API server, for one job: raw bytes, bounded in time."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import msgspec
import tenacity
import urllib3
from isal import isal_zlib  # twice as fast as zlib, and large lists come compressed

from fleetcrew.clusters import sessions
from fleetcrew.clusters.failures import NoAnswerError, RefusedError, SilenceError
from fleetcrew.settings import Cluster

if TYPE_CHECKING:
    from fleetcrew.clusters.credentials import Session

JSON = "application/json"

_MERGE_PATCH = "application/merge-patch+json"
_TRIES = 3
# A server that still sheds load after this many waits will not recover within a job.
_MAX_THROTTLED_TRIES = 20
_READ_BYTES = 1 << 20
_EXPLANATION_CHARACTERS = 400
_GZIP = 16 + isal_zlib.MAX_WBITS
_REMEDIES = {
    401: "the login has expired or is wrong; log in again",
    403: "grant the role that `fleetcrew rbac` prints",
}


@dataclass(frozen=True)
class Reply:
    request: str
    status: int
    body: bytes
    retry_after_seconds: float | None

    def explanation(self) -> str:
        """The server's own words. Overload and aggregated APIs answer in plain text."""
        try:
            said = str(msgspec.json.decode(self.body)["message"])
        except (ValueError, KeyError, TypeError, RecursionError):
            lines = self.body.decode(errors="replace").strip().splitlines()
            said = "; ".join(line for line in lines if not line.startswith("[+]"))
        return said[:_EXPLANATION_CHARACTERS]

    def refusal(self) -> RefusedError:
        message = f"{self.request} answered {self.status}: {self.explanation()}"
        remedy = _REMEDIES.get(self.status)
        return RefusedError(f"{message}; {remedy}" if remedy else message, self.status)


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, NoAnswerError) or (
        isinstance(error, RefusedError) and error.status >= 500
    )


class ApiServer:
    def __init__(self, cluster: Cluster, *, timeout_seconds: float, deadline: float) -> None:
        self._cluster = cluster
        self._timeout_seconds = timeout_seconds
        self._deadline = deadline

    def read(self, path: str, query: Mapping[str, str] | None = None, accept: str = JSON) -> bytes:
        """The body of a 200, after waiting out a 429 and retrying what may pass."""
        target = f"{path}?{urlencode(query)}" if query else path
        for attempt in tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=tenacity.stop_after_attempt(_TRIES)
            | tenacity.stop_before_delay(self.seconds_left()),
            wait=tenacity.wait_exponential(multiplier=0.1) + tenacity.wait_random(0, 0.2),
            reraise=True,
        ):
            with attempt:
                reply = self._get_unthrottled(target, accept)
                if reply.status != 200:
                    raise reply.refusal()
        return reply.body

    def _get_unthrottled(self, target: str, accept: str) -> Reply:
        for tries in range(1, _MAX_THROTTLED_TRIES + 1):
            reply = self.send("GET", target, accept=accept)
            wait = 1 if reply.retry_after_seconds is None else reply.retry_after_seconds
            if reply.status != 429 or wait >= self.seconds_left() or tries == _MAX_THROTTLED_TRIES:
                break
            time.sleep(wait)
        return reply

    def send(
        self,
        method: str,
        target: str,
        *,
        accept: str = JSON,
        body: object = None,
        timeout_seconds: float | None = None,
    ) -> Reply:
        """One request. A GET that answers 401 is repeated with a new login; a write never is."""
        patience = min(timeout_seconds or self._timeout_seconds, self.seconds_left())
        session = sessions.current(self._cluster, patience, rejected=None)
        reply = self._exchange(session, method, target, accept, body, patience)
        if reply.status == 401 and method == "GET":
            session = sessions.current(self._cluster, patience, rejected=session)
            reply = self._exchange(session, method, target, accept, body, patience)
        return reply

    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)

    @contextlib.contextmanager
    def stream(self, target: str, silence_seconds: float) -> Iterator[Iterable[bytes]]:
        """The lines of a watch, as they come."""
        session = sessions.current(self._cluster, self._timeout_seconds, rejected=None)
        request = f"GET {target.partition('?')[0]}"
        with _as_our_errors(request, session, silence_seconds):
            response = _open(session, "GET", target, {"Accept": JSON}, None, silence_seconds)
            try:
                if response.status != 200:
                    raise Reply(request, response.status, response.data, None).refusal()
                yield _lines(response)
            finally:
                response.close()
                response.release_conn()

    def _exchange(
        self,
        session: "Session",
        method: str,
        target: str,
        accept: str,
        body: object,
        patience: float,
    ) -> Reply:
        request = f"{method} {target.partition('?')[0]}"
        sent_as = _MERGE_PATCH if method == "PATCH" else JSON
        headers = {"Accept": accept, "Accept-Encoding": "gzip", "Content-Type": sent_as}
        gives_up_at = time.monotonic() + patience
        with _as_our_errors(request, session, patience):
            response = _open(session, method, target, headers, body, patience)
            content = _content(response, gives_up_at)
        retry_after = response.headers.get("Retry-After", "")
        wait = float(retry_after) if retry_after.isdecimal() else None
        return Reply(request, response.status, content, wait)


def _open(
    session: "Session",
    method: str,
    target: str,
    headers: dict[str, str],
    body: object,
    patience: float,
) -> urllib3.BaseHTTPResponse:
    return session.pool.urlopen(
        method,
        session.server + target,
        body=None if body is None else msgspec.json.encode(body),
        headers=session.headers | headers | {"User-Agent": "fleetcrew"},
        timeout=urllib3.Timeout(total=patience),
        retries=False,
        redirect=False,
        preload_content=False,
    )


@contextlib.contextmanager
def _as_our_errors(request: str, session: "Session", patience: float) -> Iterator[None]:
    try:
        yield
    except urllib3.exceptions.NewConnectionError as error:
        raise NoAnswerError(f"no connection to {session.server}: {error.__cause__}") from error
    except (urllib3.exceptions.TimeoutError, TimeoutError) as error:
        message = f"{request}: no answer from {session.server} in {round(patience, 1):g} s"
        raise SilenceError(message) from error
    except (urllib3.exceptions.HTTPError, OSError, isal_zlib.error) as error:  # type: ignore[misc]
        raise NoAnswerError(f"{request} to {session.server} failed: {error}") from error


def _lines(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    unfinished = b""
    while piece := response.read1(_READ_BYTES):
        *lines, unfinished = (unfinished + piece).split(b"\n")
        yield from filter(None, lines)


def _content(response: urllib3.BaseHTTPResponse, gives_up_at: float) -> bytes:
    """Read in pieces, since a socket's timeout does not stop a server that drips."""
    pieces = []
    try:
        while piece := response.read1(_READ_BYTES, decode_content=False):
            pieces.append(piece)
            if time.monotonic() > gives_up_at:
                raise TimeoutError
    except BaseException:
        response.close()
        raise
    finally:
        response.release_conn()
    content = b"".join(pieces)
    if response.headers.get("Content-Encoding", "").lower() == "gzip":
        return isal_zlib.decompress(content, _GZIP)
    return content

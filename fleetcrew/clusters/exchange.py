"""One HTTP exchange with an API server: raw bytes, bounded in time, and never repeated."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
import urllib3
from isal import isal_zlib  # twice as fast as zlib, and large lists come compressed

from fleetcrew.clusters.failures import NoAnswerError, RefusedError, SilenceError

if TYPE_CHECKING:
    from fleetcrew.clusters.credentials import Session

JSON = "application/json"
_MERGE_PATCH = "application/merge-patch+json"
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
    date: str = ""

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


def send(
    session: "Session", method: str, target: str, accept: str, body: object, patience: float
) -> Reply:
    request = _described(method, target)
    sent_as = _MERGE_PATCH if method == "PATCH" else JSON
    headers = {"Accept": accept, "Accept-Encoding": "gzip", "Content-Type": sent_as}
    gives_up_at = time.monotonic() + patience
    with _as_our_errors(request, session, patience):
        response = _open(session, method, target, headers, body, patience)
        content = _content(response, gives_up_at)
    retry_after = response.headers.get("Retry-After", "")
    wait = float(retry_after) if retry_after.isdecimal() else None
    return Reply(request, response.status, content, wait, response.headers.get("Date", ""))


@contextlib.contextmanager
def stream(session: "Session", target: str, silence_seconds: float) -> Iterator[Iterable[bytes]]:
    request = _described("GET", target)
    with _as_our_errors(request, session, silence_seconds):
        response = _open(session, "GET", target, {"Accept": JSON}, None, silence_seconds)
        try:
            if response.status != 200:
                raise Reply(request, response.status, response.data, None).refusal()
            yield _lines(response)
        finally:
            response.close()
            response.release_conn()


def _described(method: str, target: str) -> str:
    return f"{method} {target.partition('?')[0]}"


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

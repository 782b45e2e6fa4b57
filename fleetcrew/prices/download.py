"""The only place where a price list's address is asked."""

import gzip
import io
import ssl
import time
import zlib
from typing import TypeVar

import msgspec
import urllib3

from fleetcrew.clusters import proxies
from fleetcrew.clusters.failures import LoginError

T = TypeVar("T")

# Far above any list, so that only a wrong address meets it.
_MAX_BYTES = 128 << 20
_CHUNK_BYTES = 1 << 16
_SECONDS_A_FILE = 120
_MAX_WAIT_SECONDS = 60


class ListError(Exception):
    """A list could not be had, or cannot be believed."""


class _Retry(urllib3.Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        return min(super().parse_retry_after(retry_after), _MAX_WAIT_SECONDS)


_RETRY = _Retry(
    total=4,
    connect=1,
    read=1,
    other=0,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=1,
    raise_on_status=False,
)


class Downloader:
    """For one update. A file that serves several regions is asked for once, even if that fails."""

    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._tls = ssl.create_default_context()
        self._shared: dict[str, bytes | ListError] = {}

    def shared(self, url: str) -> bytes:
        if url not in self._shared:
            try:
                self._shared[url] = self.get(url)
            except ListError as error:
                self._shared[url] = error
        if isinstance(found := self._shared[url], ListError):
            raise found
        return found

    def get(self, url: str) -> bytes:
        try:
            body = self._body(url)
            # AWS serves some files gzipped without saying so.
            if body.startswith(b"\x1f\x8b"):
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(_MAX_BYTES + 1)
        except urllib3.exceptions.MaxRetryError as error:
            raise ListError(f"{_shown(url)} did not answer: {error.reason}") from error
        except (urllib3.exceptions.ProtocolError, EOFError) as error:
            raise ListError(f"{_shown(url)}: the reply was cut short") from error
        except (urllib3.exceptions.HTTPError, OSError, ValueError, zlib.error, LoginError) as error:
            raise ListError(f"{_shown(url)} could not be read: {error}") from error
        if len(body) > _MAX_BYTES:
            raise ListError(f"{_shown(url)}: the reply has over {_MAX_BYTES >> 20} MiB")
        return body

    def _body(self, url: str) -> bytes:
        with proxies.pool(url, None, self._tls) as pool:
            reply = pool.request(
                "GET",
                url,
                headers={"Accept-Encoding": "gzip", "User-Agent": "fleetcrew"},
                timeout=self._timeout_seconds,
                retries=_RETRY,
                redirect=False,
                preload_content=False,
            )
            try:
                if reply.status != 200:
                    moved = "; redirects are not followed" if reply.get_redirect_location() else ""
                    raise ListError(f"{_shown(url)} answered {reply.status}{moved}")
                body, deadline = bytearray(), time.monotonic() + _SECONDS_A_FILE
                while len(body) <= _MAX_BYTES and (chunk := reply.read1(_CHUNK_BYTES)):
                    body += chunk
                    if time.monotonic() > deadline:
                        raise ListError(f"{_shown(url)} took over {_SECONDS_A_FILE} s")
                return bytes(body)
            finally:
                reply.close()


def decoded(body: bytes, shape: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(body, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise ListError(f"the format of {what} has changed: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise ListError(f"{what} is cut short, or is not JSON") from None


def _shown(url: str) -> str:
    """A mirror's query may hold a signature."""
    return url.partition("?")[0]

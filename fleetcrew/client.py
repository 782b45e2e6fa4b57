"""`fleetcrew.Client`: jobs through a gateway."""

import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from fleetcrew.documents import json_text
from fleetcrew.errors import JobError, invalid

_LONGEST_WAIT_SECONDS = 60
# Shorter than the idle timeout of common proxies.
_RUN_WAIT_SECONDS = 25
_ANSWER_SECONDS = 30
_RETRY_SECONDS = 0.5


class Gateway:
    """The gateway's routes as JSON calls. Private: programs use Client."""

    def __init__(self, url: str, token: str | None) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise invalid("gateway: expected a URL such as http://127.0.0.1:8080, with no user")
        self._url = url.rstrip("/")
        self._proxy = None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {_header_text('token', token.strip())}"

    def call(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        wait: float = 0,
    ) -> dict[str, Any]:
        asked = {key: value for key, value in (query or {}).items() if value is not None}
        if wait:
            asked["wait"] = f"{wait:.3f}"
        try:
            # A new connection each time: a POST on one that is just closing cannot be repeated.
            with (
                urllib3.proxy_from_url(self._proxy)
                if self._proxy
                else urllib3.PoolManager() as pool
            ):
                reply = pool.request(
                    method,
                    f"{self._url}{path}?{urlencode(asked)}".removesuffix("?"),
                    body=body,
                    headers={**self._headers, **(headers or {})},
                    timeout=wait + _ANSWER_SECONDS,
                    retries=False,
                    redirect=False,
                )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = error.__cause__ or error
            message = f"no gateway answers at {self._url}: {cause}; check the URL and that it runs"
            raise JobError(message, "Unavailable") from error
        return self._answer(reply)

    def _answer(self, reply: urllib3.BaseHTTPResponse) -> dict[str, Any]:
        try:
            answer = dict(reply.json())
            if reply.status in (200, 202):
                return answer
            raise JobError(answer["detail"], answer["code"])
        except (ValueError, KeyError, TypeError):
            message = f"{self._url} answered {reply.status}, and not as a gateway; check the URL"
            raise JobError(message, "Unavailable") from None


def _header_text(name: str, text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise invalid(f"{name}: use printable ASCII characters only")
    return text


class Client:
    """Sends jobs to a gateway. Safe to share between threads. Every method raises JobError."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self._gateway = Gateway(url, token)

    def submit(
        self, kind: str, request: dict[str, Any], *, idempotency_key: str | None = None
    ) -> dict[str, Any]:
        """Queue a job and give its record. The same key again gives the same job."""
        headers = {}
        if idempotency_key is not None:
            headers["Idempotency-Key"] = _header_text("idempotency_key", idempotency_key)
        path = f"/v1/jobs/{quote(kind, safe='')}"
        return self._gateway.call("POST", path, body=json_text.encode(request), headers=headers)

    def get(self, id: str, *, wait: float = 0) -> dict[str, Any]:  # noqa: A002 - the record's key
        """Give a job's record, after waiting up to `wait` seconds for it to end."""
        deadline = time.monotonic() + (wait or 0)
        while True:
            left = max(deadline - time.monotonic(), 0)
            path = f"/v1/jobs/{quote(id, safe='')}"
            job = self._gateway.call("GET", path, wait=min(left, _LONGEST_WAIT_SECONDS))
            if _has_ended(job) or left <= _LONGEST_WAIT_SECONDS:
                return job

    def cancel(self, id: str, *, wait: float = 0) -> dict[str, Any]:  # noqa: A002 - as in `get`
        """Cancel a job and give its record. One that has written ends once it has reported."""
        job = self._gateway.call("DELETE", f"/v1/jobs/{quote(id, safe='')}")
        return self.get(id, wait=wait) if wait and not _has_ended(job) else job

    def run(
        self, kind: str, request: dict[str, Any], *, timeout: float | None = 600
    ) -> dict[str, Any]:
        """Queue a job and give its result. After `timeout` seconds the job goes on without us."""
        return result_of(self, self.submit(kind, request), timeout)


def result_of(client: Client, job: dict[str, Any], timeout: float | None) -> dict[str, Any]:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while not _has_ended(job):
        if (left := deadline - time.monotonic()) <= 0:
            message = f"job {job['id']} is still {job['state']}; ask for it again by that id"
            raise JobError(message, "Timeout")
        try:
            job = client.get(job["id"], wait=min(left, _RUN_WAIT_SECONDS))
        except JobError as error:
            # The job is accepted, and outlives a restart of the gateway or of Redis.
            if error.code != "Unavailable" or deadline - time.monotonic() < _RETRY_SECONDS:
                raise
            time.sleep(_RETRY_SECONDS)
    if job["state"] == "failed":
        raise JobError(job["error"]["message"], job["error"]["code"])
    result: dict[str, Any] = job["result"]
    return result


def _has_ended(job: dict[str, Any]) -> bool:
    return job["state"] in ("succeeded", "failed")

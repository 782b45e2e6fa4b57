"""One API server, for one job: logs in, tries again what may pass, and keeps to a deadline."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from email.utils import parsedate_to_datetime
from urllib.parse import urlencode

import tenacity

from fleetcrew.clusters import exchange, sessions
from fleetcrew.clusters.exchange import JSON, Reply
from fleetcrew.clusters.failures import NoAnswerError, RefusedError
from fleetcrew.settings import Cluster

_TRIES = 3
# A server that still sheds load after this many waits will not recover within a job.
_MAX_THROTTLED_TRIES = 20

AroundRequest = Callable[[Cluster], AbstractContextManager[object]]
"""Entered for each request, with its login. It may refuse it with a SilenceError."""


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, NoAnswerError) or (
        isinstance(error, RefusedError) and error.status >= 500
    )


class ApiServer:
    def __init__(
        self,
        cluster: Cluster,
        *,
        timeout_seconds: float,
        deadline: float,
        around_request: AroundRequest = nullcontext,
    ) -> None:
        self._around_request = around_request
        self._cluster = cluster
        self._timeout_seconds = timeout_seconds
        self._deadline = deadline
        self._last_date = ""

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
        with self._around_request(self._cluster):
            session = sessions.current(self._cluster, patience, rejected=None)
            reply = exchange.send(session, method, target, accept, body, patience)
            if reply.status == 401 and method == "GET":
                session = sessions.current(self._cluster, patience, rejected=session)
                reply = exchange.send(session, method, target, accept, body, patience)
        self._last_date = reply.date or self._last_date
        return reply

    def last_answered_at(self) -> float | None:
        """In whole seconds on the server's own clock, which also stamps its objects."""
        try:
            return parsedate_to_datetime(self._last_date).timestamp()
        except (ValueError, OverflowError):
            return None

    def address(self) -> str:
        """Where the kubeconfig now points."""
        return sessions.current(self._cluster, self._timeout_seconds, rejected=None).server

    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)

    def stream(
        self, target: str, silence_seconds: float
    ) -> AbstractContextManager[Iterable[bytes]]:
        """The lines of a watch, as they come."""
        session = sessions.current(self._cluster, self._timeout_seconds, rejected=None)
        return exchange.stream(session, target, silence_seconds)

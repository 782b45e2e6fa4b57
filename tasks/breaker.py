"""A circuit breaker for each cluster, so that those that do not answer hold no slots.

A request that is overdue only raises a suspicion, which a probe settles: one small request, from a
thread that holds no slot. Silence is judged by time alone, so it does not matter whether the
login, the name lookup, the connection, the headers or the body hangs.
"""

import contextlib
import functools
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import redis
import structlog

from fleetcrew.clusters.failures import ClusterError, SilenceError
from fleetcrew.errors import JobError
from fleetcrew.kube import times
from fleetcrew.settings import Cluster, Settings
from fleetcrew.state.silences import Silence, Silences

_OVERDUE_SECONDS = 2
_TICK_SECONDS = 0.25
# Per cluster and process. Only probes that outlast their timeout ever reach this.
_MAX_PROBES = 4
# Unlike /readyz it needs the cluster's storage, as jobs do. A refusal is an answer too.
_PROBE = "/api/v1/nodes?limit=1"
_FROM_A_PROXY = (502, 504)

log = structlog.get_logger(__name__)

_probes: defaultdict[str, threading.Semaphore] = defaultdict(
    lambda: threading.Semaphore(_MAX_PROBES)
)


class Breaker:
    """One job's view of the breakers. It asks Redis about a cluster again only after a delay."""

    def __init__(self, client: redis.Redis, settings: Settings) -> None:
        self._client = client
        self._timeout_seconds = settings.request_timeout_seconds
        self._overdue_seconds = min(_OVERDUE_SECONDS, self._timeout_seconds / 2)
        self._known: dict[str, Silence | None] = {}

    @functools.cached_property
    def _silences(self) -> Silences:
        return Silences(self._client, self._timeout_seconds)

    def seconds_to_wait(self, cluster: Cluster, job: str) -> float:
        """Before the job begins. After that, it runs or its requests are refused."""
        silence = self._look(cluster, job)
        return silence.wait_seconds if silence else 0

    @contextlib.contextmanager
    def around_request(self, cluster: Cluster) -> Iterator[None]:
        try:
            silence = self._known[cluster.name]
        except KeyError:
            silence = self._look(cluster)
        if silence and silence.is_confirmed:
            raise SilenceError(_described(silence))
        suspect = functools.partial(self._suspect, cluster, time.monotonic())
        with _alarms(os.getpid()).after(self._overdue_seconds, suspect):
            yield

    def _look(self, cluster: Cluster, job: str | None = None) -> Silence | None:
        silence = self._known[cluster.name] = self._silences.of(cluster.name, job)
        self._probe_if_due(cluster, silence)
        return silence

    def _suspect(self, cluster: Cluster, asked_at: float) -> None:
        # However late this alarm is, the probe gets half a timeout.
        overdue_seconds = min(time.monotonic() - asked_at, self._timeout_seconds / 2)
        self._probe_if_due(cluster, self._silences.suspect(cluster.name, overdue_seconds))
        self._known.pop(cluster.name, None)

    def _probe_if_due(self, cluster: Cluster, silence: Silence | None) -> None:
        if silence and silence.must_probe and _probes[cluster.name].acquire(blocking=False):
            threading.Thread(target=self._probe, args=(cluster, silence), daemon=True).start()

    def _probe(self, cluster: Cluster, silence: Silence) -> None:
        try:
            if fault := self._slow_fault(cluster):
                self._silences.explain(cluster.name, fault)
                if not silence.cause:
                    log.warning("cluster.silent", cluster=cluster.name, cause=fault)
            else:
                self._silences.end(cluster.name)
                if silence.is_confirmed:
                    log.info("cluster.answers", cluster=cluster.name)
        finally:
            _probes[cluster.name].release()

    def _slow_fault(self, cluster: Cluster) -> str | None:
        """A quick failure holds no slot, so jobs may meet it themselves."""
        from fleetcrew.clusters import credentials  # noqa: F401  slow, and no fault of the cluster
        from fleetcrew.clusters.api_server import ApiServer

        server = ApiServer(cluster, timeout_seconds=self._timeout_seconds, deadline=math.inf)
        started_at = time.monotonic()
        try:
            reply = server.send("GET", _PROBE)
            fault = str(reply.refusal()) if reply.status in _FROM_A_PROXY else None
        except (ClusterError, JobError) as error:
            fault = str(error)
        return fault if time.monotonic() - started_at >= self._overdue_seconds else None


def _described(silence: Silence) -> str:
    cause = f" ({silence.cause})" if silence.cause else ""
    return (
        f"silent since {times.rfc3339(silence.since)}{cause}, so this job's request was not sent; "
        f"it is tried again for the first job after {times.rfc3339(silence.next_probe_at)}"
    )


class _Alarms:
    """One thread for all requests, since a timer for each would slow the quick ones."""

    def __init__(self) -> None:
        self._due_at: dict[Callable[[], None], float] = {}
        threading.Thread(target=self._run, name="alarms", daemon=True).start()

    @contextlib.contextmanager
    def after(self, seconds: float, ring: Callable[[], None]) -> Iterator[None]:
        self._due_at[ring] = time.monotonic() + seconds
        try:
            yield
        finally:
            self._due_at.pop(ring, None)

    def _run(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            for ring, due_at in self._due_at.copy().items():
                if due_at <= time.monotonic() and self._due_at.pop(ring, None) is not None:
                    try:
                        ring()
                    except Exception:  # the thread must outlive a bug in one alarm
                        log.exception("alarm.crashed")


@functools.cache
def _alarms(_pid: int) -> _Alarms:
    """By process, since a fork copies no thread."""
    return _Alarms()

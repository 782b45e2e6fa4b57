"""Keeps one type of one cluster in the mirror: lists it, and then watches it turn by turn.

Each turn reads the clock, asks the server for its latest version, and watches. Once the watch has
caught up, the copy is proven up to the time at which the turn began.
"""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

import redis
import structlog

from fleetcrew.clusters import watch
from fleetcrew.clusters.api_server import ApiServer
from fleetcrew.clusters.failures import ClusterError, LoginError, RefusedError
from fleetcrew.clusters.live import LiveCluster
from fleetcrew.errors import JobError
from fleetcrew.model.packed import Copy
from fleetcrew.settings import Cluster, Settings
from fleetcrew.state import clock
from fleetcrew.state.mirror.tables import CopyLostError, NoRoomError, Proof, Writer

# A server sends a bookmark 2 s before a watch ends, so a turn cannot be shorter.
_TURN_SECONDS = 3
# A proof comes at most two turns after its time. The rest is for a slow network.
_FRESH_SECONDS = 10
_PROBE_SECONDS = 4
_UNSERVED_SECONDS = 20
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 5
_REFUSED_RETRY_SECONDS = 20
_NO_ROOM_SECONDS = 300
# Lists take at most a fifth of the time. The rest doubles while no watch that follows one works.
_REST_AFTER_A_LIST = 4
_LONGEST_REST_SECONDS = 300

log = structlog.get_logger(__name__)


class Follower:
    def __init__(
        self,
        client: redis.Redis,
        holder: str,
        cluster: Cluster,
        settings: Settings,
        new_copy: Callable[[], Copy[Any]],
        *,
        is_optional: bool = False,
    ) -> None:
        self._client, self._holder, self._name = client, holder, cluster.name
        timeout = settings.request_timeout_seconds
        self._server = ApiServer(cluster, timeout_seconds=timeout, deadline=math.inf)
        self._new_copy, self._is_optional = new_copy, is_optional
        self._lock = threading.Lock()
        """Between this thread and the publisher's: for the copy, the writer and the proof."""
        self._copy, self._proof = new_copy(), Proof(0, 0)
        self._writer: Writer | None = None
        self._version = self._address = ""
        self._turn_began_at = self._may_list_at = -math.inf
        self._has_unschedulable, self._futile_lists = False, 0
        self._stopping = threading.Event()
        self._log = log.bind(cluster=cluster.name, type=self._copy.listing.api_type.plural)
        self.changed_at = self.proven_until = -math.inf
        """Of what has been published, on this process's clock."""
        threading.Thread(target=self._run, name=f"follow {cluster.name}", daemon=True).start()

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() < self.proven_until + _FRESH_SECONDS

    def stop(self) -> None:
        self._stopping.set()

    def take_unschedulable(self) -> bool:
        """Whether a pod that has been published since the last call has turned so."""
        found, self._has_unschedulable = self._has_unschedulable, False
        return found

    def publish(self) -> None:
        with self._lock:
            if (writer := self._writer) is None:
                return
            copy, proof, began_at = self._copy, self._proof, self._turn_began_at
            changes = copy.take_changes()
            has_news, copy.has_news = copy.has_news, False
            has_unschedulable, copy.has_new_unschedulable = copy.has_new_unschedulable, False
        try:
            writer.update(changes, proof)
        except BaseException as error:  # whatever it is, these changes are lost
            self._give_up(writer, error)
            if isinstance(error, CopyLostError | JobError):
                return
            raise
        self.proven_until = began_at if proof.fresh_until else -math.inf
        self._has_unschedulable |= has_unschedulable
        if has_news:
            self.changed_at = time.monotonic()

    def _give_up(self, writer: Writer | None, cause: BaseException) -> None:
        with self._lock:
            if self._writer is writer:
                self._writer, self.proven_until = None, -math.inf
        if isinstance(cause, NoRoomError):
            self._may_list_at = time.monotonic() + _NO_ROOM_SECONDS
        self._log.warning("mirror.lost", cause=str(cause))

    def _run(self) -> None:
        pause, problem = _FIRST_RETRY_SECONDS, ""
        while not self._stopping.is_set():
            try:
                self._take_a_turn()
            except Exception as error:
                if problem != (problem := str(error)):
                    is_known = isinstance(error, ClusterError | CopyLostError | JobError)
                    self._log.warning("watch.broken", cause=problem, exc_info=not is_known)
                self._stopping.wait(self._after(error) or pause)
                pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
            else:
                if problem and not self._futile_lists:
                    self._log.info("watch.recovered")
                    pause, problem = _FIRST_RETRY_SECONDS, ""

    def _after(self, error: Exception) -> float | None:
        """Take back the copy's freshness. Gives a pause, if the cause will not pass by itself."""
        with self._lock:
            self._proof = Proof(self._proof.observed_at, 0)
        status = error.status if isinstance(error, RefusedError) else None
        if status == watch.GONE or not isinstance(error, ClusterError):
            self._version = ""
        if isinstance(error, NoRoomError):
            return _NO_ROOM_SECONDS
        is_refused = isinstance(error, LoginError) or status in (401, 403, 404)
        return _REFUSED_RETRY_SECONDS if is_refused else None

    def _take_a_turn(self) -> None:
        if self._writer is None or not self._version:
            self._stopping.wait(max(self._may_list_at - time.monotonic(), 0))
        if self._stopping.is_set():
            return
        began_at, now = time.monotonic(), clock.now_through_outages(self._client)
        if (latest := self._latest_version()) is None:
            self._show_as_unserved(now)
            return
        # A server whose storage was restored would be silent until it reached our version again.
        is_another = self._server.address() != self._address or watch.is_before(
            latest, self._version
        )
        if self._writer is None or not self._version or is_another:
            self._list(latest, now)
            return
        for event in watch.events(self._server, self._copy.listing, self._version, _TURN_SECONDS):
            with self._lock:
                if self._writer is None or self._stopping.is_set():
                    return
                if event.kind is watch.Kind.CAUGHT_UP:
                    self._proof, self._turn_began_at = Proof(now, now + _FRESH_SECONDS), began_at
                    self._futile_lists = 0
                elif event.kind is watch.Kind.PUT:
                    self._copy.put(event.item)
                else:
                    self._copy.remove(event.item)
            self._version = event.version
        # A proxy may end every watch at once.
        self._stopping.wait(max(began_at + _FIRST_RETRY_SECONDS - time.monotonic(), 0))

    def _latest_version(self) -> str | None:
        """None if the type is not served."""
        try:
            return watch.latest_version(self._server, self._copy.listing.api_type, _PROBE_SECONDS)
        except RefusedError as error:
            if self._is_optional and error.status == 404:
                return None
            raise

    def _show_as_unserved(self, now: float) -> None:
        self._version = ""
        proof = Proof(now, now + _UNSERVED_SECONDS + _FRESH_SECONDS)
        self._switch_to(self._new_copy(), proof, is_served=False)
        self._stopping.wait(_UNSERVED_SECONDS)

    def _list(self, latest: str, now: float) -> None:
        self._version, self._address = "", self._server.address()
        with self._lock:
            self._proof = Proof(self._proof.observed_at, 0)
        copy, version = self._new_copy(), ""
        watch.require_permission(self._server, copy.listing, latest, _PROBE_SECONDS)
        began_at = time.monotonic()
        try:
            for page in LiveCluster(self._name, self._server).pages(copy.listing):
                if self._stopping.is_set():
                    return
                version = page.metadata.resource_version
                for item in page.items or ():
                    copy.put(item)
        finally:
            ended_at = time.monotonic()
            rest = _REST_AFTER_A_LIST * max(ended_at - began_at, 0.1) * 2**self._futile_lists
            self._may_list_at = ended_at + min(rest, _LONGEST_REST_SECONDS)
            self._futile_lists = min(self._futile_lists + 1, 10)
        if not version:
            raise ClusterError("its list has no resourceVersion to watch from")
        self._turn_began_at = began_at
        self._switch_to(copy, Proof(now, now + _FRESH_SECONDS), is_served=True)
        self._version = version
        self._log.info("mirror.listed", seconds=round(ended_at - began_at, 3))

    def _switch_to(self, copy: Copy[Any], proof: Proof, *, is_served: bool) -> None:
        with self._lock:
            self._writer = None
        writer = Writer(self._client, self._name, self._holder, copy.tables, is_served=is_served)
        writer.begin(copy.take_changes(), proof)
        copy.has_news = True
        with self._lock:
            self._copy, self._writer, self._proof = copy, writer, proof

"""A copy of all objects of one type, which a thread keeps current where there is no mirror."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import structlog

from fleetcrew.clusters import watch
from fleetcrew.clusters.api_server import ApiServer
from fleetcrew.clusters.failures import ClusterError, RefusedError
from fleetcrew.clusters.live import LiveCluster
from fleetcrew.errors import JobError
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.values import ApiType
from fleetcrew.settings import Cluster

T = TypeVar("T")

# The server ends a watch after this long, so one that stays silent for longer is dead.
_WATCH_SECONDS = 60
_RETRY_SECONDS = 0.5
_ABSENT_RECHECK_SECONDS = 10

log = structlog.get_logger(__name__)


class WatchedCopy(Generic[T]):
    """Each object is held as what `digest` makes of it. A type that is not served is empty."""

    def __init__(
        self,
        cluster: Cluster,
        timeout_seconds: float,
        api_type: ApiType,
        digest: Callable[[dict[str, Any]], T | None],
    ) -> None:
        self._name, self._api_type, self._digest = cluster.name, api_type, digest
        self._server = ApiServer(cluster, timeout_seconds=timeout_seconds, deadline=math.inf)
        self._listing = Listing(api_type, dict[str, Any])
        self._by_name: dict[str, T] = {}
        self._version: str | None = None
        self._is_current = threading.Event()
        self._is_closed = False
        self._problem = "it is still being read"
        threading.Thread(target=self._keep, name=f"watch {api_type.plural}", daemon=True).start()

    def current(self, deadline: float) -> dict[str, T]:
        if not self._is_current.wait(max(deadline - time.monotonic(), 0)):
            message = (
                f"cluster {self._name!r}: {self._api_type.plural} are not synced: {self._problem}"
            )
            raise JobError(message, "ClusterUnavailable")
        return self._by_name.copy()

    def close(self) -> None:
        """Its thread ends with the watch that is open."""
        self._is_closed = True

    def _keep(self) -> None:
        while not self._is_closed:
            try:
                if self._version is None:
                    self._list()
                if self._version is None:
                    time.sleep(_ABSENT_RECHECK_SECONDS)
                else:
                    self._watch(self._version)
            except (ClusterError, JobError, ValueError) as error:
                self._is_current.clear()
                self._problem = str(error)
                log.warning(
                    "watch.broken", cluster=self._name, type=self._api_type.kind, cause=str(error)
                )
                if isinstance(error, RefusedError | ValueError):  # 410 above all
                    self._version = None
            time.sleep(_RETRY_SECONDS)

    def _list(self) -> None:
        cluster, by_name, version = LiveCluster(self._name, self._server), dict[str, T](), None
        if cluster.serves(self._api_type):
            for page in cluster.pages(self._listing):
                version = page.metadata.resource_version
                for item in page.items or ():
                    self._store(by_name, item)
        self._by_name, self._version = by_name, version
        self._is_current.set()

    def _watch(self, version: str) -> None:
        if not self._is_current.is_set():
            watch.require_permission(self._server, self._listing, version, _WATCH_SECONDS)
            self._is_current.set()
        for event in watch.events(self._server, self._listing, version, _WATCH_SECONDS):
            if event.item is not None:
                self._store(self._by_name, event.item, is_deleted=event.kind is watch.Kind.REMOVED)
            self._version = event.version

    def _store(
        self, by_name: dict[str, T], item: dict[str, Any], *, is_deleted: bool = False
    ) -> None:
        name = Fields(item).at("metadata").text("name")
        if is_deleted or (digested := self._digest(item)) is None:
            by_name.pop(name, None)
        else:
            by_name[name] = digested

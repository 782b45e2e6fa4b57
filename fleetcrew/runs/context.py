"""What one job knows besides its request."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from fleetcrew import validation
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.documents import files
from fleetcrew.errors import JobError, invalid, quoted, within
from fleetcrew.jobs.request import Request
from fleetcrew.jobs.result import ClusterResult, Record
from fleetcrew.kube import object_lists, times
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.model.source import Source
from fleetcrew.runs.kinds import Kind
from fleetcrew.settings import Cluster, Settings

if TYPE_CHECKING:
    from fleetcrew.clusters.api_server import AroundRequest
    from fleetcrew.clusters.live import LiveCluster

R = TypeVar("R", bound=Request)

# Reading stops this far into a job's time, so that it fails with a cause before it is killed.
_READING_SHARE = 0.95


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


@dataclass(slots=True)
class Context:
    settings: Settings
    fleet: Fleet | None = None
    """Default: that of the settings."""
    progress: Callable[[str], None] = lambda _done: None
    """Told what has been done so far, in words."""
    started_at: float = field(default_factory=time.monotonic)
    given_keys: frozenset[str] = frozenset()
    """The keys that the request gave itself, before its cluster's defaults."""
    around_request: "AroundRequest" = nullcontext
    mirrored: "Callable[[LiveCluster], Source]" = lambda cluster: cluster
    """Gives a live cluster's source. Only workers have a mirror."""
    before_reading_others: Callable[[], None] = lambda: None
    """Told when the result may show more than the job's own cluster."""
    _sources: dict[str, Source] = field(default_factory=dict)
    _live: "dict[str, LiveCluster]" = field(default_factory=dict)

    def whole_fleet(self) -> Fleet:
        if self.fleet is None:
            self.fleet = Fleet.of(self.settings)
        return self.fleet

    def cluster(self, name: str) -> Cluster:
        return self.whole_fleet().named(name)

    def parse(self, kind: Kind[R], given: Any) -> R:
        if not isinstance(given, dict):
            raise invalid(f"a request is a JSON object, not {quoted(given)}")
        if not (name := given.get("cluster")) or not isinstance(name, str):
            return validation.parse(kind.request, given)
        own = _present(given)
        self.given_keys = frozenset(own)
        defaults = self.cluster(name).defaults.get(kind.name, {})
        for key in kind.request.merged_with_defaults:
            if isinstance(own.get(key), dict) and isinstance(defaults.get(key), dict):
                own[key] = defaults[key] | _present(own[key])
        return validation.parse(kind.request, given | defaults | own)

    def would_write(self, kind: Kind[R], given: Any) -> bool:
        """By these settings, which may not be those of the worker that runs the request."""
        try:
            return self.parse(kind, given).writes
        except JobError:
            return False  # its job reports the fault

    def open(self, request: Request) -> Source:
        if request.cluster is None:
            return Snapshot(request.objects or [])
        return self.source(self.cluster(request.cluster))

    def source(self, cluster: Cluster) -> Source:
        if cluster.snapshot:
            return self._saved(cluster)
        if cluster.name not in self._sources:
            self._sources[cluster.name] = self.mirrored(self.live(cluster))
        return self._sources[cluster.name]

    def stamped(self, result: Record) -> Record:
        """With the time of the oldest copy that the job has answered from, if there was one."""
        moments = [each.observed_at for each in self._sources.values() if each.observed_at]
        if not (moments and isinstance(result, ClusterResult)):
            return result
        return replace(result, observed_at=times.rfc3339(min(moments)))

    def _saved(self, cluster: Cluster) -> Snapshot:
        assert cluster.snapshot
        try:
            documents = files.read(cluster.snapshot, self.settings.document_limits)
            with within(str(cluster.snapshot)):
                return Snapshot(object_lists.of_saved(documents))
        except JobError as error:
            raise JobError(f"cluster {cluster.name!r}: {error}", "ClusterUnavailable") from None

    def live(self, cluster: Cluster) -> "LiveCluster":
        """The same one each time, so that a job asks discovery once."""
        if cluster.name not in self._live:
            self._live[cluster.name] = self._connected(cluster)
        return self._live[cluster.name]

    def _connected(self, cluster: Cluster) -> "LiveCluster":
        from fleetcrew.clusters.api_server import ApiServer
        from fleetcrew.clusters.live import LiveCluster

        server = ApiServer(
            cluster,
            timeout_seconds=self.settings.request_timeout_seconds,
            deadline=self.started_at + self.settings.job_timeout_seconds * _READING_SHARE,
            around_request=self.around_request,
        )
        return LiveCluster(cluster.name, server, self.progress)

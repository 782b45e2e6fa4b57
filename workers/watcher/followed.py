"""A cluster that this watcher holds: its followers, and the jobs that their news call for."""

import functools
import math
import time
import uuid

import redis
import structlog

from fleetcrew.documents import json_text
from fleetcrew.errors import JobError
from fleetcrew.jobs.hints import published
from fleetcrew.model import packed
from fleetcrew.queue import connection, intake
from fleetcrew.queue.scripting import milliseconds
from fleetcrew.settings import Cluster, Settings
from fleetcrew.state import clock, windows

from .follower import Follower

_STATUS_SECONDS = 10
_SERIES = "(watcher)"
_SENDER = f"schedule:{_SERIES}"

log = structlog.get_logger(__name__)


class FollowedCluster:
    def __init__(
        self, client: redis.Redis, holder: str, cluster: Cluster, settings: Settings
    ) -> None:
        self._client, self.cluster, self.settings = client, cluster, settings
        follow = functools.partial(Follower, client, holder, cluster, settings)
        self._nodes, self._pods = follow(packed.NodeCopy), follow(packed.PodCopy)
        self._followers = [self._nodes, self._pods] + [
            follow(functools.partial(packed.ObjectCopy, api_type), is_optional=True)
            for api_type in published.TYPES
        ]
        self._status_due_at = self._reported_until = -math.inf
        log.info("watcher.follows", cluster=cluster.name)

    def stop(self) -> None:
        for follower in self._followers:
            follower.stop()
        log.info("watcher.leaves", cluster=self.cluster.name)

    def publish(self) -> None:
        for follower in self._followers:
            follower.publish()
        try:
            self._open_window()
            self._queue_status()
        except redis.RedisError as error:
            log.debug("watcher.waiting", cause=connection.described(error))
        except JobError as error:
            log.warning("watcher.not_queued", cluster=self.cluster.name, cause=str(error))

    def _open_window(self) -> None:
        """If this fails, a sweep finds the pod."""
        if self._pods.take_unschedulable() and (provider := self.cluster.provider):
            options = {"uid": str(uuid.uuid4()), "mode": provider.mode, "sender": _SENDER}
            windows.trigger(self._client, self.settings, self.cluster, **options)

    def _queue_status(self) -> None:
        """A change is reported at once, and again if the copy was not yet proven to hold it.

        The first result bears the earlier time, and may yield to one that a job has listed since.
        """
        counted = (self._nodes, self._pods)
        if time.monotonic() < self._status_due_at or not all(each.is_fresh for each in counted):
            return
        if max(each.changed_at for each in counted) <= self._reported_until:
            return
        self._status_due_at = time.monotonic() + _STATUS_SECONDS
        proven_until = min(each.proven_until for each in counted)
        if intake.accept(self._client, self.settings, self._status_job()).queued:
            self._reported_until = proven_until

    def _status_job(self) -> intake.NewJob:
        """A schedule's slot, so that only the latest success is kept, and none piles up."""
        name, every_ms = self.cluster.name, milliseconds(_STATUS_SECONDS)
        now_ms = milliseconds(clock.now(self._client))
        remember_ms = 2 * every_ms + milliseconds(self.settings.job_retention_seconds)
        return intake.NewJob(
            kind="status",
            request=json_text.encode({"cluster": name}),
            cluster=name,
            sender=_SENDER,
            may_write=False,
            slot=intake.Slot(
                f"{_SERIES}:{name}", now_ms - now_ms % every_ms, every_ms, remember_ms
            ),
        )

"""Exclusive use of something, by one try of one job, for a limited time."""

import uuid

import redis

from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds

_lease = Script("lease", package=__package__)


class Holder:
    def __init__(self, client: redis.Redis, job: str) -> None:
        self._client, self._job = client, job
        self.token = f"{job} {uuid.uuid4()}"
        """What a lease's key holds while it is ours. A guard checks that before a write."""

    def take(self, key: str, seconds: float) -> bool:
        options = {
            "key": key,
            "holder": self.token,
            "job": self._job,
            "lease_ms": milliseconds(seconds),
        }
        return bool(until_it_works(lambda: _lease(self._client, **options)))

    def release(self, key: str) -> None:
        until_it_works(lambda: _lease(self._client, key=key, holder=self.token, release=True))

"""Which workers are alive. One that stops in good order leaves, so only the dead show as down."""

from typing import Any

import redis

from fleetcrew.queue.scripting import Script, milliseconds

_KEY = "fleetcrew:workers"
# One that has died without leaving is reported as down for this long, as a watcher is.
_REMEMBERED_SECONDS = 900

_report = Script("worker_alive", package=__package__)


def report(client: redis.Redis, name: str, seconds: float) -> None:
    """The worker counts as alive for so long."""
    lasts_ms, remembered_ms = milliseconds(seconds), milliseconds(_REMEMBERED_SECONDS)
    _report(client, key=_KEY, name=name, lasts_ms=lasts_ms, remembered_ms=remembered_ms)


def leave(client: redis.Redis, name: str) -> None:
    client.zrem(_KEY, name)


def known(client: redis.Redis, now: float) -> dict[str, bool]:
    """Whether each is alive."""
    found: Any = client.zrange(_KEY, 0, -1, withscores=True)
    return {name.decode(): until_ms >= milliseconds(now) for name, until_ms in found}

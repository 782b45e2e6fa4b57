"""Which watcher follows which cluster. Those with the same fleet share it evenly."""

from collections.abc import Sequence
from typing import Any

import redis
import xxhash

from fleetcrew.queue.scripting import Script, milliseconds

_WATCHERS = "fleetcrew:watchers"
# One that has died without leaving is reported as down for this long.
_REMEMBERED_SECONDS = 900

_script = Script("mirror_leases", package="fleetcrew.state")


def key(cluster: str) -> str:
    return f"fleetcrew:mirror:{cluster}:lease"


def renew(client: redis.Redis, holder: str, clusters: Sequence[str], seconds: float) -> set[str]:
    """Gives the clusters that the holder may follow for so long."""
    return _call(client, holder, clusters, lease_ms=milliseconds(seconds))


def leave(client: redis.Redis, holder: str, clusters: Sequence[str]) -> None:
    _call(client, holder, clusters, is_leaving=True)


def watchers(client: redis.Redis, now: float) -> dict[str, bool]:
    """Whether each is alive."""
    found: Any = client.zrange(_WATCHERS, 0, -1, withscores=True)
    return {name.decode(): until_ms >= milliseconds(now) for name, until_ms in found}


def _call(client: redis.Redis, holder: str, clusters: Sequence[str], **options: Any) -> set[str]:
    held = _script(
        client,
        holder=holder,
        leases=list(map(key, clusters)),
        watchers=_WATCHERS,
        fleet=xxhash.xxh3_64_hexdigest(" ".join(clusters).encode()),
        fleet_of=f"{_WATCHERS}:",
        remembered_ms=milliseconds(_REMEMBERED_SECONDS),
        **options,
    )
    return {clusters[position - 1] for position in held}

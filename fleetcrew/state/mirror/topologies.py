"""The mirror's topologies for the extender. A process reads only those that have changed."""

from typing import Any

import msgspec
import redis

from fleetcrew.jobs.hints import published
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.kube.values import ApiType
from fleetcrew.model import packed
from fleetcrew.state.mirror import tables

_Read = dict[bytes, tuple[bytes, Topology | None]]
"""By node: an object's version, and what it says."""

_read: dict[tuple[str, ApiType], _Read] = {}


def current(client: redis.Redis, cluster: str) -> dict[str, Topology] | None:
    """None unless the mirror is fresh."""
    names = [packed.tables_of(api_type)[1] for api_type in published.TYPES]
    reading = tables.read(client, cluster, names)
    if not (reading and reading.standing.is_fresh):
        return None
    known: dict[str, Topology] = {}
    for api_type, versions in zip(published.TYPES, reading.tables, strict=True):
        if (read := _refreshed(client, cluster, api_type, versions)) is None:
            return None
        known = {node.decode(): found for node, (_, found) in read.items() if found} | known
    return known


def _refreshed(
    client: redis.Redis, cluster: str, api_type: ApiType, versions: packed.Table
) -> _Read | None:
    before = _read.get((cluster, api_type), {})
    read = {node: entry for node, entry in before.items() if versions.get(node) == entry[0]}
    if changed := [node for node in versions if node not in read]:
        try:
            rows = tables.rows(client, cluster, packed.tables_of(api_type)[0], changed)
        except redis.RedisError:
            return None
        if not all(rows):
            return None
        for node, row in zip(changed, rows, strict=True):
            item = msgspec.json.decode(row, type=dict[str, Any])
            read[node] = versions[node], published.read(api_type, item)
    _read[cluster, api_type] = read
    return read

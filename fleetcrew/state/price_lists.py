"""The price lists in Redis, through which every worker's cache comes to hold the same ones.

A container's cache is its own and is lost with it. Either side restores what the other has lost.
"""

import msgspec
import redis

from fleetcrew.prices import cache
from fleetcrew.prices.cache import Cache, Region

KIND = "prices"
"""Of the internal job that downloads the lists that are due."""
QUEUE = "status"

_KEY = "fleetcrew:price-lists"
_KEPT_SECONDS = 90 * 86400


def exchange(client: redis.Redis, own: Cache) -> None:
    """Each side gets the newer list of each region. The next exchange mends a lost race."""
    stored = filter(None, map(cache.decode, _stored(client)))
    theirs = {Region(each.cloud, each.region): each for each in stored}
    ours = {Region(each.cloud, each.region): each for each in own.lists()}
    for region, each in ours.items():
        if each.is_newer_than(theirs.get(region)):
            with client.pipeline() as writes:
                writes.hset(_KEY, str(region), msgspec.json.encode(each))
                writes.expire(_KEY, _KEPT_SECONDS)
                writes.execute()
    for region, each in theirs.items():
        if each.is_newer_than(ours.get(region)):
            own.put(each)


def _stored(client: redis.Redis) -> list[bytes]:
    return [text.encode() if isinstance(text, str) else text for text in client.hvals(_KEY)]

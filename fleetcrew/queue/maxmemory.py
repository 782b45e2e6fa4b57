"""A Redis that is over `maxmemory`. It takes no new jobs, but what ends the others must go on."""

import itertools
from collections.abc import Sequence

import redis

from fleetcrew.queue.scripting import Script

_write = Script("write")


def write(client: redis.Redis, *commands: Sequence[str | bytes | float]) -> None:
    """Like a transaction, but one that a full Redis takes too. Not for new work."""
    _write(client, *itertools.chain(*commands), lengths=[len(command) for command in commands])

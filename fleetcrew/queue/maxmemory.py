"""A Redis that is over `maxmemory`. It takes no new jobs, but what ends the others must go on."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import redis
from redis.commands import CoreCommands

from fleetcrew.queue import keys
from fleetcrew.queue.scripting import Script

# Time for whoever waits for a job to fetch its result.
_SPARED_MS = 30_000

_write = Script("write")
_shed = Script("shed", uses=("delivery", "shares", "records"))


def write(client: redis.Redis, *commands: Sequence[str | bytes | float]) -> None:
    """Like a transaction, but one that a full Redis takes too. Not for new work."""
    _write(client, *itertools.chain(*commands), lengths=[len(command) for command in commands])


class _Transaction(CoreCommands):
    def __init__(self, client: redis.Redis) -> None:
        self._client = client
        self._commands: list[Sequence[Any]] = []

    def execute_command(self, *command: Any, **_: Any) -> Any:
        self._commands.append(command)
        return self

    def execute(self) -> None:
        write(self._client, *self._commands)


def transaction(client: redis.Redis) -> Any:
    """`write`, with the methods of a pipeline."""
    return _Transaction(client)  # type: ignore[abstract]


def is_refusal(error: redis.ResponseError) -> bool:
    """Redis 6 wraps it in an error of the script."""
    return isinstance(error, redis.OutOfMemoryError) or "-OOM " in str(error)


@contextlib.contextmanager
def unless_reached() -> Iterator[None]:
    """For a write that we can do without."""
    try:
        yield
    except redis.ResponseError as error:
        if not is_refusal(error):
            raise


def is_reached(client: redis.Redis) -> bool:
    """Raises if Redis refuses writes for another reason."""
    try:
        client.set(keys.NOTHING, "", xx=True)
    except redis.OutOfMemoryError:
        return True
    return False


def shed(client: redis.Redis) -> int:
    """Drop ended jobs until Redis has room, since a result may be larger than its request was."""
    dropped = 0
    while more := _shed(client, spared_ms=_SPARED_MS):
        dropped += more
    return dropped

"""Pages through hashes that a sorted set indexes by microsecond, newest first."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import redis

T = TypeVar("T")

Record = Mapping[str, bytes | None]

_BATCH = 200
# A filter that matches little gives a short page and a cursor, not a long wait.
_MAX_SCANNED = 20_000


@dataclass(frozen=True)
class Index:
    key: str
    record_prefix: str
    fields: Sequence[str]

    def page(
        self,
        client: redis.Redis,
        pick: Callable[[str, Record], T | None],
        size: int,
        cursor: int | None,
        oldest: int = 0,
    ) -> tuple[list[T], int | None]:
        """What `pick` makes of the records that it wants, and where the next page starts."""
        picked: list[T] = []
        for scanned, (position, name, record) in enumerate(
            self._records(client, cursor, oldest), 1
        ):
            if (found := pick(name, record)) is not None:
                if len(picked) == size:
                    return picked, position + 1
                picked.append(found)
            if scanned == _MAX_SCANNED:
                return picked, position
        return picked, None

    def _records(
        self, client: redis.Redis, before: int | None, oldest: int
    ) -> Iterator[tuple[int, str, Record]]:
        while True:
            newest = "+inf" if before is None else f"({before}"
            batch: Any = client.zrevrangebyscore(
                self.key, newest, oldest, 0, _BATCH, withscores=True
            )
            reads = client.pipeline(transaction=False)
            for name, _ in batch:
                reads.hmget(self.record_prefix + name.decode(), self.fields)
            for (name, position), values in zip(batch, reads.execute(), strict=True):
                before = int(position)
                yield before, name.decode(), dict(zip(self.fields, values, strict=True))
            if len(batch) < _BATCH:
                return

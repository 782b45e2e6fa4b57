"""The arguments of one run, on their way into Lua.

Most scripts read a few fields of a large object. A map or list under a key that the script does
not name therefore stays in Python, and an empty table stands in for it (see deferred.lua).
"""

import re
from collections.abc import Sequence
from typing import Any

from fleetcrew.lua import values

# These read a table without asking its metatable, so they would find a stand-in empty.
_RAW_READERS = frozenset(["next", "unpack", "_G"])
# So does the iterator of `ipairs`, if a script can get hold of it: anywhere but in a plain loop.
_LOOSE_IPAIRS = re.compile(r"\bipairs\b(?!\s*\([^()]*\)\s*do\b)")


def may_defer(source: str, words: frozenset[str]) -> bool:
    return words.isdisjoint(_RAW_READERS) and not _LOOSE_IPAIRS.search(source)


def load(lua: Any, value: Any, defer: values.Defer | None = None) -> Any:
    """Only while the memory limit is lifted: reaching it in here aborts the process."""
    plain = values.for_lua(value, 0, defer)
    return lua.table_from(plain, recursive=True) if type(plain) in values.CONTAINERS else plain


class Arguments:
    __slots__ = ("_deferred", "_lua", "_numbers", "_words", "loaded", "stand_ins")

    def __init__(
        self, lua: Any, given: Sequence[Any], words: frozenset[str], *, defers: bool
    ) -> None:
        self._lua = lua
        self._words = words
        self._deferred: list[Any] = []
        self._numbers: dict[Any, int] = {}
        self.loaded: list[Any] = []
        defer = self._stand_in if defers else None
        for value in given:
            self.loaded.append(load(lua, value, defer))
        self.stand_ins: Any = lua.table_from(self._numbers) if self._numbers else None

    def _stand_in(self, key: str, part: Any, level: int) -> Any:
        if key in self._words or not part:
            return values.for_lua(part, level, self._stand_in)
        values.check(part, level)
        self._deferred.append(part)
        stand_in = self._lua.table()
        self._numbers[stand_in] = len(self._deferred)
        return stand_in

    def load_deferred(self) -> Any:
        parts, self._deferred = self._deferred, []
        return load(self._lua, parts)

    def original(self, table: Any) -> Any:
        """The part that an empty table stands in for, or None if it is just an empty table."""
        number = self.stand_ins[table] if self._deferred else None
        return self._deferred[number - 1] if number else None

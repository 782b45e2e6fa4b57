"""JSON values into Lua, and Lua values back out."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from lupa.lua52 import lua_type

from fleetcrew.errors import JobError, invalid, quoted

MAX_VALUES = 250_000
MAX_TEXT_BYTES = 8 << 20
MAX_LEVELS = 200
# A table that was emptied still takes long to walk, and one result may hold it many times.
_MAX_READ_SECONDS = 5
# Above what any door lets through; this only stops a cycle in a caller's own objects.
_MAX_INPUT_LEVELS = 300

_Path = tuple[str, ...]
_REMOVED = object()


def script_error(message: str) -> JobError:
    return JobError(message, "ScriptError")


def for_lua(value: Any, level: int = 0) -> Any:
    """A copy that lupa can load: without nulls or shared parts, and with bytes for text."""
    if isinstance(value, str):
        return value.encode(errors="replace")
    if level > _MAX_INPUT_LEVELS:
        raise invalid(f"the object is nested more than {_MAX_INPUT_LEVELS} levels deep")
    if isinstance(value, dict):
        return {
            str(key).encode(errors="replace"): for_lua(item, level + 1)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [for_lua(item, level + 1) for item in value if item is not None]
    if isinstance(value, bool | float | None):
        return value
    if isinstance(value, int) and value.bit_length() < 1024:
        return float(value)
    raise invalid(f"{quoted(value)} is not a JSON value that Lua can hold")


def type_name(value: Any) -> str:
    names = {type(None): "nil", bool: "boolean", bytes: "string", int: "number", float: "number"}
    return names.get(type(value)) or str(lua_type(value))


class Reader:
    """Reads the values of one run, which share its limits.

    An empty table could be a map or a list. It takes the shape that a reference has at the
    same keys, and is removed where no reference has one.
    """

    def __init__(self, references: Sequence[Any] = ()) -> None:
        self._references = references
        self._values = self._text_bytes = 0
        self._deadline = time.monotonic() + _MAX_READ_SECONDS

    def read(self, value: Any) -> Any:
        """An empty table at the top is an empty map."""
        return self._value(value, (), level=0)

    def _value(self, value: Any, path: _Path, level: int) -> Any:
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        if isinstance(value, int | None):
            return value
        if isinstance(value, float):
            if not math.isfinite(value):
                raise _unfit(path, "a number that is not finite")
            return int(value) if value.is_integer() else value
        if lua_type(value) != "table":
            raise _unfit(path, f"a {lua_type(value)}")
        if level >= MAX_LEVELS:
            raise _unfit(path[:3], f"a cycle, or more than {MAX_LEVELS} levels")
        return self._table(self._entries(value), path, level)

    def _entries(self, table: Any) -> list[tuple[Any, Any]]:
        """Counted as they come, since each use of one long string is a new copy in Python."""
        entries = []
        for key, item in table.items():
            entries.append((key, item))
            self._values += 1
            self._text_bytes += len(key) if isinstance(key, bytes) else 0
            self._text_bytes += len(item) if isinstance(item, bytes) else 0
            if self._values > MAX_VALUES:
                raise script_error(f"the value has more than {MAX_VALUES:,} parts")
            if self._text_bytes > MAX_TEXT_BYTES:
                raise script_error(f"the value holds more than {MAX_TEXT_BYTES >> 20} MiB of text")
        if time.monotonic() > self._deadline:
            raise script_error(f"the value takes more than {_MAX_READ_SECONDS} s to read")
        return entries

    def _table(self, entries: list[tuple[Any, Any]], path: _Path, level: int) -> Any:
        if not entries:
            return self._empty(path) if level else {}
        key_types = {type(key) for key, _ in entries}
        if key_types == {bytes}:
            mapping = {}
            for key, item in sorted(entries, key=lambda entry: entry[0]):
                name = key.decode(errors="replace")
                if (value := self._value(item, (*path, name), level + 1)) is not _REMOVED:
                    mapping[name] = value
            return mapping
        by_position = dict(entries) if key_types == {int} else {}
        if by_position.keys() != set(range(1, len(entries) + 1)):
            raise _unfit(path, "a table whose keys are neither 1 to n nor all strings")
        items = [self._value(by_position[n], path, level + 1) for n in range(1, len(entries) + 1)]
        return [item for item in items if item is not _REMOVED]

    def _empty(self, path: _Path) -> Any:
        for shape in (dict, list):
            if (path, shape) in self._empty_in_references:
                return shape()
        return _REMOVED

    @cached_property
    def _empty_in_references(self) -> set[tuple[_Path, type]]:
        return {found for reference in self._references for found in _empties(reference, ())}


def _empties(value: Any, path: _Path) -> Iterator[tuple[_Path, type]]:
    if isinstance(value, dict | list) and not value:
        yield path, dict if isinstance(value, dict) else list
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _empties(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _empties(item, path)


def _unfit(path: _Path, what: str) -> JobError:
    place = f" under {quoted('.'.join(path))}" if path else ""
    return script_error(f"JSON cannot hold {what}{place}")

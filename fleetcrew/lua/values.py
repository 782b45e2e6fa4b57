"""JSON values into Lua, and Lua values back out."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from lupa.lua52 import lua_type

from fleetcrew.errors import JobError, invalid, quoted

MAX_VALUES = 250_000
MAX_TEXT_BYTES = 8 << 20
MAX_LEVELS = 200
# A table that was emptied still takes long to walk, and one result may hold it many times.
_MAX_READ_SECONDS = 5
# The CPU clock is a system call, which takes longer than reading a small table.
_TABLES_PER_LOOK_AT_THE_CLOCK = 16
# Above what any door lets through; this only stops a cycle in a caller's own objects.
_MAX_INPUT_LEVELS = 300

CONTAINERS = (dict, list)
Defer = Callable[[str, Any, int], Any]
"""Takes over a map or list under a key. It is given the key, the value and its level."""

_Path = tuple[str, ...]
_REMOVED = object()
_ODD_KEYS = "a table whose keys are neither 1 to n nor all strings"
_TYPE_NAMES = {type(None): "nil", bool: "boolean", bytes: "string", int: "number", float: "number"}


def script_error(message: str) -> JobError:
    return JobError(message, "ScriptError")


def for_lua(value: Any, level: int = 0, defer: Defer | None = None) -> Any:
    """A copy that lupa can load: without nulls or shared parts, and with bytes for text."""
    if isinstance(value, str):
        return value.encode("utf-8", "replace")
    if level > _MAX_INPUT_LEVELS:
        raise invalid(f"the object is nested more than {_MAX_INPUT_LEVELS} levels deep")
    if isinstance(value, dict):
        copy = {}
        for key, item in value.items():
            name = str(key).encode("utf-8", "replace")
            if type(item) is str:  # most values are, and a call for each would double the time
                copy[name] = item.encode("utf-8", "replace")
            elif defer and type(item) in CONTAINERS:
                copy[name] = defer(key, item, level + 1)
            elif item is not None:
                copy[name] = for_lua(item, level + 1)
        return copy
    if isinstance(value, list):
        return [for_lua(item, level + 1, defer) for item in value if item is not None]
    return _scalar_for_lua(value)


def _scalar_for_lua(value: Any) -> Any:
    if value is None or isinstance(value, (bool, float)):
        return value
    if isinstance(value, int) and value.bit_length() < 1024:
        return float(value)
    raise invalid(f"{quoted(value)} is not a JSON value that Lua can hold")


def check(container: Any, level: int) -> None:
    """Refuse what `for_lua` refuses, without making the copy."""
    for item in container.values() if type(container) is dict else container:
        if type(item) is str:
            continue
        if type(item) in CONTAINERS and level < _MAX_INPUT_LEVELS:
            check(item, level + 1)
        elif item is not None:
            for_lua(item, level + 1)


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value)) or str(lua_type(value))


class Reader:
    """Reads the values of one run, which share its limits.

    An empty table could be a map or a list. It takes the shape that a reference has at the
    same keys, and is removed where no reference has one. `original` gives the part of an
    argument that an empty table stands in for, if there is one.
    """

    def __init__(self, original: Callable[[Any], Any], references: Sequence[Any] = ()) -> None:
        self._original = original
        self._references = references
        self._values = self._text_bytes = self._tables = 0
        self._cpu_deadline: float | None = None

    def read(self, value: Any) -> Any:
        """An empty table at the top is an empty map."""
        return self._value(value, (), 0)

    def _value(self, value: Any, path: _Path, level: int) -> Any:
        kind = type(value)
        if kind is bytes:
            self._text_bytes += len(value)
            return value.decode("utf-8", "replace")
        if kind is float:
            if not math.isfinite(value):
                raise _unfit(path, "a number that is not finite")
            return int(value) if value.is_integer() else value
        if kind in _TYPE_NAMES:
            return value
        if lua_type(value) != "table":
            raise _unfit(path, f"a {lua_type(value)}")
        return self._table(value, path, level)

    def _table(self, table: Any, path: _Path, level: int) -> Any:
        self._enter(path, level)
        named, numbered = {}, {}
        for key, item in table.items():
            if type(key) is bytes:
                self._text_bytes += len(key)
                name = key.decode("utf-8", "replace")
                named[name] = self._value(item, (*path, name), level + 1)
            elif type(key) is int:
                numbered[key] = self._value(item, path, level + 1)
            else:
                raise _unfit(path, _ODD_KEYS)
            self._values += 1
            if self._values > MAX_VALUES or self._text_bytes > MAX_TEXT_BYTES:
                raise _too_large()
        if numbered:
            if named or (min(numbered), max(numbered)) != (1, len(numbered)):
                raise _unfit(path, _ODD_KEYS)
            return [numbered[n] for n in sorted(numbered) if numbered[n] is not _REMOVED]
        if named:
            return {name: named[name] for name in sorted(named) if named[name] is not _REMOVED}
        if (part := self._original(table)) is not None:
            return self._untouched(part, path, level)
        return self._empty(path) if level else {}

    def _untouched(self, part: Any, path: _Path, level: int) -> Any:
        """What a value would be after a trip through Lua, counted against the same limits."""
        if not isinstance(part, CONTAINERS):
            return self._value(for_lua(part), path, level)
        self._enter(path, level)
        before = self._values
        copy: Any
        if isinstance(part, dict):
            copy = self._untouched_map(part, path, level + 1)
        else:
            items = [self._untouched(item, path, level + 1) for item in part if item is not None]
            self._values += len(items)
            copy = [item for item in items if item is not _REMOVED]
        if self._values > MAX_VALUES or self._text_bytes > MAX_TEXT_BYTES:
            raise _too_large()
        return self._empty(path) if level and self._values == before else copy

    def _untouched_map(self, part: dict[Any, Any], path: _Path, level: int) -> dict[str, Any]:
        copy, count, size = {}, 0, 0
        for key in part:
            if not (type(key) is str and key.isascii()):
                part = {_as_in_lua(name): item for name, item in part.items() if item is not None}
                size = sum(len(name.encode()) - len(name) for name in part)
                break
        for key in sorted(part):
            item = part[key]
            if type(item) is str and item.isascii():
                copy[key] = item
                size += len(item)
            elif item is None:
                continue
            elif (item := self._untouched(item, (*path, key), level)) is not _REMOVED:
                copy[key] = item
            count += 1
            size += len(key)
        self._values += count
        self._text_bytes += size
        return copy

    def _enter(self, path: _Path, level: int) -> None:
        if level >= MAX_LEVELS:
            raise _unfit(path[:3], f"a cycle, or more than {MAX_LEVELS} levels")
        self._tables += 1
        if self._tables % _TABLES_PER_LOOK_AT_THE_CLOCK == 0:
            self._check_time()

    def _check_time(self) -> None:
        """CPU time, so that a busy machine does not fail a sound script."""
        used = time.thread_time()
        if self._cpu_deadline is None:
            self._cpu_deadline = used + _MAX_READ_SECONDS
        elif used > self._cpu_deadline:
            raise script_error(f"the value takes more than {_MAX_READ_SECONDS} s to read")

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


def _as_in_lua(key: object) -> str:
    return str(key).encode("utf-8", "replace").decode()


def _too_large() -> JobError:
    limits = f"{MAX_VALUES:,} parts or {MAX_TEXT_BYTES >> 20} MiB of text"
    return script_error(f"the value is larger than {limits}")


def _unfit(path: _Path, what: str) -> JobError:
    place = f" under {quoted('.'.join(path))}" if path else ""
    return script_error(f"JSON cannot hold {what}{place}")

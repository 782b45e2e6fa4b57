"""Typed reading of an object that must otherwise stay exactly as it is."""

from typing import Any

from fleetcrew.errors import JobError, invalid, quoted, within
from fleetcrew.kube import times


class Fields:
    """A mapping and its path. A null is absent, and a value of the wrong type is refused."""

    def __init__(self, raw: dict[str, Any], path: str = "") -> None:
        self.raw = raw
        self.path = path

    def __bool__(self) -> bool:
        return bool(self.raw)

    def has(self, key: str) -> bool:
        return self.raw.get(key) is not None

    def at(self, *keys: str) -> "Fields":
        """An absent mapping is an empty one."""
        found = self
        for key in keys:
            found = Fields(found._typed(key, dict, "a mapping") or {}, found._place(key))
        return found

    def each(self, key: str) -> list["Fields"]:
        listed = []
        for index, item in enumerate(self._typed(key, list, "a list") or []):
            if not isinstance(item, dict | None):
                raise self._wrong(f"{key}[{index}]", "a mapping", item)
            if item is not None:
                listed.append(Fields(item, self._place(f"{key}[{index}]")))
        return listed

    def text(self, key: str) -> str:
        return self._typed(key, str, "a string") or ""

    def flag(self, key: str) -> bool:
        return self._typed(key, bool, "true or false") or False

    def integer(self, key: str) -> int:
        value = self.raw.get(key)
        if isinstance(value, float) and value.is_integer():
            return int(value)
        if isinstance(value, bool):
            raise self._wrong(key, "an integer", value)
        return self._typed(key, int, "an integer") or 0

    def time(self, key: str) -> float:
        text = self.text(key)
        with within(self._place(key)):
            return times.parse(text)

    def _typed(self, key: str, expected: type, name: str) -> Any:
        value = self.raw.get(key)
        if value is not None and not isinstance(value, expected):
            raise self._wrong(key, name, value)
        return value

    def _place(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def _wrong(self, key: str, expected: str, value: object) -> JobError:
        return invalid(f"{self._place(key)}: expected {expected}, got {quoted(value)}")

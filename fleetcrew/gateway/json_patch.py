"""An RFC 6902 patch between two JSON values."""

from collections.abc import Iterator
from typing import Any


def between(old: Any, new: Any, path: str = "") -> Iterator[dict[str, Any]]:
    """Only `add`, `remove` and `replace`, and none that depends on one before it."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            inner = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
            if key not in new:
                yield {"op": "remove", "path": inner}
            elif key not in old:
                yield {"op": "add", "path": inner, "value": new[key]}
            else:
                yield from between(old[key], new[key], inner)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from between(*pair, f"{path}/{index}")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield {"op": "replace", "path": path, "value": new}

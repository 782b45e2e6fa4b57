"""YAML to JSON values and back.

Values are built from the parser's events, because PyYAML's composer recurses without a limit
and knows nothing of how much an alias adds.
"""

import json
from dataclasses import dataclass
from typing import Any

import yaml

from fleetcrew.documents import yaml_scalars
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import JobError, invalid, placed, quoted

_TAG_PREFIX = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", *(_TAG_PREFIX + name for name in ("str", "timestamp"))}
_OTHER_TAGS = {
    None,
    *(_TAG_PREFIX + name for name in ("int", "float", "bool", "null", "map", "seq")),
}
# So that aliases of one very long string count as the many values that they cost.
_CHARACTERS_PER_VALUE = 128


@dataclass(slots=True)
class _Node:
    value: Any
    size: int = 1
    height: int = 0


class _Reader:
    def __init__(self, text: str, limits: DocumentLimits) -> None:
        self._parser = yaml.CSafeLoader(text)
        self._limits = limits
        self._anchors: dict[str, _Node] = {}
        self._added_by_aliases = 0
        self._event: Any = None

    def documents(self) -> list[Any]:
        found = []
        try:
            while (event := self._next()) is not None:
                if isinstance(event, yaml.DocumentStartEvent):
                    self._anchors.clear()
                    found.append(self._node(self._next(), depth=0).value)
        except JobError as error:
            raise placed(error, f"line {self._event.start_mark.line + 1}") from None
        return found

    def _next(self) -> Any:
        self._event = self._parser.get_event()
        return self._event

    def _node(self, event: Any, depth: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, depth)
        if event.tag not in _OTHER_TAGS and event.tag not in _TEXT_TAGS:
            raise invalid(f"the tag {quoted(event.tag)} has no meaning in JSON; remove it")
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.tag in _TEXT_TAGS or (event.tag is None and event.style)
            value = event.value if is_text else yaml_scalars.read(event.value)
            node = _Node(value, size=1 + len(event.value) // _CHARACTERS_PER_VALUE)
        elif depth >= self._limits.nesting:
            raise self._limits.too_deep()
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._sequence(depth + 1)
        else:
            node = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str | None, depth: int) -> _Node:
        if anchor is None or (node := self._anchors.get(anchor)) is None:
            raise invalid(f"the alias {quoted(anchor)} follows no finished anchor of that name")
        self._added_by_aliases += node.size
        if self._added_by_aliases > self._limits.alias_values:
            raise invalid(
                f"YAML aliases add more than {self._limits.alias_values:,} values "
                "(the setting maxAliasValues)"
            )
        if depth + node.height > self._limits.nesting:
            raise self._limits.too_deep()
        return node

    def _child(self, parent: _Node, event: Any, depth: int) -> Any:
        child = self._node(event, depth)
        parent.size += child.size
        parent.height = max(parent.height, child.height + 1)
        return child.value

    def _sequence(self, depth: int) -> _Node:
        node = _Node([], height=1)
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            node.value.append(self._child(node, event, depth))
        return node

    def _mapping(self, depth: int) -> _Node:
        node = _Node({}, height=1)
        inherited: dict[str, Any] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if isinstance(event, yaml.ScalarEvent) and event.value == "<<" and not event.style:
                inherited = _merged(self._child(node, self._next(), depth)) | inherited
                continue
            key = _key(self._child(node, event, depth))
            if key in node.value:
                # Two `kubectl get -o yaml` outputs in one file would otherwise lose the first.
                raise invalid(
                    f"the key {quoted(key)} occurs twice; remove one, or put a line `---` "
                    "between two documents"
                )
            node.value[key] = self._child(node, self._next(), depth)
        if inherited:
            node.value = inherited | node.value
        return node


def _key(value: Any) -> str:
    if isinstance(value, dict | list):
        raise invalid("a key must be text; is this a template that was not rendered?")
    return value if isinstance(value, str) else json.dumps(value)


def _merged(sources: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise invalid("`<<` takes a mapping or a list of mappings")
        merged = source | merged
    return merged


def decode_all(text: str, limits: DocumentLimits) -> list[Any]:
    try:
        return _Reader(text, limits).documents()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml's own limit, met as it looks ahead
            raise limits.too_deep() from None
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise invalid(f"{line}not JSON or YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise invalid(f"not JSON or YAML: {error.reason}, at byte {error.position}") from None


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = '"' if yaml_scalars.needs_quotes(text) else None
    return dumper.represent_scalar(_TAG_PREFIX + "str", text, style)


_Dumper.add_representer(str, _represent_text)


def encode(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)

"""Finds a node by whatever an alert or a metric calls it."""

import re
from collections import defaultdict
from collections.abc import Iterable

from fleetcrew.errors import invalid, quoted
from fleetcrew.model.node import Node

_HOST = re.compile(r"\[(?P<bracketed>.*)\](?::[0-9]+)?|(?P<plain>[^:]*):[0-9]+")


class NodeDirectory:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.by_name = {node.name: node for node in nodes}
        self._by_address: dict[str, set[str]] = defaultdict(set)
        for node in self.by_name.values():
            for entry in node.status.addresses:
                self._by_address[entry.address].add(node.name)

    def matches(self, text: str) -> list[str]:
        host = text
        if parts := _HOST.fullmatch(text):
            host = parts["bracketed"] or parts["plain"] or ""
        for name in (text, host):
            if name in self.by_name:
                return [name]
        return sorted(self._by_address.get(host, ())) if host else []

    def chosen(self, text: str | None) -> list[Node]:
        if text is None:
            return list(self.by_name.values())
        if not (names := self.matches(text)):
            raise invalid(f"node: {quoted(text)} is no node's name or address")
        if len(names) > 1:
            raise invalid(f"node: {quoted(text)} is an address of {quoted(names)}; give a name")
        return [self.by_name[names[0]]]

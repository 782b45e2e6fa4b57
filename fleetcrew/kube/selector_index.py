"""Finds the label selectors that match a pod without trying each of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from fleetcrew.kube.selectors import LabelSelector

T = TypeVar("T")

_Label = tuple[str, str]


class SelectorIndex(Generic[T]):
    """Each selector is filed under one of the labels that it demands: the rarest."""

    def __init__(self, entries: Iterable[tuple[str | None, LabelSelector, T]]) -> None:
        """An entry is a namespace, or None for any; a selector; and what to give for a match."""
        listed = [(*entry, list(_demands(entry[1]))) for entry in entries]
        uses = Counter(
            (namespace, label)
            for namespace, _, _, demands in listed
            for alternatives in demands
            for label in alternatives
        )
        self._filed = defaultdict[tuple[str | None, _Label | None], list[tuple[LabelSelector, T]]](
            list
        )
        for namespace, selector, item, demands in listed:
            rarest = min(
                demands,
                key=lambda labels: sum(uses[namespace, each] for each in labels),
                default=(),
            )
            for label in rarest or [None]:
                self._filed[namespace, label].append((selector, item))

    def matching(self, namespace: str, labels: Mapping[str, str]) -> list[T]:
        return [
            item
            for scope in (namespace, None)
            for label in (None, *labels.items())
            for selector, item in self._filed.get((scope, label), ())
            if selector.matches(labels)
        ]


def _demands(selector: LabelSelector) -> Iterator[set[_Label]]:
    """A pod that matches has one label of each of these sets."""
    for label in selector.match_labels.items():
        yield {label}
    for expression in selector.match_expressions:
        if expression.operator == "In":
            yield {(expression.key, value) for value in expression.values}

"""The base of every job's result, and the parts that several kinds share."""

from collections.abc import Iterable

import msgspec


class Record(msgspec.Struct, rename="camel", frozen=True):
    """Results are stored, so a field that a later release adds needs a default."""


class SkippedNodePool(Record, frozen=True):
    name: str
    reason: str


class WhyPending(Record, frozen=True):
    """Pods that do not run on today's nodes, for the same cause."""

    pods: int
    first: str
    message: str


def merged(entries: Iterable[WhyPending]) -> list[WhyPending]:
    by_message: dict[str, WhyPending] = {}
    for each in sorted(entries, key=lambda entry: entry.first):
        earlier = by_message.get(each.message, WhyPending(0, each.first, each.message))
        by_message[each.message] = WhyPending(earlier.pods + each.pods, earlier.first, each.message)
    return list(by_message.values())

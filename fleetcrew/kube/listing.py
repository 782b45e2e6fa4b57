"""How a job asks for objects, so that a live cluster and a snapshot answer the same way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from fleetcrew.kube.values import ApiType

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Listing(Generic[T]):
    api_type: ApiType
    shape: type[T]
    namespace: str | None = None
    field_selector: str | None = None
    """Saves a server work. A snapshot ignores it, so the job must not rely on it."""
    skimmed_as: type[T] | None = None
    """A shape that is quicker to decode a page into, and that a source may give instead."""


class Source(Protocol):
    def reduce(self, listing: Listing[T], reducer: Callable[[Iterable[T]], R]) -> R:
        """Give the listed objects to `reducer`, which is called afresh if the list restarts."""

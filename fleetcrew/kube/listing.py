"""How a job asks for objects, so that a live cluster and a snapshot answer the same way."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from fleetcrew.kube.values import ApiType

T = TypeVar("T")


@dataclass(frozen=True)
class Listing(Generic[T]):
    api_type: ApiType
    shape: type[T]
    namespace: str | None = None
    field_selector: str | None = None
    label_selector: str | None = None
    """The two save a server work. A snapshot ignores them, so the job must not rely on them."""
    skimmed_as: type[T] | None = None
    """A shape that is quicker to decode a page into, and that a source may give instead."""

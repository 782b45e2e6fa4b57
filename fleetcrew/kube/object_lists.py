"""Objects as plain JSON, alone or in Lists, the way `kubectl get -o json` gives them."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from fleetcrew.errors import invalid, quoted
from fleetcrew.kube import values
from fleetcrew.kube.values import ApiType

# Lists within lists are one or two deep in practice; this only stops a cycle.
_MAX_LIST_NESTING = 200


class Item(msgspec.Struct, frozen=True, gc=False):
    """Hidden from the collector, which would walk a large snapshot again and again."""

    place: str
    api_version: Any
    kind: str
    body: dict[str, Any]

    def is_a(self, api_type: ApiType) -> bool:
        if not isinstance(self.api_version, str):
            raise invalid(f"{self.place}.apiVersion: {quoted(self.api_version)} is not a string")
        in_group = not self.api_version or values.group_of(self.api_version) == api_type.group
        return in_group and self.kind == api_type.kind

    def whole(self) -> dict[str, Any]:
        """The object, with the type that it may have taken from its list."""
        inherited = {"apiVersion": self.api_version} if self.api_version else {}
        return {**self.body, **inherited, "kind": self.kind}


def flatten(objects: Iterable[Any], place: str = "objects") -> Iterator[Item]:
    """Replace each list by its items, and skip nulls."""
    return _flatten(objects, place, item_type=("", ""), nesting=0)


def without_arrays(documents: Iterable[Any]) -> Iterator[Any]:
    """A document may be an array, as `jq .items` gives. Each of its items counts as a document."""
    for document in documents:
        yield from document if isinstance(document, list) else [document]


def of_documents(documents: Iterable[Any]) -> list[dict[str, Any]]:
    """The objects in a file."""
    return [item.whole() for item in flatten(without_arrays(documents), "documents")]


def of_saved(documents: list[Any]) -> list[dict[str, Any]]:
    """What a failed `kubectl get > FILE` leaves must not read as an empty cluster."""
    if all(document is None for document in documents):
        raise invalid("is empty; save one with `fleetcrew snapshot > FILE`")
    return of_documents(documents)


def _flatten(
    objects: Iterable[Any], place: str, item_type: tuple[Any, str], nesting: int
) -> Iterator[Item]:
    if nesting > _MAX_LIST_NESTING:
        raise invalid(f"objects: lists are nested more than {_MAX_LIST_NESTING} deep")
    for index, body in enumerate(objects):
        if body is None:
            continue
        item = _item(body, f"{place}[{index}]", item_type)
        if not (item.kind.endswith("List") and "items" in body):
            yield item
        elif isinstance(body["items"], list):
            inner_type = (item.api_version, item.kind.removesuffix("List"))
            yield from _flatten(body["items"], f"{item.place}.items", inner_type, nesting + 1)
        elif body["items"] is not None:
            raise invalid(f"{item.place}.items: expected an array, got {quoted(body['items'])}")


def _item(body: Any, place: str, item_type: tuple[Any, str]) -> Item:
    if not isinstance(body, dict):
        raise invalid(f"{place}: expected a Kubernetes object or List, got {quoted(body)}")
    api_version, kind = body.get("apiVersion"), body.get("kind")
    if kind is None or kind == "":
        api_version, kind = item_type
    if not kind or not isinstance(kind, str):
        raise invalid(f"{place}: needs a `kind`, such as Node or Pod")
    return Item(place, "" if api_version is None else api_version, kind, body)

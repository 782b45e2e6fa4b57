"""Slim structs over Kubernetes JSON: each names only the fields that a job reads."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from fleetcrew.errors import hint, invalid, quoted

T = TypeVar("T")

_layout: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)

DEFAULT_NAMESPACE = "default"


class Value(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    """Decoded JSON has no cycles, so the collector need not track a large list of these."""


class Metadata(Value, frozen=True):
    name: str = ""
    namespace: str = ""


class FullMetadata(Metadata, frozen=True):
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    creation_timestamp: str = ""
    deletion_timestamp: str = ""


class Condition(Value, frozen=True):
    type: str = ""
    status: str = ""


class Object(Value, frozen=True):
    metadata: Metadata = Metadata()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace or DEFAULT_NAMESPACE


class ApiType(Value, frozen=True):
    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def convert(value: object, shape: type[T], *, refuse_unknown: bool = False) -> T:
    """Read JSON values into a struct. A null field is absent, and a wrong type is refused."""
    if not refuse_unknown:
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError:
            pass  # nulls are rare, so they are looked for only now
    try:
        return msgspec.convert(_without_nulls(value, _layout(shape), refuse_unknown), shape)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).replace("`", "").partition(" - at $")
        problem = problem[0].lower() + problem[1:]
        raise invalid(f"{path.lstrip('.')}: {problem}" if path else problem) from None


def decode(text: bytes | msgspec.Raw, shape: type[T]) -> T:
    """`convert`, from JSON text."""
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError:  # perhaps only a null, which the slower way allows
        return convert(msgspec.json.decode(text), shape)


def _without_nulls(value: Any, layout: inspect.Type, refuse_unknown: bool) -> Any:
    match layout, value:
        case inspect.UnionType(types=[present, *_]), _:
            return _without_nulls(value, present, refuse_unknown)
        case inspect.CollectionType(item_type=item), list():
            return [_without_nulls(element, item, refuse_unknown) for element in value]
        case inspect.DictType(value_type=inspect.StrType()), dict():
            return {key: text for key, text in value.items() if text is not None}
        case inspect.DictType(value_type=item), dict():
            return {key: _without_nulls(part, item, refuse_unknown) for key, part in value.items()}
        case inspect.StructType(fields=fields), dict():
            known = {field.encode_name: field.type for field in fields}
            if refuse_unknown and (unknown := [key for key in value if key not in known]):
                raise invalid(f"unknown key {quoted(unknown[0])}; {hint(unknown[0], known)}")
            return {
                key: _without_nulls(value[key], field, refuse_unknown)
                for key, field in known.items()
                if value.get(key) is not None
            }
    return value

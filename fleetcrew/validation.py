"""The base of requests and settings: camelCase keys, exact types, and errors that name a field."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import pydantic
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, core_schema

from fleetcrew.errors import JobError, invalid, quoted, way_out
from fleetcrew.kube import values

M = TypeVar("M", bound="Model")

_PROBLEMS_SHOWN = 3


class Model(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        strict=True,
        frozen=True,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _read_leniently(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        """Treat a null field as absent, and name the key that an unknown one may mean."""
        if not isinstance(given, dict):
            return validate(given)
        try:
            return validate(given)
        except pydantic.ValidationError:
            known = cls.known_keys()
            for key in given:
                if key not in known:
                    raise ValueError(f"unknown key {quoted(key)}; {way_out(key, known)}") from None
            if all(value is not None for value in given.values()):
                raise
        return validate({key: value for key, value in given.items() if value is not None})


def parse(model: type[M], given: object, *, context: object = None) -> M:
    try:
        return model.model_validate(given, context=context)
    except pydantic.ValidationError as error:
        problems = error.errors(include_url=False)[:_PROBLEMS_SHOWN]
        raise invalid("; ".join(map(_sentence, problems))) from None


def _sentence(problem: ErrorDetails) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    text = problem["msg"].replace("Input should be", "expected")
    if problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        text = "is required"
    elif problem["type"] in ("model_type", "dict_type"):
        text = f"expected a mapping, got {quoted(problem['input'])}"
    else:
        text = f"{text[0].lower()}{text[1:]}, got {quoted(problem['input'])}"
    return f"{path.removeprefix('.')}: {text}" if path else text


def checked(check: Callable[[Any], object]) -> pydantic.AfterValidator:
    """Run one of our own checks on a field, so that its refusal gets the field's path."""

    def validate(value: Any) -> Any:
        _as_field_check(check, value)
        return value

    return pydantic.AfterValidator(validate)


def _as_field_check(check: Callable[[Any], Any], value: Any) -> Any:
    try:
        return check(value)
    except JobError as error:
        raise ValueError(str(error)) from None


class FromKube:
    """Marks a field whose type is one of the structs that also read a cluster's objects.

    By default a misspelt key is refused, and the struct's `check` method runs if it has one.
    """

    def __init__(self, *, refuse_unknown: bool = True) -> None:
        self._refuse_unknown = refuse_unknown

    def __get_pydantic_core_schema__(self, shape: Any, _handler: Any) -> core_schema.CoreSchema:
        def read(given: Any) -> Any:
            value = values.convert(given, shape, refuse_unknown=self._refuse_unknown)
            if hasattr(value, "check"):
                value.check()
            return value

        return core_schema.no_info_plain_validator_function(
            lambda given: _as_field_check(read, given), metadata={"shape": shape}
        )

    def __get_pydantic_json_schema__(self, schema: Any, _handler: Any) -> Any:
        (root,), definitions = msgspec.json.schema_components(
            [schema["metadata"]["shape"]], ref_template="{name}"
        )
        return _inlined(root, definitions)


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(part, definitions) for part in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"]], definitions)
    return {key: _inlined(part, definitions) for key, part in schema.items()}

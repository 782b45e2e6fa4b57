"""The base of requests and settings: camelCase keys, exact types, and errors that name a field."""

from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args

import msgspec
import pydantic
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, core_schema

from fleetcrew.errors import JobError, hint, invalid, quoted
from fleetcrew.kube import values

M = TypeVar("M", bound="Model")

Text = Annotated[str, pydantic.Field(min_length=1)]
_Path = tuple[int | str, ...]

_PROBLEMS_SHOWN = 3
_SECRET_KEYS = ("Password", "Token", "redisUrl")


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


def parse(model: type[M], given: object, *, context: object = None) -> M:
    """A null field is absent. Nulls are rare, so they are looked for only after a failure."""
    try:
        parsed: M = model.__pydantic_validator__.validate_python(given, context=context)
    except pydantic.ValidationError as error:
        problems = error.errors(include_url=False)
    else:
        return parsed
    # A misspelt key often explains the other problems.
    unknown = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    nulls = {problem["loc"] for problem in problems if problem["input"] is None}
    if nulls and not unknown and (cleaned := _without(given, nulls)) != given:
        return parse(model, cleaned, context=context)
    shown = (unknown or problems)[:_PROBLEMS_SHOWN]
    raise invalid("; ".join(_sentence(model, problem) for problem in shown))


def check_part(model: type[Model], given: dict[str, Any]) -> None:
    """Refuse what is wrong with these fields themselves, and not what they leave out."""
    try:
        model.model_validate({key: value for key, value in given.items() if value is not None})
    except pydantic.ValidationError as error:
        for problem in error.errors(include_url=False):
            lacks_a_key = problem["type"] == "missing" and len(problem["loc"]) == 1
            is_of_a_field = bool(problem["loc"]) and not lacks_a_key
            if is_of_a_field and problem["input"] is not None:
                raise invalid(_sentence(model, problem)) from None


def _without(given: Any, paths: set[_Path]) -> Any:
    inner: dict[Any, set[_Path]] = defaultdict(set)
    for path in filter(None, paths):
        inner[path[0]].add(path[1:])
    if inner and isinstance(given, list):
        return [_without(item, inner[index]) for index, item in enumerate(given)]
    if inner and isinstance(given, dict):
        return {
            key: _without(item, inner[key]) for key, item in given.items() if () not in inner[key]
        }
    return given


def _model_at(annotation: Any, path: _Path) -> Any:
    if not (isinstance(annotation, type) and issubclass(annotation, Model)):
        return next(filter(None, (_model_at(part, path) for part in get_args(annotation))), None)
    fields = {field.alias: field.annotation for field in annotation.model_fields.values()}
    for position, step in enumerate(path):
        if isinstance(step, str) and step in fields:
            return _model_at(fields[step], path[position + 1 :])
    return annotation


def _sentence(model: type[Model], problem: ErrorDetails) -> str:
    steps, text = problem["loc"], problem["msg"].replace("Input should be", "expected")
    if problem["type"] == "extra_forbidden":
        steps, key = steps[:-1], steps[-1]
        text = f"unknown key {quoted(key)}; {hint(key, _model_at(model, steps).known_keys())}"
    elif problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        text = "is required"
    elif problem["type"] in ("model_type", "dict_type"):
        text = f"expected a mapping, got {quoted(problem['input'])}"
    elif steps and str(steps[-1]).endswith(_SECRET_KEYS):
        text = "expected text; put it in quotes"
    else:
        text = f"{text[0].lower()}{text[1:]}, got {quoted(problem['input'])}"
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return f"{path.removeprefix('.')}: {text}" if path else text


def checked(check: Callable[[Any], object]) -> pydantic.AfterValidator:
    """Run one of our own checks on a field, so that its refusal gets the field's path."""

    def validate(value: Any) -> Any:
        try:
            check(value)
        except JobError as error:
            raise ValueError(str(error)) from None
        return value

    return pydantic.AfterValidator(validate)


class FromKube:
    """Marks a field whose type is one of the structs that also read a cluster's objects.

    By default a misspelt key is refused, and the struct's `check` method runs if it has one.
    """

    def __init__(self, *, refuse_unknown: bool = True) -> None:
        self._refuse_unknown = refuse_unknown

    def __get_pydantic_core_schema__(self, shape: Any, _handler: Any) -> core_schema.CoreSchema:
        check = getattr(shape, "check", None)

        def read(given: Any) -> Any:
            try:
                value = values.convert(given, shape, refuse_unknown=self._refuse_unknown)
                if check:
                    check(value)
            except JobError as error:
                raise ValueError(str(error)) from None
            return value

        return core_schema.no_info_plain_validator_function(read, metadata={"shape": shape})

    def __get_pydantic_json_schema__(self, schema: Any, _handler: Any) -> Any:
        while "shape" not in schema.get("metadata", {}):  # a later validator has wrapped ours
            schema = schema["schema"]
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

"""Settings keys by their path in the file, and the variables that override them."""

from collections import defaultdict

import msgspec
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from fleetcrew import settings
from tests.support.surface import schemas


class _Environment(defaultdict):
    """Holds nothing, and remembers what it was asked for."""

    def get(self, name):
        return self[name]


class _WithEveryDefault(GenerateJsonSchema):
    def encode_default(self, default):
        return msgspec.to_builtins(default, enc_hook=_given_keys)


def _given_keys(model: BaseModel):
    return model.model_dump(by_alias=True, exclude_unset=True)


def facts():
    schema = settings.Settings.model_json_schema(schema_generator=_WithEveryDefault)
    yield from schemas.facts("settings file", _inlined(schema, schema.pop("$defs")))
    settings.load(None, asked := _Environment(str))
    yield from (f"variable {name}" for name in asked)


def _inlined(value, models):
    """The names of the models are private."""
    match value:
        case {"$ref": reference, **rest}:
            return _inlined(models[reference.rpartition("/")[2]] | rest, models)
        case dict():
            return {key: _inlined(each, models) for key, each in value.items()}
        case list():
            return [_inlined(each, models) for each in value]
    return value

"""A JSON Schema as facts, without its prose."""

import json

_PROSE = {"title", "description", "examples"}
_STRUCTURE = {"type", "$ref", "anyOf", "items", "properties", "required", "enum", "const", "$defs"}


def facts(place, schema, *, is_input=True):
    yield f"{place}: {_type(schema)}"
    yield from _members(place, schema, is_input)


def _type(schema):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
    elif "anyOf" in schema:
        name = " or ".join(map(_type, schema["anyOf"]))
    elif "items" in schema:
        name = f"list of ({_type(schema['items'])})"
    else:
        name = schema.get("type", "any")
    rules = sorted(schema.keys() - _PROSE - _STRUCTURE)
    return ", ".join([name, *(_rule(rule, schema[rule]) for rule in rules)])


def _rule(name, value):
    if name == "default" and isinstance(value, dict):
        value = {key: each for key, each in value.items() if each}  # it may gain optional keys
    if name == "additionalProperties" and isinstance(value, dict):
        return f"values ({_type(value)})"
    if name == "additionalProperties":
        return "open" if value else "closed"
    return f"{name} {json.dumps(value, sort_keys=True)}"


def _members(place, schema, is_input):
    for value in [schema["const"]] if "const" in schema else schema.get("enum", ()):
        yield f"{place}: may be {value}"
    required = sorted(schema.get("required", ()))
    if is_input and "properties" in schema:
        yield f"{place}: requires [{', '.join(required)}]"
    elif required:
        yield from (f"{place}.{name}: always there" for name in required)
    for name, field in schema.get("properties", {}).items():
        yield from facts(f"{place}.{name}", field, is_input=is_input)
    for alternative in schema.get("anyOf", ()):
        yield from _members(place, alternative, is_input)
    for inner in (schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from _members(f"{place}[]", inner, is_input)

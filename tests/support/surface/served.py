"""What a running gateway offers: its OpenAPI schema, and its metrics."""

import json
import re

from prometheus_client.parser import text_string_to_metric_families

from tests.support import format_one
from tests.support.service import Service
from tests.support.surface import schemas

_OUTSIDE_THE_SCHEMA = (
    ("GET", "/"),
    ("GET", "/docs"),
    ("GET", "/openapi.json"),
    ("OPTIONS", "/v1/hooks/cloudevents"),
    ("OPTIONS", "/v1/hooks/cloudevents/east"),
)


def facts(folder):
    with Service(folder, clusters=[{"name": "east"}]) as service:
        # A metric shows its labels only once it has something to count.
        format_one.Rebased().restore(service.redis.client)
        service.start_gateway()
        yield from _openapi(service.http("GET", "/openapi.json").json())
        yield from _metrics(service.http("GET", "/metrics").data.decode())
        for method, path in _OUTSIDE_THE_SCHEMA:
            if service.http(method, path).status not in (404, 405):
                yield f"http {method} {path}: is served"


def _metrics(text):
    for family in text_string_to_metric_families(text):
        yield f"metric {family.name}: {family.type}"
        for sample in family.samples:
            yield f"metric {sample.name}: labels [{', '.join(sorted(sample.labels))}]"


def _openapi(document):
    models, bodies = document["components"]["schemas"], []
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield from _operation(f"http {method.upper()} {path}", operation)
            bodies.append(operation.get("requestBody"))
    inputs = set(_models_in(bodies, models))
    for name, model in models.items():
        yield from schemas.facts(f"model {name}", model, is_input=name in inputs)


def _models_in(schema, models):
    for name in set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(schema))):
        yield name
        yield from _models_in(models[name], models)


def _operation(place, operation):
    parameters = {f"{each['in']} {each['name']}": each for each in operation.get("parameters", ())}
    body = operation.get("requestBody", {})
    required = [
        name for name, each in (parameters | {"body": body}).items() if each.get("required")
    ]
    required += [name for scheme in operation.get("security", ()) for name in scheme]
    yield f"{place}: operation {operation['operationId']}, requires [{', '.join(sorted(required))}]"
    if "x-result" in operation:
        yield from schemas.facts(f"{place} result", operation["x-result"], is_input=False)
    for name, parameter in parameters.items():
        yield from schemas.facts(f"{place} {name}", parameter["schema"])
    for media_type, content in body.get("content", {}).items():
        yield from schemas.facts(f"{place} body {media_type}", content["schema"])
    for status, response in operation["responses"].items():
        for media_type, content in response.get("content", {"empty": {}}).items():
            yield from _answer(f"{place} {status} {media_type}", content.get("schema", {}))


def _answer(place, schema):
    """A model that is written out in every route is pinned once."""
    if "properties" in schema:
        yield f"{place}: {schema['title']}"
        place = f"model {schema['title']}"
    yield from schemas.facts(place, schema, is_input=False)

"""The OpenAPI schema, and /docs: a page made from it that loads nothing from elsewhere."""

from importlib import metadata
from typing import Any

import jinja2
import msgspec
from fastapi import APIRouter, FastAPI, Request
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse
from pydantic.json_schema import models_json_schema

from fleetcrew.runs import kinds

router = APIRouter()
_templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


def schema(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title="fleetcrew", version=metadata.version("fleetcrew"), routes=app.routes
    )
    _, requests = models_json_schema(
        [(kind.request, "validation") for kind in kinds.every()],
        ref_template="#/components/schemas/{model}",
    )
    _, results = msgspec.json.schema_components(
        [kind.result for kind in kinds.every()], ref_template="#/components/schemas/{name}"
    )
    models = document["components"]["schemas"]
    models |= requests["$defs"] | results
    # FastAPI promises its own 422, where we answer 400.
    del models["HTTPValidationError"], models["ValidationError"]
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
    return document


@router.get("/docs", include_in_schema=False)
def docs(request: Request) -> HTMLResponse:
    return HTMLResponse(_templates.get_template("reference.html").render(request.app.openapi()))

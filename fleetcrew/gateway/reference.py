"""The OpenAPI schema, and /docs: Swagger UI on it, which loads nothing from elsewhere."""

import secrets
from importlib import metadata, resources
from typing import Any

import jinja2
import msgspec
from fastapi import APIRouter, FastAPI, HTTPException
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse, HTMLResponse
from pydantic.json_schema import models_json_schema

from fleetcrew.gateway import reference_notes
from fleetcrew.runs import kinds

router = APIRouter()
_templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)

_VIEWER_PACKAGE = "fastapi_swagger"
_VIEWER_FILES = {"swagger-ui.css": "text/css", "swagger-ui-bundle.js": "text/javascript"}
_POLICY = (
    "default-src 'none'",
    "script-src 'nonce-{nonce}'",
    "style-src 'nonce-{nonce}'",
    "connect-src 'self'",
    "img-src data:",  # the icons in the viewer's style sheet
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {"Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}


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
    reference_notes.add_to(document)
    return document


@router.get("/docs", include_in_schema=False)
def docs() -> HTMLResponse:
    nonce = secrets.token_urlsafe()
    page = _templates.get_template("reference.html").render(
        nonce=nonce,
        version=metadata.version("fleetcrew"),
        viewer_version=metadata.version(_VIEWER_PACKAGE),
    )
    policy = "; ".join(_POLICY).format(nonce=nonce)
    return HTMLResponse(
        page, headers=_HEADERS | {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    )


@router.get("/docs/{name}", include_in_schema=False)
def viewer_file(name: str) -> FileResponse:
    if name not in _VIEWER_FILES:
        raise HTTPException(404)
    path = resources.files(_VIEWER_PACKAGE) / "resources" / name
    # The page puts the viewer's version in the address, so a browser may keep the file.
    headers = _HEADERS | {"Cache-Control": "max-age=86400"}
    return FileResponse(str(path), headers=headers, media_type=_VIEWER_FILES[name])

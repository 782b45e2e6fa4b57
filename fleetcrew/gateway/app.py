"""The gateway's routes, assembled."""

import functools

from fastapi import APIRouter, FastAPI

from fleetcrew.gateway import (
    admission,
    alerts,
    cloudevents,
    clusters,
    extender,
    in_flight,
    jobs,
    karmada,
    launches,
    probes,
    problems,
    reference,
    writes,
)
from fleetcrew.gateway.page import route as page
from fleetcrew.gateway.services import Services

_PARTS = (
    jobs,
    clusters,
    writes,
    launches,
    alerts,
    admission,
    cloudevents,
    karmada,
    extender,
    probes,
    reference,
    page,
)


def of_routers(services: Services, *routers: APIRouter, openapi_url: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=openapi_url, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.services = services
    for router in routers:
        app.include_router(router)
    problems.install(app)
    app.add_middleware(in_flight.releasing)
    return app


def build(services: Services) -> FastAPI:
    app = of_routers(services, *(part.router for part in _PARTS), openapi_url="/openapi.json")
    app.openapi = functools.cache(lambda: reference.schema(app))  # type: ignore[method-assign]
    return app

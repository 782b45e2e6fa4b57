"""Routes that exist twice: for the whole fleet, and with a cluster at the end of the path."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter

_CLUSTER = {"name": "cluster", "in": "path", "required": True, "schema": {"type": "string"}}


def add_with_optional_cluster(
    router: APIRouter, method: str, path: str, endpoint: Callable[..., Any], **options: Any
) -> None:
    """The endpoint finds the cluster, if there is one, in its request's `path_params`."""
    name, extra = f"{method.lower()}_{path.rpartition('/')[2]}", options.pop("openapi_extra", {})
    options["methods"] = [method]
    router.add_api_route(path, endpoint, operation_id=name, openapi_extra=extra, **options)
    router.add_api_route(
        f"{path}/{{cluster}}",
        endpoint,
        operation_id=f"{name}_for_cluster",
        openapi_extra=extra | {"parameters": [_CLUSTER]},
        **options,
    )

"""What the routes cannot tell the OpenAPI schema: sections, examples and why a request fails."""

from typing import Any

from fleetcrew.gateway import problems

_SECTIONS = {
    "Jobs": ("/v1/jobs",),
    "Clusters": ("/v1/clusters", "/v1/launches"),
    "Writes": ("/v1/actions", "/v1/pause"),
    "Hooks": ("/v1/hooks", "/v1/extender"),
}
_LAST_SECTION = "Monitoring"
_REFUSALS = {
    "400": "`InvalidRequest` or `Unsupported`: `detail` says what is wrong with the request.",
    "401": "`Unauthorized`: no token was sent, or it is not known.",
    "403": "`Forbidden`: the token, or the cluster's `allow`, does not permit this.",
    "404": "`NotFound`: there is no such thing, or this hook is off.",
    "409": "`Conflict`: the `Idempotency-Key` is taken, or the job has already ended.",
    "413": "`InvalidRequest`: the body is too large.",
    "415": "`InvalidRequest`: the body has the wrong `Content-Type`.",
    "503": "`Unavailable`: Redis is down or a limit is reached. Try again after `Retry-After`.",
}

_CLUSTER = {"cluster": "east"}
_CONTAINER = {"name": "web", "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}}
_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "namespace": "shop"},
    "spec": {"containers": [_CONTAINER]},
}
# An example names the mode, since a cluster's `defaults` could otherwise make it a write.
_EXAMPLES: dict[str, dict[str, Any]] = {
    "submit_check": _CLUSTER | {"manifests": [_POD]},
    "submit_estimate": _CLUSTER | {"workload": _POD},
    "submit_evict": _CLUSTER | {"mode": "Plan"},
    "submit_fit": _CLUSTER | {"workload": _POD, "replicas": 20},
    "submit_hints": _CLUSTER | {"pod": _POD},
    "submit_interpret": {"operation": "InterpretReplica", "object": _POD},
    "submit_consolidate": _CLUSTER | {"mode": "Plan"},
    "submit_provision": _CLUSTER | {"mode": "Plan"},
}


def add_to(document: dict[str, Any]) -> None:
    document["tags"] = [{"name": name} for name in (*_SECTIONS, _LAST_SECTION)]
    token = document["components"]["securitySchemes"]["token"]
    token["description"] = "One of the settings' `tokens`, as `Authorization: Bearer TOKEN`."
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["tags"] = [_section(path)]
            _explain_refusals(operation["responses"])
            if "x-result" in operation:
                body = operation["requestBody"]["content"]["application/json"]
                body["example"] = _EXAMPLES.get(operation["operationId"], _CLUSTER)


def _section(path: str) -> str:
    found = (name for name, prefixes in _SECTIONS.items() if path.startswith(prefixes))
    return next(found, _LAST_SECTION)


def _explain_refusals(responses: dict[str, Any]) -> None:
    for status in responses.keys() & _REFUSALS.keys():
        if problems.MEDIA_TYPE in responses[status].get("content", ()):
            responses[status]["description"] = _REFUSALS[status]

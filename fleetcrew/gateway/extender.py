"""kube-scheduler's extender. Only node names travel on to the workers."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from fleetcrew.documents import json_text
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import JobError, invalid, within
from fleetcrew.gateway import access, bodies, calls, in_flight, problems
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.services import Shared, json_response
from fleetcrew.jobs.hints import extender
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.quantity import divide_up

COMMON_NAME = "common_name"
"""In the state of a connection to the extender's own listener: its client certificate's."""

# These can pass when a pod leaves the node. Any other reason stays, whatever is preempted.
_RESOLVABLE = ("TopologyAffinityError", "UnexpectedAdmissionError", "SearchLimit")

router = APIRouter()


class _Name(msgspec.Struct, gc=False):
    name: str


class _Node(msgspec.Struct, gc=False):
    metadata: _Name


class _Nodes(msgspec.Struct):
    items: list[_Node] | None = None


class _RawNodes(msgspec.Struct):
    items: list[msgspec.Raw] | None = None


class _Bulk(msgspec.Struct):
    """Schedulers have spelled the key both ways."""

    upper: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="Nodes")
    lower: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="nodes")


class _Arguments:
    """Whole nodes stay bytes: building their objects would hold the GIL for seconds."""

    def __init__(self, body: bytearray, limits: DocumentLimits) -> None:
        with within("body"):
            bulk = json_text.decode(body, _Bulk, limits)
            bodies.require_readable(len(body) - len(bulk.upper) - len(bulk.lower), "Nodes")
            given = json_text.parse(body, dict[str, msgspec.Raw])
            raw = {key.lower(): value for key, value in given.items()}
            nodes = raw.pop("nodes", None)
            self.fields = Fields({key: json_text.parse(text, object) for key, text in raw.items()})
            self.names: Any = self.fields.raw.get("nodenames")
            self.nodes: list[msgspec.Raw] = []
            if self.names is None:
                self.names = []
                if nodes and nodes != msgspec.Raw(b"null"):
                    named = json_text.parse(nodes, _Nodes).items or []
                    self.names = [node.metadata.name for node in named]
                    self.nodes = json_text.parse(nodes, _RawNodes).items or []


async def _scheduler(cluster: str, services: Shared, request: Request) -> Caller:
    if (name := request.scope["state"].get(COMMON_NAME)) is not None:
        caller = services.tokens.certified(name)
    else:
        caller = services.tokens.caller(access.secret_in(request.headers))
        caller.require("write")
    caller.require_cluster(cluster)
    return caller


@router.post(
    "/v1/extender/{cluster}/{verb}",
    operation_id="extender",
    summary="Answer kube-scheduler as its extender.",
    responses=problems.documented(400, 401, 403, 413, 415, 500),
    openapi_extra=bodies.ANY_OBJECT | {"security": [{"token": []}]},
)
async def answer(
    caller: Annotated[Caller, Depends(_scheduler)],
    cluster: str,
    verb: Literal["filter", "prioritize", "bind"],
    services: Shared,
    request: Request,
) -> Response:
    bodies.require_json(request)
    body = await bodies.read(request, services.settings.max_job_body_bytes, "maxJobBodyBytes")
    if len(body) <= in_flight.SMALL_BYTES:  # decoded sooner than a thread would wake
        asked = _Arguments(body, services.settings.document_limits)
    else:
        asked = await run_in_threadpool(_Arguments, body, services.settings.document_limits)
    call = {
        "cluster": cluster,
        "verb": verb,
        **(_of_bind(asked.fields) if verb == "bind" else _of_filter(asked)),
    }
    try:
        caller.fleet.named(cluster)
        result = await calls.call(
            services, caller, extender.KIND, call, calls.seconds_allowed(None)
        )
    except JobError as error:
        if verb != "prioritize":
            return json_response({"Error": error.message})
        # This verb has no field for a fault. The scheduler goes on without our scores.
        is_ours = error.code != "InvalidRequest"
        raise JobError(error.message, "Internal" if is_ours else error.code) from None
    if verb == "prioritize":
        return json_response(_priorities(msgspec.convert(result, extender.Prioritized).scores))
    if verb == "bind":
        return json_response({"Error": msgspec.convert(result, extender.Bound).error})
    return json_response(_filtered(asked, msgspec.convert(result, extender.Filtered).refused))


def _priorities(scores: dict[str, int]) -> list[dict[str, Any]]:
    """Our scores go up to 100, and an extender's up to 10."""
    return [{"Host": name, "Score": divide_up(score, 10)} for name, score in scores.items()]


def _of_bind(asked: Fields) -> dict[str, Any]:
    name, namespace, uid, node = map(asked.text, ("podname", "podnamespace", "poduid", "node"))
    if not (name and namespace and uid and node):
        raise invalid("body: expected PodName, PodNamespace, PodUID and Node")
    return {
        "pod": {"metadata": {"name": name, "namespace": namespace, "uid": uid}},
        "nodeNames": [node],
    }


def _of_filter(asked: _Arguments) -> dict[str, Any]:
    if not (pod := asked.fields.at("pod")):
        raise invalid("body: expected Pod, and NodeNames or Nodes")
    return {"pod": pod.raw, "nodeNames": asked.names}


def _filtered(asked: _Arguments, refused: dict[str, str]) -> dict[str, Any]:
    """In the form received: given only names for whole nodes, the scheduler rejects every node."""
    fitting: dict[str, Any] = {"Nodes": None, "NodeNames": None}
    if asked.fields.has("nodenames"):
        fitting["NodeNames"] = [name for name in asked.names if name not in refused]
    else:
        nodes = zip(asked.names, asked.nodes, strict=True)
        fitting["Nodes"] = {
            "metadata": {},
            "items": [node for name, node in nodes if name not in refused],
        }
    return fitting | {
        "FailedNodes": {name: why for name, why in refused.items() if why in _RESOLVABLE},
        "FailedAndUnresolvableNodes": {
            name: why for name, why in refused.items() if why not in _RESOLVABLE
        },
        "Error": "",
    }

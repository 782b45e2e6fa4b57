"""CloudEvents 1.0 over HTTP: the job API in an envelope."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fleetcrew.documents import json_text
from fleetcrew.errors import JobError, invalid, quoted, within
from fleetcrew.gateway import access, bodies, submission, triggers
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.problems import BodyError
from fleetcrew.gateway.services import Services, Shared
from fleetcrew.gateway.triggers import Ignored
from fleetcrew.queue.intake import NewJob
from fleetcrew.runs import fleets, kinds

_BATCH, _STRUCTURED = "application/cloudevents-batch+json", "application/cloudevents+json"
_KINDS_BY_TYPE = {f"fleetcrew.job.{kind}": kind for kind in kinds.NAMES}
_REQUIRED = ("specversion", "id", "source", "type")
_DUPLICATE_SECONDS = 24 * 3600

router = APIRouter()


async def _receive(services: Shared, request: Request) -> Response:
    secret = access.secret_in(request.headers)
    caller = services.tokens.hook_caller(
        secret or request.query_params.get("access_token", ""), "plan"
    )
    media_type = request.headers.get("Content-Type", "").lower()
    is_event_format = media_type.startswith("application/cloudevents")
    if is_event_format and not media_type.startswith((_BATCH, _STRUCTURED)):
        raise BodyError("Content-Type: of the event formats, only JSON is read", 415)
    bodies.require_json(request)
    body = await bodies.of_hook(request, services.settings)
    events = _Events(services, caller, request.path_params.get("cluster"))

    def verdicts() -> Iterator[NewJob | Ignored]:
        if media_type.startswith(_BATCH):
            yield from map(events.of_batch, bodies.decoded(body, list[Any], services.settings))
        elif media_type.startswith(_STRUCTURED):
            yield events.verdict(bodies.decoded(body, dict[str, Any], services.settings))
        else:
            yield events.verdict(
                _attributes(request) | {"data_base64": base64.b64encode(body).decode()}
            )

    return await run_in_threadpool(triggers.answer, services, "cloudevents", verdicts())


def _attributes(request: Request) -> dict[str, Any]:
    found = {}
    for name in _REQUIRED:
        text = request.headers.get(f"ce-{name}", "")
        if len(text) > 1 and text[0] == text[-1] == '"':
            text = re.sub(r"\\(.)", r"\1", text[1:-1])
        try:
            found[name] = unquote_to_bytes(text.encode("latin-1")).decode()
        except UnicodeError:
            raise invalid(f"ce-{name}: not UTF-8 once it is percent-decoded") from None
    return found


class _Events:
    def __init__(self, services: Services, caller: Caller, cluster: str | None) -> None:
        self._services, self._caller, self._cluster = services, caller, cluster

    def of_batch(self, event: Any) -> NewJob | Ignored:
        try:
            return self.verdict(event, is_batched=True) if isinstance(event, dict) else "Invalid"
        except JobError:
            return "Invalid"

    def verdict(self, event: dict[str, Any], *, is_batched: bool = False) -> NewJob | Ignored:
        _check_attributes(event)
        if (kind := _KINDS_BY_TYPE.get(event["type"])) is None:
            return "NoRule"
        if not isinstance(fields := self._data(event), dict):
            raise invalid(f"data: expected the job's request, got {quoted(fields)}")
        if self._cluster and fields.get("objects") is None:
            fields = fleets.of_cluster(fields, self._cluster)
        if (
            is_batched
            and isinstance(name := fields.get("cluster"), str)
            and name not in self._caller.fleet
        ):
            return "UnknownCluster"
        key = "ce:" + json.dumps([self._caller.name, event["source"], event["id"]])
        body, once = json_text.encode(fields), triggers.once(key, _DUPLICATE_SECONDS)
        return submission.permitted(
            self._services, self._caller, kinds.named(kind), fields, body, once
        )

    def _data(self, event: dict[str, Any]) -> Any:
        if (encoded := event.get("data_base64")) is None:
            return event.get("data")
        try:
            data = base64.b64decode(encoded, validate=True)
        except (ValueError, TypeError):
            raise invalid("data_base64: not base64") from None
        with within("data"):
            return json_text.decode(data, object, self._services.settings.document_limits)


def _check_attributes(event: dict[str, Any]) -> None:
    for name in _REQUIRED:
        if not (isinstance(event.get(name), str) and event[name]):
            raise invalid(f"the event needs the attribute `{name}`")
    if event["specversion"] != "1.0":
        raise invalid(f"specversion: expected 1.0, got {quoted(event['specversion'])}")
    if event.get("data") is not None and event.get("data_base64") is not None:
        raise invalid("give `data` or `data_base64`, not both")


@router.options("/v1/hooks/cloudevents", include_in_schema=False)
@router.options("/v1/hooks/cloudevents/{cluster}", include_in_schema=False)
async def _consent(services: Shared, request: Request) -> Response:
    """The handshake of the webhook profile. A callback that it offers is never called."""
    services.tokens.require_hook("plan")
    if not (origin := request.headers.get("WebHook-Request-Origin")):
        raise invalid("OPTIONS needs the header WebHook-Request-Origin")
    return Response(
        headers={"Allow": "POST", "WebHook-Allowed-Origin": origin, "WebHook-Allowed-Rate": "*"}
    )


triggers.add_routes(router, "cloudevents", "Take jobs as CloudEvents.", _receive, "POST")

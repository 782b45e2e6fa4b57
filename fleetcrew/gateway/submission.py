"""What every route that takes a caller's own request checks before it queues it."""

from typing import Any

import structlog

from fleetcrew.documents import json_text
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.services import Services
from fleetcrew.queue import intake
from fleetcrew.runs import fleets
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind

log = structlog.get_logger(__name__)


def permitted(
    services: Services,
    caller: Caller,
    kind: Kind[Any],
    fields: dict[str, Any],
    body: bytes | bytearray,
    once: intake.Once | None,
) -> intake.NewJob:
    """The job for a request, if it is valid and the caller's to make. `body` encodes `fields`."""
    for key in ("cluster", "clusters", "into"):
        for name in named if isinstance(named := fields.get(key), list) else [named]:
            if isinstance(name, str):
                caller.require_cluster(name)
    # With the clusters' defaults filled in, since they can turn a plan into a write.
    context = Context(services.settings, caller.fleet)
    if (narrowed := caller.narrowed(kind, fields)) is not fields:
        fields, body = narrowed, json_text.encode(narrowed)
    if fleets.is_fleet_request(fields):
        names, writes = fleets.check(kind, fields, context)
        cluster, body = None, json_text.encode(fleets.question(fields) | {"clusters": names})
    else:
        request = context.parse(kind, fields)
        cluster, writes = request.cluster, request.writes
    if writes:
        caller.require("write")
    return intake.NewJob(
        kind=kind.name,
        request=body,
        cluster=cluster,
        sender=caller.sender,
        # A worker fills in its own defaults, which differ from ours during a rollout.
        may_write="write" in caller.scopes,
        once=once,
    )


def queue(services: Services, job: intake.NewJob) -> intake.Receipt:
    receipt = intake.accept(services.redis_for(job.request), services.settings, job)
    if receipt.queued:
        log.info("job.accepted", job=job.id, kind=job.kind, cluster=job.cluster, sender=job.sender)
    return receipt

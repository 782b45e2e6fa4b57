"""What every route that takes a caller's own request checks before it queues it."""

from typing import Any

import structlog

from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.services import Services
from fleetcrew.jobs.request import Request
from fleetcrew.queue import intake
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind

log = structlog.get_logger(__name__)


def permitted(services: Services, caller: Caller, kind: Kind[Any], fields: Any) -> Request:
    if isinstance(fields, dict) and isinstance(cluster := fields.get("cluster"), str):
        caller.require_cluster(cluster)
    # With the cluster's defaults filled in, since they can turn a plan into a write.
    request: Request = Context(services.settings, caller.fleet).parse(kind, fields)
    if request.writes:
        caller.require("write")
    return request


def queue(services: Services, job: intake.NewJob) -> intake.Receipt:
    receipt = intake.accept(services.redis, services.settings, job)
    if receipt.queued:
        log.info("job.accepted", job=job.id, kind=job.kind, cluster=job.cluster, sender=job.sender)
    return receipt

"""/v1/jobs: submit, fetch, cancel and list."""

import dataclasses
import hashlib
from typing import Annotated, Any

import structlog
from fastapi import APIRouter, Header, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from fleetcrew.errors import JobError, quoted
from fleetcrew.gateway import bodies, in_flight, problems, shapes, submission, waiting
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.services import Planner, Services, Shared, json_response
from fleetcrew.queue import cancellation, intake, records
from fleetcrew.queue.job import Job, State
from fleetcrew.runs import kinds, steps
from fleetcrew.runs.kinds import Kind

Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for the job to end.")]
IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="The same key again gives the first job."),
]

router = APIRouter(prefix="/v1/jobs", responses=problems.documented(400, 401, 403, 503))
log = structlog.get_logger(__name__)


def _accept(
    services: Services, caller: Caller, kind: Kind[Any], body: bytearray, key: str | None
) -> Job:
    envelope = bodies.Envelope(body, services.settings.document_limits)
    once = None
    if key is not None:
        scoped_key = hashlib.sha256(f"{caller.name}\n{key}".encode()).hexdigest()
        once = intake.Once(scoped_key, f"{kind.name}:{envelope.digest()}")
    new = submission.permitted(services, caller, kind, envelope.fields, body, once)
    if steps.is_step(kind.name, key):
        new = dataclasses.replace(new, id=steps.new_name())
    job_id, queued = submission.queue(services, new)
    if job := queued or records.get(services.redis, job_id):
        return job
    message = f"Idempotency-Key: its job {job_id} has ended and is no longer kept; use a new key"
    raise JobError(message, "Conflict")


def _add_submit_route(kind: Kind[Any]) -> None:
    schema = {"$ref": f"#/components/schemas/{kind.request.__name__}"}
    result = kind.result.__name__

    @router.post(
        f"/{kind.name}",
        operation_id=f"submit_{kind.name}",
        summary=kinds.SUMMARIES[kind.name],
        description=f"The job's `result` is of the type {result}. For a fleet it has "
        "`clusters`: a row for each, with `name` and either such a `result` or an `error`.",
        status_code=202,
        response_model=shapes.JobRecord,
        response_description="Accepted",
        responses={
            200: {"model": shapes.JobRecord, "description": "Ended within `wait`"},
            **problems.documented(409, 413, 415),
        },
        openapi_extra={
            "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
            "x-result": {"$ref": f"#/components/schemas/{result}"},
        },
    )
    async def submit(
        caller: Planner,
        services: Shared,
        request: Request,
        wait: Wait = 0,
        idempotency_key: IdempotencyKey = None,
    ) -> Response:
        bodies.require_json(request)
        body = await bodies.read(request, services.settings.max_job_body_bytes, "maxJobBodyBytes")
        job = await run_in_threadpool(_accept, services, caller, kind, body, idempotency_key)
        del body  # not held through the wait
        in_flight.release(request.scope)
        job = await waiting.until_ended(services, job, wait)
        status = 200 if wait and job.has_ended else 202
        return json_response(shapes.job_record(job), status, {"Location": f"/v1/jobs/{job.id}"})


for _kind in kinds.every():
    _add_submit_route(_kind)


@router.post("/{kind}", include_in_schema=False)
async def refuse_unknown_kind(_caller: Planner, kind: str) -> None:
    try:
        kinds.named(kind)
    except JobError as error:
        raise JobError(error.message, "NotFound") from None


@router.get(
    "/{id}",
    operation_id="get_job",
    summary="Fetch a job.",
    response_model=shapes.JobRecord,
    responses=problems.documented(404),
)
async def get_job(
    caller: Planner, services: Shared, job_id: Annotated[str, Path(alias="id")], wait: Wait = 0
) -> Response:
    job = await run_in_threadpool(_seen, services, caller, job_id)
    return json_response(shapes.job_record(await waiting.until_ended(services, job, wait)))


def _seen(services: Services, caller: Caller, job_id: str) -> Job:
    job = records.get(services.redis, job_id)
    if job is None or not caller.sees(job):
        raise JobError(f"there is no job {quoted(job_id)}; it may have expired", "NotFound")
    return job


def _cancel(services: Services, caller: Caller, job_id: str) -> Job:
    job = _seen(services, caller, job_id)
    caller.require_say_over(job)
    cancellation.cancel(services.redis, services.settings, job, caller.sender)
    job = _seen(services, caller, job_id)
    if job.has_ended and not (job.error and job.error.code == cancellation.CODE):
        raise JobError(f"job {job.id} has already {job.state}; nothing was cancelled", "Conflict")
    log.warning("job.cancelled", job=job.id, kind=job.kind, cluster=job.cluster, by=caller.sender)
    return job


@router.delete(
    "/{id}",
    operation_id="cancel_job",
    summary="Cancel a job.",
    description="It ends as `failed` with the code `Cancelled`. One that has written stops "
    "before its next write, and its `result` says what it did.",
    response_model=shapes.JobRecord,
    response_description="Ended",
    responses={
        202: {"model": shapes.JobRecord, "description": "Stopped, and yet to report"},
        **problems.documented(404, 409),
    },
)
async def cancel_job(
    caller: Planner, services: Shared, job_id: Annotated[str, Path(alias="id")], wait: Wait = 0
) -> Response:
    job = await run_in_threadpool(_cancel, services, caller, job_id)
    job = await waiting.until_ended(services, job, wait)
    return json_response(shapes.job_record(job), 200 if job.has_ended else 202)


@router.get(
    "",
    operation_id="list_jobs",
    summary="List jobs, newest first and without results.",
    response_model=shapes.JobList,
)
def list_jobs(
    caller: Planner,
    services: Shared,
    kind: str | None = None,
    cluster: str | None = None,
    state: State | None = None,
    limit: shapes.Limit = 100,
    cursor: shapes.Cursor = None,
) -> Response:
    if kind is not None:
        kinds.named(kind)

    def wanted(job: Job) -> bool:
        filters = ((kind, job.kind), (cluster, job.cluster), (state, job.state))
        return caller.sees(job) and all(asked in (None, actual) for asked, actual in filters)

    jobs, following = records.page(services.redis, wanted, limit, int(cursor) if cursor else None)
    summaries = [shapes.job_summary(job) for job in jobs]
    return json_response({"jobs": summaries, "next": str(following) if following else None})

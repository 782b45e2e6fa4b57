"""Runs a command's job: in this process, or through the gateway."""

import contextlib
from collections.abc import Iterator
from typing import Any

from fleetcrew.cli import options, progress, terminal
from fleetcrew.cli.target import Target
from fleetcrew.errors import invalid
from fleetcrew.jobs.request import Result
from fleetcrew.runs import fleets, in_process, steps
from fleetcrew.runs.context import Context

# A fleet job has a deadline of its own. This one only ends the wait for a gateway that is gone.
_STEP_SECONDS = 600
_FLEET_SECONDS = 3600


def ask(target: Target, kind: str, fields: dict[str, Any]) -> Result:
    return run(target, kind, target.source() | fields)


def run(target: Target, kind: str, request: dict[str, Any], *, is_step: bool = False) -> Result:
    if target.gateway:
        result = _through_gateway(target.gateway, kind, request, is_step)
    else:
        result = _in_this_process(target, kind, request)
    if fleets.is_fleet_request(request) and not result["clusters"]:
        _explain_empty_fleet(target)
    return result


@contextlib.contextmanager
def job_context(target: Target) -> Iterator[Context]:
    with progress.of_job() as show:
        yield Context(target.settings, target.own_fleet(), show)


def _in_this_process(target: Target, kind: str, request: dict[str, Any]) -> Result:
    if not fleets.is_fleet_request(request):
        with job_context(target) as context:
            return in_process.execute(kind, request, context)
    with progress.of_fleet() as show:
        return in_process.execute(kind, request, Context(target.settings, target.own_fleet()), show)


def _through_gateway(url: str, kind: str, request: dict[str, Any], is_step: bool) -> Result:
    from fleetcrew import client

    connected = client.Client(url, options.token())
    if not fleets.is_fleet_request(request):
        with progress.of_job("Waiting for a worker's answer"):
            if not is_step:
                return connected.run(kind, request)
            step = connected.submit(kind, request, idempotency_key=steps.new_name())
            return client.result_of(connected, step, timeout=_STEP_SECONDS)
    job = connected.submit(kind, request)
    with progress.of_fleet_job(client.Gateway(url, options.token()), kind, job["id"]):
        return client.result_of(connected, job, timeout=_FLEET_SECONDS)


def _explain_empty_fleet(target: Target) -> None:
    if not target.all_clusters:
        terminal.complain("note: no cluster matches; labels come from the settings' `clusters`")
    elif target.gateway:
        raise invalid("--all-clusters: the gateway has no cluster for this token")
    else:
        raise invalid("--all-clusters: there is none; give --kubeconfig, or `clusters` settings")

"""Fleet requests: one question for several clusters, answered in one row each."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from fleetcrew import validation
from fleetcrew.documents import json_text
from fleetcrew.errors import JobError
from fleetcrew.jobs.request import SOURCE_KEYS, Request
from fleetcrew.jobs.result import ClusterFailure, FleetResult, FleetRow
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind

T = TypeVar("T")

# Reading is mostly waiting, but each cluster that is being read holds a page in memory.
_THREADS = 64


class Checked(NamedTuple):
    names: list[str]
    writes: bool


def is_fleet_request(given: object) -> bool:
    if not isinstance(given, dict):
        return False
    return given.get("clusters") is not None or given.get("clusterSelector") is not None


def question(given: dict[str, Any]) -> dict[str, Any]:
    """A request without the part that says where."""
    return {key: value for key, value in given.items() if key not in SOURCE_KEYS}


def of_cluster(given: dict[str, Any], name: str) -> dict[str, Any]:
    """The same request, put to one cluster."""
    return question(given) | {"cluster": name}


def part_id(fleet_job_id: str, cluster: str) -> str:
    """The id of the job that asks one of a fleet job's clusters."""
    return f"{fleet_job_id}.{cluster}"


def is_part(job_id: str, cluster: str | None) -> bool:
    return cluster is not None and job_id.endswith(part_id("", cluster))


def check(kind: Kind[Any], given: dict[str, Any], context: Context) -> Checked:
    """Refuse a request that suits none of its clusters. One that suits some fails in the others."""
    where = validation.parse(Request, {key: given[key] for key in SOURCE_KEYS if key in given})
    if where.cluster_selector is None:
        clusters = [context.cluster(name) for name in sorted(set(where.clusters or ()))]
    else:
        clusters = context.whole_fleet().selected(where.cluster_selector)
    if not clusters:
        return Checked([], validation.parse(kind.request, given).writes)
    one_of_each = {json_text.encode(c.defaults.get(kind.name)): c.name for c in clusters}
    requests, refusals = [], []
    for name in one_of_each.values():
        try:
            requests.append(context.parse(kind, of_cluster(given, name)))
        except JobError as refusal:
            refusals.append(refusal)
    if not requests:
        raise refusals[0]
    return Checked([c.name for c in clusters], any(request.writes for request in requests))


def failed(name: str, error: JobError) -> FleetRow[Any]:
    return FleetRow(name, error=ClusterFailure(error.code, error.message))


def result(rows: list[FleetRow[T]]) -> FleetResult[T]:
    return FleetResult(sorted(rows, key=lambda row: row.name))


def side_by_side(names: Sequence[str], ask: Callable[[str], T]) -> Iterator[FleetRow[T]]:
    """The rows as they come. An executor's threads would hold up Ctrl-C for a silent cluster."""
    waiting, rows = iter(list(names)), queue.SimpleQueue[FleetRow[T]]()

    def work() -> None:
        for name in waiting:
            try:
                rows.put(FleetRow(name, ask(name)))
            except JobError as error:
                rows.put(failed(name, error))

    for _ in names[:_THREADS]:
        threading.Thread(target=work, name="fleet", daemon=True).start()
    for _ in names:
        yield rows.get()

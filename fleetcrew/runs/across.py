"""A job's step across clusters: which others it may draw on, and reading them side by side."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from fleetcrew.clusters.fleet import Fleet
from fleetcrew.errors import JobError, invalid, quoted, within
from fleetcrew.jobs.request import AcrossRequest
from fleetcrew.runs import fleets
from fleetcrew.runs.context import Context

T = TypeVar("T")


class Others(NamedTuple, Generic[T]):
    found: list[T]
    """In the order in which the request names them, else by name."""
    warnings: list[str]


def read(request: AcrossRequest, context: Context, reader: Callable[[str], T]) -> Others[T]:
    """A cluster that gives no answer is left out, with a warning."""
    names = _names(request, context)
    context.before_reading_others()
    rows = {row.name: row for row in fleets.side_by_side(names, reader)}
    failures = [(name, error) for name in names if (error := rows[name].error)]
    if len(failures) == len(names):
        name, error = failures[0]
        raise JobError(f"into: no other cluster answers; {name}: {error.message}", error.code)
    return Others(
        [result for name in names if (result := rows[name].result) is not None],
        [f"The cluster {name} is left out: {error.message}." for name, error in failures],
    )


def _names(request: AcrossRequest, context: Context) -> list[str]:
    def is_allowed(name: str) -> bool:
        return request.within is None or name in request.within

    fleet = Fleet(cluster for cluster in context.whole_fleet() if is_allowed(cluster.name))
    if isinstance(request.into, list):
        with within("into"):
            names = [fleet.named(name).name for name in dict.fromkeys(request.into)]
    else:
        names = [each.name for each in (fleet.selected(request.into) if request.into else fleet)]
    if not (others := [name for name in names if name != request.cluster]):
        raise invalid(f"into: there is no cluster beside {quoted(request.cluster)}")
    return others

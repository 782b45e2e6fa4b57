"""The regions whose price lists a fleet needs."""

from collections.abc import Sequence

from fleetcrew import validation
from fleetcrew.errors import JobError
from fleetcrew.jobs.request import Request
from fleetcrew.prices import cache
from fleetcrew.prices.cache import Region
from fleetcrew.runs import fleets
from fleetcrew.runs.context import Context


def of_clusters(names: Sequence[str], context: Context) -> tuple[set[Region], dict[str, str]]:
    """Also gives, by name, why a cluster could not be read. It does not stop the others."""

    def ask(name: str) -> set[Region]:
        own = Context(context.settings, context.fleet, around_request=context.around_request)
        try:
            return cache.regions_of(own.open(validation.parse(Request, {"cluster": name})).nodes())
        except JobError:
            raise
        except Exception as bug:
            raise JobError(f"a bug in fleetcrew: {bug!r}; please report it") from bug

    rows = sorted(fleets.side_by_side(names, ask), key=lambda row: row.name)
    regions = {region for row in rows for region in row.result or ()}
    return regions, {row.name: row.error.message for row in rows if row.error}

"""What the view of one cluster shows besides its status, read from Redis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.page import charts
from fleetcrew.gateway.services import Services
from fleetcrew.jobs.consolidate.drain import Drain
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.status import usage
from fleetcrew.jobs.status.result import ResourceSums
from fleetcrew.jobs.usage.result import UsageRow
from fleetcrew.settings import Cluster
from fleetcrew.state import breakdowns, drains, drills, launches, savings, trends


@dataclass(frozen=True, kw_only=True)
class Detail:
    breakdowns: dict[str, breakdowns.Breakdown | None]
    drills: list["ShownDrill"]
    saving: savings.Saving | None
    drain: Drain | None
    launches: list[Launch]
    """The newest first."""
    charts: list[charts.Chart]
    currency: str


class ShownDrill(NamedTuple):
    schedule: str
    drill: drills.Drill


def read(services: Services, caller: Caller, cluster: Cluster, now: float) -> Detail:
    client, name = services.redis, cluster.name
    drain = drains.under_way(client, name)
    return Detail(
        breakdowns={by: breakdowns.latest(client, name, by) for by in breakdowns.GROUPINGS},
        drills=sorted(_drills(services, caller, name), key=lambda each: -each.drill.found_at),
        saving=savings.latest(client, name),
        drain=drain,
        launches=[each for each in launches.stored(client, name)[::-1] if each.may_have_a_machine],
        charts=charts.of_week(
            trends.last_week(client, name, trends.Requests, now),
            trends.last_week(client, name, trends.Prices, now),
            now,
        ),
        currency=services.settings.currency,
    )


def usages_of(row: UsageRow) -> dict[str, usage.Usage]:
    return usage.of_summary(ResourceSums(row.allocatable or {}, row.requested, {}))


def _drills(services: Services, caller: Caller, cluster: str) -> Iterator[ShownDrill]:
    """Less those of schedules that have been removed, which would never be brought up to date."""
    senders = {"", *(each.name for each in services.settings.schedules)}
    for schedule, drill in drills.latest(services.redis, [cluster])[cluster].items():
        if schedule in senders and (caller.clusters is None or not drill.shows_other_clusters):
            yield ShownDrill(schedule, drill)

"""All that the page shows one caller, read from Redis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.page import fleet, recent
from fleetcrew.gateway.services import Services
from fleetcrew.jobs.status.history import History
from fleetcrew.queue import names, statistics
from fleetcrew.queue.job import Job
from fleetcrew.settings import coverage
from fleetcrew.state import audit, clock, pauses, status
from fleetcrew.state.pauses import Pause

_ACTIONS_SHOWN = 20
# The cause stays in the log, since it may quote a file that this caller must not see.
_BROKEN = {
    "settings": "The settings file is broken, so the last good settings are still in force.",
    "token": "A token's file cannot be used, so that token is refused.",
    "certificate": "A TLS file is broken, so the last good certificate is still served.",
    "kubeconfig": "A kubeconfig is broken, so workers use its last good version if they have one.",
}

_explainer = recent.Explainer()


class Paused(NamedTuple):
    """The actions that one request paused together."""

    pause: Pause
    actions: list[str]


@dataclass(frozen=True, kw_only=True)
class Overview:
    now: float
    clusters: list[fleet.Row]
    totals: fleet.Totals
    queues: dict[str, statistics.Backlog]
    jobs: list[recent.ShownJob]
    actions: list[audit.Action]
    pauses: list[Paused]
    warnings: list[str]

    def is_paused(self, cluster: str) -> bool:
        return any(paused.pause.cluster in (None, cluster) for paused in self.pauses)


def read(services: Services, caller: Caller) -> Overview:
    client = services.redis
    now = clock.now(client)
    jobs = recent.newest(client, caller)
    rows = fleet.in_order(list(_rows(services, caller, recent.last_sweeps(jobs), now)))
    actions, _ = audit.page(
        client, lambda entry: caller.sees_cluster(entry["cluster"]), _ACTIONS_SHOWN, None, 0
    )
    return Overview(
        now=now,
        clusters=rows,
        totals=fleet.totals(rows),
        queues={queue: statistics.backlog(client, queue) for queue in names.QUEUES},
        jobs=_explainer.entries(client, recent.worth_listing(jobs)),
        actions=actions,
        pauses=_pauses(services, caller),
        warnings=list(_warnings(services, caller)),
    )


def _warnings(services: Services, caller: Caller) -> Iterator[str]:
    for subject in sorted(services.broken_files()):
        yield f"{_BROKEN[subject]} The log has the cause, under reload.failed."
    if unscheduled := coverage.warning(services.settings, caller.fleet):
        yield unscheduled


def _rows(
    services: Services, caller: Caller, sweeps: dict[str | None, Job], now: float
) -> Iterator[fleet.Row]:
    histories = status.histories(services.redis, [cluster.name for cluster in caller.fleet])
    for cluster, stored in zip(caller.fleet, histories, strict=True):
        history, sweep = stored or History(), sweeps.get(cluster.name)
        is_news = sweep is not None and (sweep.finished_at or 0) > history.collected_at
        age_seconds = now - (history.collected_at or history.observed_at)
        yield fleet.Row(
            cluster=cluster,
            history=history,
            is_overdue=age_seconds > fleet.stale_after_seconds(cluster, services.settings),
            failure=sweep.error if sweep and is_news else None,
        )


def _pauses(services: Services, caller: Caller) -> list[Paused]:
    together: dict[Pause, list[str]] = {}
    for pause in pauses.in_force(services.redis, services.settings):
        if pause.cluster is None or caller.sees_cluster(pause.cluster):
            together.setdefault(replace(pause, action=""), []).append(pause.action)
    return [Paused(*entry) for entry in together.items()]

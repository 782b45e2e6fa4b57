"""What every view shows one caller, of the whole fleet or of one cluster, read from Redis."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.page import fleet, recent
from fleetcrew.gateway.services import Services
from fleetcrew.jobs.status.history import History
from fleetcrew.queue import names, statistics
from fleetcrew.settings import Cluster, coverage
from fleetcrew.state import audit, clock, costs, pauses, recent_jobs, status, workers
from fleetcrew.state.mirror import leases
from fleetcrew.state.pauses import Pause

_ACTIONS_SHOWN = 20
# The view of a quiet cluster must not read a busy fleet's whole trail at each refresh.
_ACTIONS_SEARCHED = 1000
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


class Processes(NamedTuple):
    up: int
    down: list[str]

    @classmethod
    def of(cls, is_alive: dict[str, bool]) -> "Processes":
        return cls(sum(is_alive.values()), sorted(n for n, up in is_alive.items() if not up))


@dataclass(frozen=True, kw_only=True)
class Overview:
    now: float
    clusters: list[fleet.Row]
    """By name."""
    queues: dict[str, statistics.Backlog]
    workers: Processes
    watchers: Processes
    jobs: list[recent.ShownJob]
    actions: list[audit.Action]
    pauses: list[Paused]
    warnings: list[str]


def read(
    services: Services, caller: Caller, only: Cluster | None, open_jobs: Sequence[str]
) -> Overview:
    def shows(cluster: str) -> bool:
        return cluster == only.name if only else caller.sees_cluster(cluster)

    client, clusters = services.redis, [only] if only else list(caller.fleet)
    now, paused = clock.now(client), _pauses(services, shows)
    rows = list(_rows(services, clusters, paused, now))
    jobs = recent.newest(services, caller, only.name if only else None, open_jobs)
    since = audit.time_of_newest(client, _ACTIONS_SEARCHED)
    actions, _ = audit.page(client, lambda e: shows(e["cluster"]), _ACTIONS_SHOWN, None, since)
    return Overview(
        now=now,
        clusters=rows,
        queues={queue: statistics.backlog(client, queue) for queue in names.QUEUES},
        workers=Processes.of(workers.known(client, now)),
        watchers=Processes.of(leases.watchers(client, now)),
        jobs=_explainer.entries(client, jobs),
        actions=actions,
        pauses=paused,
        warnings=list(_warnings(services, clusters)),
    )


def _warnings(services: Services, clusters: Sequence[Cluster]) -> Iterator[str]:
    for subject in sorted(services.broken_files()):
        yield f"{_BROKEN[subject]} The log has the cause, under reload.failed."
    if unscheduled := coverage.warning(services.settings, clusters):
        yield unscheduled


def _rows(
    services: Services, clusters: Sequence[Cluster], paused: Sequence[Paused], now: float
) -> Iterator[fleet.Row]:
    client, named = services.redis, [cluster.name for cluster in clusters]
    sweeps = {each.name: fleet.sweeps_of(each, services.settings) for each in clusters}
    histories, prices = status.brief_histories(client, named), costs.latest(client, named)
    failures = recent_jobs.failures(client, [(s.name, n) for n in named for s in sweeps[n]])
    paused_clusters = {each.pause.cluster for each in paused}
    for cluster, stored in zip(clusters, histories, strict=True):
        history, failure = stored or History(), failures.get(cluster.name)
        age_seconds = now - (history.collected_at or history.observed_at)
        yield fleet.Row(
            cluster=cluster,
            history=history,
            cost=prices.get(cluster.name),
            is_paused=None in paused_clusters or cluster.name in paused_clusters,
            is_overdue=age_seconds > fleet.stale_after_seconds(sweeps[cluster.name]),
            failure=failure.error if failure and failure.at > history.collected_at else None,
        )


def _pauses(services: Services, shows: Callable[[str], bool]) -> list[Paused]:
    together: dict[Pause, list[str]] = {}
    for pause in pauses.in_force(services.redis, services.settings):
        if pause.cluster is None or shows(pause.cluster):
            together.setdefault(replace(pause, action=""), []).append(pause.action)
    return [Paused(*entry) for entry in together.items()]

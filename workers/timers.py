"""What the clock fires: the settings' schedules, two sweeps, and the update of price lists."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import redis
import xxhash

from fleetcrew.documents import json_text
from fleetcrew.jobs.hints import extender
from fleetcrew.queue.intake import NewJob
from fleetcrew.runs import kinds
from fleetcrew.runs.context import Context
from fleetcrew.settings import Cluster, Schedule, Settings
from fleetcrew.state import launch_calls, launches, price_lists
from fleetcrew.state.reservations import Reservations

_EXTENDER_SWEEP_SECONDS = 2
_EXTENDER_SWEEP_WAITS_SECONDS = 30
_PRICES_SECONDS = 3600


@dataclass(frozen=True, eq=False)
class Timer:
    name: str
    every_seconds: float
    kept_seconds: float
    """How long Redis must still know a slot's job, after the slots that follow it."""
    jobs: Callable[[], Iterator[NewJob]]
    """Those of one slot: at most one for each cluster."""


def of(settings: Settings, client: redis.Redis) -> list[Timer]:
    timers = [_of_schedule(schedule, settings) for schedule in settings.schedules]
    timers.append(_extender_sweep(settings, client))
    if settings.downloads_prices_daily:
        timers.append(_price_update(settings))
    for cluster in settings.clusters or []:
        if cluster.provider and "launch" in cluster.allow:
            timers.append(_launch_sweep(cluster.name, cluster.provider.sweep_seconds, settings))
    return timers + [_settling_sweep(cluster, settings, client) for cluster in settings.departed]


def _of_schedule(schedule: Schedule, settings: Settings) -> Timer:
    def jobs() -> Iterator[NewJob]:
        context = Context(settings)
        for cluster in context.whole_fleet().selected(schedule.cluster_selector):
            request = schedule.request | {"cluster": cluster.name}
            yield NewJob(
                kind=schedule.job,
                request=json_text.encode(request),
                cluster=cluster.name,
                sender=f"schedule:{schedule.name}",
                may_write=context.would_write(kinds.named(schedule.job), request),
            )

    return Timer(schedule.name, schedule.every_seconds, settings.job_retention_seconds, jobs)


def _extender_sweep(settings: Settings, client: redis.Redis) -> Timer:
    """A call, so that it is not listed, and runs where the watched copies are."""

    def jobs() -> Iterator[NewJob]:
        for cluster in settings.clusters or []:
            if "bind" in cluster.allow and Reservations(client, cluster.name).need_sweeping():
                yield NewJob(
                    kind=extender.KIND,
                    request=json_text.encode({"verb": "sweep", "cluster": cluster.name}),
                    cluster=cluster.name,
                    sender="schedule:(extender)",
                    answer_within_seconds=_EXTENDER_SWEEP_WAITS_SECONDS,
                )

    return Timer("(extender)", _EXTENDER_SWEEP_SECONDS, settings.job_retention_seconds, jobs)


def _price_update(settings: Settings) -> Timer:
    """Its name follows the clusters and the addresses, so a change need not wait for the hour."""

    def jobs() -> Iterator[NewJob]:
        yield NewJob(
            kind=price_lists.KIND,
            request=b"{}",
            cluster=None,
            sender="schedule:(prices)",
            answer_within_seconds=_PRICES_SECONDS,
            own_queue=price_lists.QUEUE,
        )

    names = [cluster.name for cluster in settings.clusters or []]
    digest = xxhash.xxh3_64_hexdigest(json_text.encode([names, settings.price_lists.model_dump()]))
    return Timer(f"(prices {digest})", _PRICES_SECONDS, settings.job_timeout_seconds, jobs)


def _launch_sweep(cluster: str, every_seconds: float, settings: Settings) -> Timer:
    def jobs() -> Iterator[NewJob]:
        yield launch_calls.new(settings, cluster)

    return Timer("(launch)", every_seconds, settings.job_timeout_seconds, jobs)


def _settling_sweep(cluster: Cluster, settings: Settings, client: redis.Redis) -> Timer:
    def jobs() -> Iterator[NewJob]:
        if not launches.are_settled(client, cluster.name):
            yield launch_calls.new(settings, cluster.name)

    assert cluster.provider
    return Timer("(launch)", cluster.provider.sweep_seconds, settings.job_timeout_seconds, jobs)

"""The schedules' clock. Every replica runs one; Redis lets each slot through once."""

import dataclasses
import threading
import uuid

import redis
import structlog

from fleetcrew.clusters.fleet import Fleet
from fleetcrew.documents import json_text
from fleetcrew.errors import JobError
from fleetcrew.jobs.hints import extender
from fleetcrew.queue import connection, intake, records
from fleetcrew.queue.scripting import milliseconds
from fleetcrew.settings import Cluster, Schedule, Settings
from fleetcrew.state import clock, launch_calls
from fleetcrew.state.reservations import Reservations

_TICK_SECONDS = 0.5
_SCHEDULED_JOBS = uuid.UUID("6f0b6f5c-3d0e-4a51-9c57-0f1ee7c4e301")
# A call, so that it is not listed, and runs where the watched copies are.
_EXTENDER_SWEEP = Schedule.model_construct(
    name="(extender)", job=extender.KIND, every_seconds=2, request={"verb": "sweep"}
)
_SWEEP_WAITS_SECONDS = 30

log = structlog.get_logger(__name__)


class Clock:
    def __init__(self, client: redis.Redis, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._fired: dict[str, int] = {}
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="clock", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.wait(_TICK_SECONDS):
            try:
                self._tick()
            except redis.RedisError as error:
                log.debug("clock.waiting", cause=connection.described(error))
            except JobError as error:
                log.error("clock.refused", cause=str(error))
            except Exception:  # the clock must outlive a bug in one tick
                log.exception("clock.crashed")

    def _tick(self) -> None:
        records.tidy(self._client)
        now_ms = milliseconds(clock.now(self._client))
        for schedule in (*self._settings.schedules, _EXTENDER_SWEEP):
            starts_at_ms = now_ms - now_ms % milliseconds(schedule.every_seconds)
            if self._fired.get(schedule.name) != starts_at_ms:
                try:
                    for cluster in self._clusters_of(schedule):
                        self._fire(schedule, cluster.name, starts_at_ms)
                except JobError as error:
                    log.error("schedule.missed", schedule=schedule.name, cause=str(error))
                self._fired[schedule.name] = starts_at_ms
        for cluster in self._settings.clusters or []:
            if cluster.provider and "launch" in cluster.allow:
                self._sweep_launches(cluster.name, cluster.provider.sweep_seconds, now_ms)

    def _sweep_launches(self, cluster: str, every_seconds: float, now_ms: int) -> None:
        series, starts_at_ms = f"(launch):{cluster}", now_ms - now_ms % milliseconds(every_seconds)
        if self._fired.get(series) != starts_at_ms:
            self._fired[series] = starts_at_ms
            remember_ms = milliseconds(2 * every_seconds + self._settings.job_timeout_seconds)
            slot = intake.Slot(series, starts_at_ms, remember_ms)
            call = dataclasses.replace(launch_calls.new(self._settings, cluster), slot=slot)
            intake.accept(self._client, self._settings, call)

    def _clusters_of(self, schedule: Schedule) -> list[Cluster]:
        if schedule is not _EXTENDER_SWEEP:
            return Fleet.of(self._settings).selected(schedule.cluster_selector)
        binding = [cluster for cluster in self._settings.clusters or [] if "bind" in cluster.allow]
        return [each for each in binding if Reservations(self._client, each.name).need_sweeping()]

    def _fire(self, schedule: Schedule, cluster: str, starts_at_ms: int) -> None:
        series = f"{schedule.name}:{cluster}"
        remember_seconds = 2 * schedule.every_seconds + self._settings.job_retention_seconds
        job = intake.NewJob(
            id=str(uuid.uuid5(_SCHEDULED_JOBS, f"{series}:{starts_at_ms}")),
            kind=schedule.job,
            request=json_text.encode(schedule.request | {"cluster": cluster}),
            cluster=cluster,
            sender=f"schedule:{schedule.name}",
            slot=intake.Slot(series, starts_at_ms, milliseconds(remember_seconds)),
            answer_within_seconds=_SWEEP_WAITS_SECONDS if schedule is _EXTENDER_SWEEP else None,
        )
        intake.accept(self._client, self._settings, job)

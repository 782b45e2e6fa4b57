"""The schedules' clock. Every replica runs one; Redis lets each slot through once."""

import dataclasses
import threading

import redis
import structlog

from fleetcrew.errors import JobError
from fleetcrew.queue import connection, intake, maxmemory, records
from fleetcrew.queue.scripting import milliseconds
from fleetcrew.settings import Settings
from fleetcrew.state import clock

from . import timers
from .timers import Timer

_TICK_SECONDS = 0.5

log = structlog.get_logger(__name__)


class Clock:
    def __init__(self, client: redis.Redis, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._timers = timers.of(settings, client)
        self._fired: dict[Timer, int] = {}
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
        if dropped := maxmemory.shed(self._client):
            log.warning("redis.full", dropped_ended_jobs=dropped)
        now_ms = milliseconds(clock.now(self._client))
        for timer in self._timers:
            starts_at_ms = now_ms - now_ms % milliseconds(timer.every_seconds)
            if self._fired.get(timer) != starts_at_ms:
                try:
                    self._fire(timer, starts_at_ms)
                except intake.RedisFullError:
                    continue  # the slot is fired once there is room
                except JobError as error:
                    log.error("schedule.missed", schedule=timer.name, cause=str(error))
                self._fired[timer] = starts_at_ms

    def _fire(self, timer: Timer, starts_at_ms: int) -> None:
        remember_ms = milliseconds(2 * timer.every_seconds + timer.kept_seconds)
        for job in timer.jobs():
            series = f"{timer.name}:{job.cluster}"
            slot = intake.Slot(series, starts_at_ms, milliseconds(timer.every_seconds), remember_ms)
            in_slot = dataclasses.replace(job, slot=slot)
            intake.accept(self._client, self._settings, in_slot)

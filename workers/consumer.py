"""Celery's consumer, changed where the promises of leased delivery need it."""

import time
from typing import Any

import redis
import structlog
from celery.exceptions import OperationalError, WorkerShutdown
from celery.worker import state
from celery.worker.consumer import consumer

from fleetcrew.errors import JobError
from fleetcrew.queue import connection, liveness
from fleetcrew.queue.requirements import Requirements

# Celery's own back-off grows to 30 s, and a job must start again within 15.
_RECONNECT_SECONDS = 1
_SIGN_OF_LIFE_SECONDS = 1
_EVENT_SECONDS = 0.1
_RESERVE_SECONDS = 0.25
# An idle worker hears from Redis every second.
_ANSWER_SECONDS = 3

log = structlog.get_logger(__name__)


class Consumer(consumer.Consumer):  # type: ignore[misc]
    _events_due_at = 0.0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        # Both only slow a start and load Redis, and Celery has no setting for either.
        super().__init__(*arguments, **options | {"without_mingle": True, "without_gossip": True})
        control_channel = f"/{connection.address(self.app.settings).database}.celery.pidbox"
        self._requirements = Requirements(self.app.redis, self.app.settings, [control_channel])

    def start(self) -> None:
        try:
            super().start()
        except JobError as error:
            log.error("worker.refused", cause=str(error))
            raise WorkerShutdown(1) from None

    def ensure_connected(self, broker: Any) -> Any:
        while True:
            state.maybe_shutdown()
            try:
                self._requirements.check()
                broker.connect()
            except redis.RedisError as error:
                log.warning("redis.unreachable", cause=connection.described(error))
            except (OSError, OperationalError) as error:
                log.warning("redis.unreachable", cause=type(error).__name__)
            else:
                return broker
            if self.hub:  # the event loop is not running, and the jobs' time limits are its timers
                self.hub.fire_timers()
            time.sleep(_RECONNECT_SECONDS)

    def on_decode_error(self, message: Any, error: Exception) -> None:
        """Celery would only drop the message, and leave its sender waiting."""
        if task_id := message.headers.get("id"):
            failure = JobError("Celery cannot decode the task's arguments", "InvalidRequest")
            self.app.backend.mark_as_failure(task_id, failure)
        super().on_decode_error(message, error)

    def on_send_event_buffered(self) -> None:
        """Celery would publish at every turn of its loop, a third of the parent's work."""
        if self.hub and time.monotonic() > self._events_due_at:
            self._events_due_at = time.monotonic() + _EVENT_SECONDS
            self.hub.call_later(_EVENT_SECONDS, self._flush_events)

    def stop(self) -> None:
        self._flush_events()
        super().stop()

    def on_close(self) -> None:
        """With the connection, Celery forgets every request that has not started, and the
        events that it has not yet tried to publish.
        """
        if self.event_dispatcher:
            self.event_dispatcher.flush(errors=False)
        super().on_close()
        self.app.leases.hold_only([request.tag for request in tuple(state.active_requests)])

    def register_with_event_loop(self, hub: Any) -> None:
        super().register_with_event_loop(hub)
        hub.call_repeatedly(_SIGN_OF_LIFE_SECONDS, self._show_life)
        hub.call_repeatedly(_RESERVE_SECONDS, self._give_back_reserve)

    def _give_back_reserve(self) -> None:
        """Long jobs have taken every slot. Celery's own copy will find its lease gone."""
        leases, running = self.app.leases, set(state.active_requests)
        if len(running) >= self.pool.num_processes and not leases.are_brief:
            for request in set(state.reserved_requests) - running:
                if request.tag in leases:
                    leases.give_back_unless_started(request.tag, request.id)

    def _show_life(self) -> None:
        leases = self.app.leases
        is_full = len(leases) >= self.pool.num_processes
        if is_full or time.monotonic() - leases.last_answer_at < _ANSWER_SECONDS:
            liveness.show(self.app.settings)

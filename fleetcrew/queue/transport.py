"""kombu's Redis transport with leased delivery: the only module that uses kombu's private names.

Stock kombu pops a message and only then records it as unacknowledged, so a worker that dies in
between loses it. Here one script does both. An idle worker blocks on wake-up lists, never on a
queue, and asks again each second for the sake of clients that wake nobody.
"""

import time
from datetime import UTC, datetime
from queue import Empty
from typing import Any

import kombu.transport
import redis
import structlog
from kombu.transport import redis as stock
from kombu.transport import virtual
from kombu.utils.json import loads

from fleetcrew.queue import keys, maxmemory, scripting
from fleetcrew.queue.leases import Leases

# A countdown shorter than this is left to Celery, since delayed jobs come due about this late.
_SHORTEST_DELAY_SECONDS = 1

log = structlog.get_logger(__name__)


class _QoS(virtual.QoS):  # type: ignore[misc]
    """Also turns off kombu's sweep and its restore-on-close: lapsed leases do their work."""

    restore_at_shutdown = False

    def can_consume(self) -> bool:
        channel, slots = self.channel, self.prefetch_count
        if not slots or len(channel.leases) < slots or channel._taking:
            return True
        # A job in reserve spares a child the wait for Redis. It is taken only while jobs are
        # quick, and never waited for, since the wake-up belongs to a worker with a free slot.
        is_worth_it = channel._may_have_work and channel.leases.are_brief
        return bool(is_worth_it and len(channel.leases) < 2 * slots)

    def append(self, message: Any, delivery_tag: str) -> None:
        pass

    def ack(self, delivery_tag: str) -> None:
        self.channel.leases.acknowledge(delivery_tag)

    def reject(self, delivery_tag: str, requeue: bool = False) -> None:
        leases = self.channel.leases
        (leases.give_back if requeue else leases.acknowledge)(delivery_tag)


class _Leasing(stock.Channel):  # type: ignore[misc]
    QoS = _QoS
    leases: Leases

    # Control replies are never acknowledged, so their channels keep the stock way.
    _is_leasing = False
    _may_have_work = True
    _script_is_loaded = False
    _taking: str | None = None
    _in_poll: Any

    def basic_consume(self, queue: str, no_ack: bool, *args: Any, **kwargs: Any) -> Any:
        self._is_leasing |= not no_ack
        return super().basic_consume(queue, no_ack, *args, **kwargs)

    def _queue_bind(self, *binding: Any) -> None:
        """A worker must start on a full Redis. Our messages name their queue, and need no table."""
        with maxmemory.unless_reached():
            super()._queue_bind(*binding)

    def _refresh_bindings(self, queues: list[str]) -> None:
        with maxmemory.unless_reached():  # kombu would log a traceback every second
            super()._refresh_bindings(queues)

    def _size(self, queue: str) -> int:
        """Without kombu's transaction, which a full Redis refuses."""
        with self.conn_or_acquire() as client:
            return sum(client.llen(self._q_for_pri(queue, step)) for step in self.priority_steps)

    def _brpop_start(self, timeout: float | None = None) -> None:
        if not self._is_leasing:
            super()._brpop_start(timeout)
        elif queues := self._queue_cycle.consume(len(self.active_queues)):
            command: list[object] = ["BRPOP", *(keys.WAKE + q for q in queues), self.brpop_timeout]
            self._taking = None
            if self._may_have_work:
                loaded = self._script_is_loaded
                self._taking, command = self.leases.take_command(queues, is_loaded=loaded)
            self._in_poll, self._brpop_sent_at = self.client.connection, time.monotonic()
            self.client.connection.send_command(*command)

    def _brpop_read(self, **options: Any) -> Any:
        if not self._is_leasing:
            return super()._brpop_read(**options)
        tag, answer = self._taking, self._answer()
        self.leases.last_answer_at = time.monotonic()
        self._may_have_work = tag is None or answer is not None
        if tag is None or answer is None:
            raise Empty
        queue = answer[0].decode()
        self._queue_cycle.rotate(queue)
        self._deliver_leased(tag, queue, answer[1])
        return True

    def _answer(self) -> Any:
        self._script_is_loaded |= self._taking is not None
        self._in_poll = self._taking = None
        try:
            return self.client.connection.read_response()
        except redis.exceptions.NoScriptError:
            self._script_is_loaded = False
            raise Empty from None
        except redis.ResponseError as error:
            scripting.refuse_newer_format(error)
            raise

    def _deliver_leased(self, tag: str, queue: str, stored: bytes) -> None:
        try:
            message = loads(stored)
            message["properties"]["delivery_tag"] = tag
            delay_seconds = _seconds_until(self.Message(message, channel=self).headers.get("eta"))
        except Exception:  # whatever it is, it would come back after every restart
            log.error("message.unreadable", queue=queue, bytes=len(stored))
            self.leases.acknowledge(tag)
            return
        if delay_seconds > _SHORTEST_DELAY_SECONDS:
            self.leases.give_back(tag, delay_seconds)
        elif queue not in self.active_queues:
            self.leases.give_back(tag)
        else:
            self.leases.hold(tag)
            self.connection._deliver(message, queue)

    def close(self) -> None:
        if self._is_leasing:
            self._in_poll = None  # kombu would wait for the answer, and crash if there is none
            if tag := self._taking:
                self._taking = None
                self.leases.give_back(tag)
        super().close()


def _seconds_until(eta: str | None) -> float:
    if not eta:
        return 0
    moment = datetime.fromisoformat(eta)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()


def install(leases: Leases) -> None:
    """Take over kombu's own scheme names: under a new one Flower could not read the queues."""
    schemes = {"redis": stock.Transport, "rediss": stock.Transport}
    for scheme, transport in (schemes | {"sentinel": stock.SentinelTransport}).items():
        channel = type("LeasedChannel", (_Leasing, transport.Channel), {"leases": leases})
        leased = type("LeasedTransport", (transport,), {"Channel": channel})
        kombu.transport._transport_cache[scheme] = leased

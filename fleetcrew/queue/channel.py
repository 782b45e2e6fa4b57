"""A channel of batches that one owner fills and closes, and any number of consumers drain."""

import enum
import uuid
from typing import Any, NamedTuple, Self

import msgspec
import redis

from fleetcrew.errors import JobError
from fleetcrew.queue import keys
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds

LEASE_SECONDS = 60
MAX_DELIVERIES = 5
_KEPT_SECONDS = 3600

_script = Script("channel")


class ChannelClosed(Exception):  # noqa: N818
    """The channel takes no more batches."""


class NoBatch(enum.Enum):
    EMPTY = "Empty"
    """One may still be sent, or come back from a consumer that dies."""
    DRAINED = "Drained"


class Delivery(NamedTuple):
    id: str
    body: Any
    token: str


class Outcome(msgspec.Struct, frozen=True):
    result: Any = None
    error: dict[str, str] | None = None

    @classmethod
    def of_failure(cls, error: JobError) -> Self:
        return cls(error={"code": error.code, "message": str(error)})


_ABANDONED = Outcome.of_failure(
    JobError(f"{MAX_DELIVERIES} consumers took this batch and did not finish it", "WorkerLost")
)


class _Handle:
    def __init__(
        self, client: redis.Redis, name: str, lease_seconds: float = LEASE_SECONDS
    ) -> None:
        self._client, self.name, self._lease_seconds = client, name, lease_seconds

    def _call(self, operation: str, value: Any = None, **options: Any) -> Any:
        """Repeating an operation whose reply was lost costs at most one delivery."""
        options |= {
            "operation": operation,
            "name": self.name,
            "lease_ms": milliseconds(self._lease_seconds),
            "kept_ms": milliseconds(_KEPT_SECONDS),
        }
        return until_it_works(lambda: _script(self._client, msgspec.json.encode(value), **options))


class Sender(_Handle):
    _token = ""

    @classmethod
    def open(
        cls, client: redis.Redis, name: str, lease_seconds: float = LEASE_SECONDS
    ) -> Self | None:
        """None if the channel has or had another owner."""
        sender = cls(client, name, lease_seconds)
        sender._token = uuid.uuid4().hex
        return sender if sender._call("open", token=sender._token) else None

    def renew(self) -> None:
        if not self._call("keep_open", token=self._token):
            raise ChannelClosed(self.name)

    def send(self, batch_id: str, body: Any) -> None:
        """This renews the owner's lease too."""
        if not self._call("send", body, id=batch_id, token=self._token):
            raise ChannelClosed(self.name)

    def close(self) -> None:
        self._call("close", token=self._token)


class Receiver(_Handle):
    """Make one only for a channel that was opened: an unknown name counts as drained long ago."""

    def receive(self) -> Delivery | NoBatch:
        token = uuid.uuid4().hex
        first, *body = self._call("receive", _ABANDONED, token=token, max_deliveries=MAX_DELIVERIES)
        if not body:
            return NoBatch(first.decode())
        return Delivery(first.decode(), msgspec.json.decode(body[0]), token)

    def renew(self, delivery: Delivery) -> bool:
        return bool(self._call("renew", id=delivery.id, token=delivery.token))

    def give_back(self, delivery: Delivery, after_seconds: float) -> None:
        Receiver(self._client, self.name, after_seconds).renew(delivery)

    def ack(self, delivery: Delivery, outcome: Outcome) -> bool:
        """False if the batch is no longer this consumer's. Only the first outcome is kept."""
        return bool(self._call("ack", outcome, id=delivery.id, token=delivery.token))

    def is_drained(self) -> bool:
        return self._look() == b"drained"

    def wants_a_consumer(self) -> bool:
        return self._look() == b"free"

    def _look(self) -> bytes:
        return bytes(self._call("look", _ABANDONED, max_deliveries=MAX_DELIVERIES))

    def outcomes(self) -> dict[str, Outcome]:
        stored = self._call("outcomes")
        return {
            batch_id.decode(): msgspec.json.decode(text, type=Outcome)
            for batch_id, text in zip(stored[::2], stored[1::2], strict=True)
        }


def undrained(client: redis.Redis) -> list[str]:
    return sorted({name.decode() for name in client.sscan_iter(keys.CHANNELS)})

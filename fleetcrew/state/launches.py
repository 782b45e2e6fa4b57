"""A cluster's launches, the capacity reserved for them, and the lease of its one planner."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
import redis

from fleetcrew.errors import JobError
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.provision.result import ProvisionResult
from fleetcrew.kube.resources import Amounts
from fleetcrew.queue import maxmemory
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.state import clock, gate
from fleetcrew.state.gate import Gate, Write
from fleetcrew.state.leases import Holder

_KEPT_MS = milliseconds(24 * 3600)

_script = Script("launches", package=__package__)
_guard = gate.guard("launching")


class Order(msgspec.Struct, frozen=True):
    """What a job has planned. A later try goes on with it, under the same ids."""

    result: ProvisionResult
    launches: list[Launch]
    channel: str = ""
    """Set once every batch is in it."""


def stored(client: Any, cluster: str) -> list[Launch]:
    found = map(_decoded, client.hvals(f"fleetcrew:launches:{cluster}"))
    return sorted(found, key=lambda launch: (launch.planned_at, launch.id))


def are_settled(client: redis.Redis, cluster: str) -> bool:
    return all(launch.is_settled for launch in stored(client, cluster))


def unsettled_clusters(client: redis.Redis, *, besides: Collection[str]) -> list[str]:
    """It walks every key, so it is for a process's start."""
    keys = client.scan_iter("fleetcrew:launches:*", count=1000)
    names = {key.decode().rpartition(":")[2] for key in keys}.difference(besides)
    return [name for name in sorted(names) if not are_settled(client, name)]


class Launches:
    def __init__(self, client: redis.Redis, cluster: str, job: str) -> None:
        self._client: Any = client
        self._cluster = cluster
        self._holder, self._order = Holder(client, job), f"fleetcrew:order:{job}"
        names = ("launches", "reserved", "observed", "empty")
        self._key = {name: f"fleetcrew:{name}:{cluster}" for name in names}
        self._key |= {"lease": f"fleetcrew:planner:{cluster}", "ended": "fleetcrew:launched:"}

    def now(self) -> float:
        return clock.now_through_outages(self._client)

    def take_lease(self, seconds: float) -> bool:
        return self._holder.take(self._key["lease"], seconds)

    def release_lease(self) -> None:
        self._holder.release(self._key["lease"])

    def all(self) -> list[Launch]:
        return until_it_works(lambda: stored(self._client, self._cluster))

    def get(self, launch_id: str) -> Launch | None:
        text = until_it_works(lambda: self._client.hget(self._key["launches"], launch_id))
        text = text or until_it_works(lambda: self._client.get(self._key["ended"] + launch_id))
        return _decoded(text) if text else None

    def is_reserved(self, launch_id: str) -> bool:
        return bool(until_it_works(lambda: self._client.hexists(self._key["reserved"], launch_id)))

    def order(self) -> Order | None:
        text = until_it_works(lambda: self._client.get(self._order))
        return msgspec.json.decode(text, type=Order) if text else None

    def begin(self, order: Order) -> None:
        ids = [launch.id for launch in order.launches]
        self._as_holder(
            "begin", order, *order.launches, order=self._order, ids=ids, kept_ms=_KEPT_MS
        )

    def revise(self, order: Order) -> None:
        text = msgspec.json.encode(order)
        until_it_works(
            maxmemory.transaction(self._client).set(self._order, text, px=_KEPT_MS).execute
        )

    def move(self, was: Launch, to: Launch) -> Launch:
        """Only from the state of `was`. Gives the launch as it then stands."""
        return _standing(self._call("move", to, id=to.id, was=was.state), to)

    def store(self, was: Launch | None, to: Launch) -> Launch:
        """As `move`, but only under the lease. Without `was`, only if there is no such launch."""
        return _standing(self._as_holder("move", to, id=to.id, was=was.state if was else ""), to)

    def forget(self, launch: Launch) -> None:
        self._as_holder("forget", id=launch.id, kept_ms=_KEPT_MS)

    def observe(
        self, capacity: dict[str, Amounts], counted: Sequence[Launch], running: Sequence[Launch]
    ) -> None:
        """Count these nodes, among them those of `counted`, and reserve for the other machines."""
        self._as_holder(
            "observe",
            capacity,
            *map(_reservation, running),
            counted=[launch.id for launch in counted],
            running=[launch.id for launch in running],
        )

    def admit_create(self, through: Gate, write: Write, launch: Launch) -> str | None:
        """The objection is `state`, or `limit` and a resource."""
        options = {"id": launch.id, "pool": launch.pool, "limits": launch.limits}
        return through.admit(
            write, _guard, msgspec.json.encode(_reservation(launch)), key=self._key, **options
        )

    def admit(self, through: Gate, write: Write) -> None:
        if through.admit(write, _guard, key=self._key, holder=self._holder.token):
            raise LeaseLostError

    def set_as_holder(self, key: str, value: object, kept_seconds: float) -> None:
        self._as_holder("set", value, name=key, kept_ms=milliseconds(kept_seconds))

    @property
    def lease(self) -> dict[str, str]:
        """What another guard needs in order to check it."""
        return {"lease": self._key["lease"], "holder": self._holder.token}

    def empty_since(self, uids: Sequence[str], now: float, kept_seconds: float) -> dict[str, float]:
        """Remember that just these nodes are empty. After a gap in the watch, count anew."""
        key = self._key["empty"]
        before = msgspec.json.decode(until_it_works(lambda: self._client.get(key)) or b"{}")
        since = {uid: before.get(uid, now) for uid in uids}
        text = msgspec.json.encode(since)
        until_it_works(
            maxmemory.transaction(self._client)
            .set(key, text, px=milliseconds(kept_seconds))
            .execute
        )
        return since

    def _as_holder(self, operation: str, *values: Any, **options: Any) -> Any:
        if not (answer := self._call(operation, *values, holder=self._holder.token, **options)):
            raise LeaseLostError
        return answer

    def _call(self, operation: str, *values: Any, **options: Any) -> Any:
        texts = [msgspec.json.encode(value) for value in values]
        options |= {"operation": operation, "key": self._key}
        return until_it_works(lambda: _script(self._client, *texts, **options))


def _reservation(launch: Launch) -> dict[str, object]:
    return {"pool": launch.pool, "capacity": launch.capacity | {"nodes": 1}}


def _decoded(text: bytes) -> Launch:
    return msgspec.json.decode(text, type=Launch)


def _standing(answer: object, otherwise: Launch) -> Launch:
    return _decoded(answer) if isinstance(answer, bytes) else otherwise


class LeaseLostError(JobError):
    def __init__(self) -> None:
        super().__init__("the planner's lease ran out; send the job again", "Timeout")

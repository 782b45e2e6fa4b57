"""A week of each cluster's requests and price, one sample an hour.

A series is a hash with one field for each hour of the week, so it never grows beyond that.
"""

from typing import Any, TypeVar

import msgspec
import redis

from fleetcrew.jobs.status import usage
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.kube.quantity import NANOS_PER_UNIT
from fleetcrew.queue import maxmemory
from fleetcrew.queue.connection import until_it_works

STEP_SECONDS = 3600
SPAN_SECONDS = 7 * 24 * STEP_SECONDS

_KEY = "fleetcrew:trend:"


class Sample(msgspec.Struct, frozen=True, array_like=True):
    """Stored as an array, so a new field goes last and needs a default."""

    at: int


class Requests(Sample, frozen=True):
    """In cores and bytes."""

    cpu: float
    allocatable_cpu: float
    memory: int
    allocatable_memory: int


class Prices(Sample, frozen=True):
    hourly: float
    idle: float
    currency: str


S = TypeVar("S", bound=Sample)

_SERIES: dict[type[Sample], str] = {Requests: "requests", Prices: "prices"}


def hour_of(moment: float) -> int:
    return int(moment // STEP_SECONDS)


def requests_in(status: StatusResult, at: float) -> Requests:
    usages = usage.of_summary(status.resource_summary)
    cpu, memory = (usages.get(name, usage.Usage(name, 0, 0, 0)) for name in ("cpu", "memory"))
    return Requests(
        at=int(at),
        cpu=cpu.requested_nanos / NANOS_PER_UNIT,
        allocatable_cpu=cpu.offered_nanos / NANOS_PER_UNIT,
        memory=memory.requested_nanos // NANOS_PER_UNIT,
        allocatable_memory=memory.offered_nanos // NANOS_PER_UNIT,
    )


def add(client: redis.Redis, cluster: str, sample: Sample) -> None:
    key, field = _key(cluster, type(sample)), hour_of(sample.at % SPAN_SECONDS)
    commands = ("HSET", key, field, msgspec.json.encode(sample)), ("EXPIRE", key, SPAN_SECONDS)
    until_it_works(lambda: maxmemory.write(client, *commands))


def last_week(client: redis.Redis, cluster: str, series: type[S], now: float) -> list[S]:
    """The oldest first."""
    stored: Any = client.hvals(_key(cluster, series))
    samples = (msgspec.json.decode(text, type=series) for text in stored)
    return sorted((s for s in samples if s.at > now - SPAN_SECONDS), key=lambda s: s.at)


def _key(cluster: str, series: type[Sample]) -> str:
    return f"{_KEY}{cluster}:{_SERIES[series]}"

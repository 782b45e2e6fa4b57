"""Batch windows: a burst of triggers becomes one `provision` job, which waits for its end."""

import uuid

import redis

from fleetcrew.documents import json_text
from fleetcrew.queue import intake
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.scripting import Script, milliseconds
from fleetcrew.settings import Cluster, Settings

_REMEMBERED_SECONDS = 600

_script = Script("window", package=__package__)


def _key(cluster: str, mode: str) -> str:
    return f"fleetcrew:window:{cluster}:{mode}"


@intake.refused_when_full()
def trigger(
    client: redis.Redis, settings: Settings, cluster: Cluster, *, uid: str, mode: str, sender: str
) -> None:
    """Every trigger offers the window's job, so one that fails half-way loses nothing."""
    provider = cluster.provider
    assert provider is not None
    job_id = _script(
        client,
        window=_key(cluster.name, mode),
        trigger=f"fleetcrew:trigger:{cluster.name}:{uid}",
        job=str(uuid.uuid4()),
        idle_ms=milliseconds(provider.window_idle_seconds),
        max_ms=milliseconds(provider.window_max_seconds),
        remembered_ms=milliseconds(_REMEMBERED_SECONDS),
    )
    job = intake.NewJob(
        id=job_id.decode(),
        kind="provision",
        request=json_text.encode({"cluster": cluster.name, "mode": mode}),
        cluster=cluster.name,
        sender=sender,
        may_write=mode == "Launch",
        delay_seconds=provider.window_idle_seconds,
    )
    intake.accept(client, settings, job)


def seconds_left(client: redis.Redis, cluster: str, mode: str, job: str) -> float:
    """0 if the job's window has ended, or it never had one."""
    return float(
        until_it_works(lambda: _script(client, window=_key(cluster, mode), job=job)) / 1000
    )

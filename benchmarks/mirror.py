"""The mirror of 5,000 nodes and 150,000 pods, kept by a real watcher in a real Redis."""

import contextlib
import functools
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil
import redis

from benchmarks import made_up
from benchmarks.measuring import alternating, cpu_seconds, peak_megabytes, scratch_folder
from benchmarks.rows import Row
from benchmarks.watched_server import WatchedServer
from fleetcrew import settings
from fleetcrew.model import packed
from fleetcrew.runs import in_process
from fleetcrew.runs.context import Context
from fleetcrew.state.mirror import tables
from fleetcrew.state.mirror.source import Mirror
from tests.support import objects
from tests.support.kube import write_kubeconfig
from tests.support.service import Service
from tests.support.waiting import until

_NODES = 5000
_ROUNDS = 5
_AT_REST_SECONDS = 30
# Above the target, so that a watcher that just meets it is seen to.
_EVENTS_A_SECOND = 2500
_REQUESTS: dict[str, dict[str, Any]] = {
    "status": {},
    "fit": {"workload": objects.deployment(replicas=100, cpu="1"), "instanceTypes": []},
}
_TARGETS = {"status": 1 / 30, "fit": 1 / 4}


def _job(kind: str, config: Any, redis_url: str | None) -> tuple[float, dict[str, Any]]:
    """In the process of the jobs, which like a worker has its imports behind it."""
    context, results = Context(settings.load(config, {})), []
    if redis_url:
        context.mirrored = functools.partial(Mirror, _client(redis_url))
    request = _REQUESTS[kind] | {"cluster": "large"}
    seconds = cpu_seconds(lambda: results.append(in_process.execute(kind, request, context)))
    assert bool(context.source(context.cluster("large")).observed_at) == bool(redis_url)
    return seconds, {k: v for k, v in results[0].items() if k not in ("conditions", "collectedAt")}


@functools.cache
def _client(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, protocol=2)


def is_fresh(service: Service, cluster: str, since: float = 0) -> bool:
    found = tables.standing(_client(service.redis.url), cluster, (packed.NODES, packed.PODS))
    return bool(found and found.is_fresh and found.observed_at > since)


def cpu_of(process: Any) -> float:
    return sum(psutil.Process(process.pid).cpu_times()[:2])


class _Mirrored:
    def __init__(self, server: WatchedServer, service: Service, jobs: ProcessPoolExecutor) -> None:
        self.server, self.service, self._jobs = server, service, jobs
        before = service.redis.client.info()["used_memory"]
        self.watcher = service.start_watcher()
        until(lambda: is_fresh(service, "large"), seconds=300, interval=0.5)
        # A list proves its first moment, so after a long one the copy is fresh only briefly.
        listed_at = time.time()
        until(lambda: is_fresh(service, "large", since=listed_at), seconds=60, interval=0.5)
        self.redis_megabytes = (service.redis.client.info()["used_memory"] - before) / 1e6

    def job(self, kind: str, *, is_mirrored: bool) -> tuple[float, dict[str, Any]]:
        url = self.service.redis.url if is_mirrored else None
        return self._jobs.submit(_job, kind, self.service.config, url).result()

    def jobs(self, of: str, rounds: int, *, has_targets: bool) -> Iterator[Row]:
        for kind, target in _TARGETS.items():
            self.job(kind, is_mirrored=True)
            ways = {"mirror": True, "list": False}
            measures = {
                w: functools.partial(self.job, kind, is_mirrored=m) for w, m in ways.items()
            }
            done = alternating(measures, rounds)
            assert done["mirror"][0][1] == done["list"][0][1]
            ours, theirs = ([seconds for seconds, _ in done[way]] for way in ways)
            work, at_most = (
                f"`{kind}` from the mirror{of}",
                round(target, 4) if has_targets else None,
            )
            yield Row(work, "s", ours, "The same job, listing", theirs, at_most)


@contextlib.contextmanager
def _mirrored(replicas: int) -> Iterator[_Mirrored]:
    with (
        scratch_folder() as folder,
        WatchedServer(_NODES, made_up.pods(_NODES, replicas=replicas)) as server,
        Service(folder, clusters=[{"name": "large", "kubeconfig": "large"}]) as service,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as jobs,
    ):
        write_kubeconfig(folder / "large", server.url, {})
        yield _Mirrored(server, service, jobs)


def _at_rest(scene: _Mirrored) -> Row:
    def megabytes(work: Any) -> float:
        before = scene.server.sent_bytes
        work()
        return (scene.server.sent_bytes - before) / 1e6

    listing = megabytes(lambda: scene.job("status", is_mirrored=False))
    watching = megabytes(lambda: time.sleep(_AT_REST_SECONDS)) * 60 / _AT_REST_SECONDS
    watching += megabytes(lambda: scene.job("status", is_mirrored=True))
    work = "Sent in a minute at rest, with a `status` job"
    return Row(work, "MB", [watching], "That job, listing", [listing], at_most=0.01)


def _under_churn(scene: _Mirrored) -> Iterator[Row]:
    server = scene.server
    server.pod_events_a_second = _EVENTS_A_SECOND
    until(lambda: server.sent_pod_events)
    before = server.sent_pod_events, cpu_of(scene.watcher), time.monotonic()
    for _ in range(15):
        time.sleep(1)
        assert is_fresh(scene.service, "large")
    after = server.sent_pod_events, cpu_of(scene.watcher), time.monotonic()
    events, cpu, seconds = (late - early for early, late in zip(before, after, strict=True))
    yield Row("Pod events a second, with the mirror fresh", "", [events / seconds], at_least=2000)
    yield Row("The watcher's CPU meanwhile", "cores", [cpu / seconds], at_most=1)


def rows() -> Iterator[Row]:
    with _mirrored(made_up.PODS_PER_WORKLOAD) as scene:
        yield from scene.jobs("", _ROUNDS, has_targets=True)
        yield _at_rest(scene)
        yield from _under_churn(scene)
        yield Row("The mirror in Redis", "MB", [scene.redis_megabytes], at_most=40)
        yield Row("The watcher's peak", "MB", [peak_megabytes(scene.watcher.pid)], at_most=300)
    with _mirrored(1) as scene:
        unlike = ", no two pods alike"
        yield from scene.jobs(unlike, 1, has_targets=False)
        yield Row(f"The mirror in Redis{unlike}", "MB", [scene.redis_megabytes])
        yield Row(f"The watcher's peak{unlike}", "MB", [peak_megabytes(scene.watcher.pid)])

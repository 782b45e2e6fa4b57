"""Watchers on a real API server: how soon a change shows, and how many clusters one can hold."""

import functools
import random
import time
from collections.abc import Callable, Iterator

from benchmarks.measuring import peak_megabytes, scratch_folder
from benchmarks.mirror import cpu_of, is_fresh
from benchmarks.rows import Row
from tests.support import objects
from tests.support.kube import KubeApi
from tests.support.service import Service
from tests.support.waiting import until

_CLUSTERS = 200
_CHANGES = 5
_TAKEOVERS = 2


def _seconds_until(condition: Callable[[], object]) -> float:
    began_at = time.monotonic()
    until(condition, seconds=180, interval=0.02)
    return time.monotonic() - began_at


def _delays(kube: KubeApi, service: Service) -> Iterator[Row]:
    def nodes_reported() -> int:
        [row] = service.http("GET", "/v1/clusters").json()["clusters"]
        return int((row["status"] or {}).get("nodeSummary", {}).get("totalNum", -1))

    service.start_gateway()
    service.start_worker("-c", 1)
    watcher, client, dice = service.start_watcher(), service.redis.client, random.Random(0)
    until(lambda: nodes_reported() == 0)
    mirrored, reported, taken_over = [], [], []
    for number in range(_CHANGES):
        time.sleep(dice.random() if number else 0)  # just after a report is the worst moment
        kube.create(objects.node(name := f"n{number}"))
        mirrored.append(
            _seconds_until(lambda n=name: client.hexists("fleetcrew:mirror:east:nodes", n))
        )
        reported.append(mirrored[-1] + _seconds_until(lambda n=number: nodes_reported() > n))
    for _ in range(_TAKEOVERS):
        spare = service.start_watcher()
        watcher.kill()
        taken_over.append(_seconds_until(functools.partial(is_fresh, service, "east", time.time())))
        watcher = spare
    yield Row("A change reaches the mirror, at worst", "s", [max(mirrored)], at_most=2)
    yield Row("It reaches `/v1/clusters`, at worst", "s", [max(reported)], at_most=15)
    yield Row(
        "A replica takes over from a killed one, at worst", "s", [max(taken_over)], at_most=15
    )


def _many(service: Service, names: list[str]) -> Iterator[Row]:
    def fresh() -> int:
        return sum(is_fresh(service, name) for name in names)

    watcher = service.start_watcher()
    until(lambda: fresh() == len(names), seconds=180, interval=1)
    time.sleep(10)
    began_at, cpu, counts = time.monotonic(), cpu_of(watcher), []
    for _ in range(15):
        time.sleep(2)
        counts.append(fresh())
    cores = (cpu_of(watcher) - cpu) / (time.monotonic() - began_at)
    yield Row("Small clusters that one watcher keeps fresh", "", [min(counts)], at_least=_CLUSTERS)
    yield Row("Its CPU", "cores", [cores])
    yield Row("Its peak", "MB", [peak_megabytes(watcher.pid)])


def rows() -> Iterator[Row]:
    with scratch_folder() as folder, KubeApi(folder) as kube:
        kube.grant_printed_role()
        for name in ("one", "many"):
            (folder / name).mkdir()
        east = {"name": "east", "kubeconfig": str(kube.kubeconfig(folder / "east"))}
        with Service(folder / "one", clusters=[east]) as service:
            yield from _delays(kube, service)
        kube.create(*(objects.pod(f"p{n}", f"n{n % _CHANGES}", cpu="100m") for n in range(100)))
        # A kubeconfig each, so that no two share a connection.
        names = [f"c{number}" for number in range(_CLUSTERS)]
        clusters = [{"name": n, "kubeconfig": str(kube.kubeconfig(folder / n))} for n in names]
        with Service(folder / "many", clusters=clusters) as service:
            yield from _many(service, names)

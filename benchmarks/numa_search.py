"""The mask search against an enumeration, and the extender's calls through the queue."""

import contextlib
import functools
import random
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import fleetcrew
from benchmarks.measuring import microseconds, scratch_folder
from benchmarks.rows import Row
from fleetcrew import validation
from fleetcrew.jobs.hints import published
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.verdicts import Judge
from tests.support import numa
from tests.support.kube import KubeApi
from tests.support.service import Service

_CALLS = 500
_LIVE_NODES = 500


def _verdict(machine: dict[str, Any], pod: dict[str, Any]) -> Callable[[], Any]:
    request = {"objects": [], "machines": [machine], "pod": pod, "maxHints": 0}
    return functools.partial(fleetcrew.run, "hints", request)


def _fragmented(size: int) -> Callable[[], Any]:
    """A pod that needs a quarter of the machine, whose NUMA nodes are partly used."""
    dice = random.Random(size)
    machine = numa.machine("a", *(dice.choice([3, 6, 8, 8]) for _ in range(size)))
    return _verdict(machine, numa.pod(size // 4 * 8, f"{size // 4 * 64}Gi"))


def _hostile(size: int) -> Callable[[], Any]:
    """CPUs and memory are on alternate nodes, so no bound on one resource prunes the other."""
    machine = numa.machine("a", *([8, 0] * (size // 2)), policy="best-effort")
    for numa_node in machine["numaNodes"][::2]:
        numa_node["resources"]["memory"]["allocatable"] = "1Gi"
    return _verdict(machine, numa.pod(size // 4 * 8, f"{size // 4 * 64}Gi"))


def _enumerated(call: Callable[[], Any]) -> Any:
    with numa.by_enumeration():
        return call()


def _topologies(count: int) -> list[dict[str, Any]]:
    """Four NUMA nodes each, with so many possible states that few machines are equal."""
    dice = random.Random(count)
    return [numa.topology(f"n{n}", *(dice.randint(0, 8) for _ in range(4))) for n in range(count)]


def _filter(count: int) -> Callable[[], Any]:
    """What a worker does with its watched copies."""
    known: Any = {
        t["metadata"]["name"]: published.read(published.NRT, t) for t in _topologies(count)
    }
    given = {"objects": [], "pod": numa.pod(6), "nodeNames": list(known)}
    return lambda: Judge(validation.parse(HintsRequest, given), 0).all(known, {})


def _peak_mib(call: Callable[[], Any]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def _round_trips_ms() -> dict[int, list[float]]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        kube = stack.enter_context(KubeApi(folder))
        kube.define(numa.NRT, "NodeResourceTopology", namespaced=False)
        kube.create(*_topologies(_LIVE_NODES))
        cluster = {"name": "east", "kubeconfig": str(kube.admin_kubeconfig)}
        service = stack.enter_context(Service(folder, clusters=[cluster]))
        service.start_gateway()
        service.start_worker("-Q", "calls")

        def round_trip(count: int) -> float:
            body = {"Pod": numa.pod(6), "NodeNames": [f"n{n}" for n in range(count)]}
            started = time.perf_counter()
            answer = service.http("POST", "/v1/extender/east/filter", json=body).json()
            assert answer["Error"] == "", answer
            return (time.perf_counter() - started) * 1000

        for _ in range(20):  # each process starts its watch at its first call
            round_trip(1)
        return {count: [round_trip(count) for _ in range(_CALLS)] for count in (10, _LIVE_NODES)}


def _milliseconds(calls: dict[str, Callable[[], Any]]) -> dict[str, list[float]]:
    return {name: [n / 1000 for n in rounds] for name, rounds in microseconds(calls).items()}


def _large_machines() -> Iterator[Row]:
    verdicts = {f"{size} NUMA nodes": _fragmented(size) for size in (34, 64)}
    verdicts |= {f"{size} hostile NUMA nodes": _hostile(size) for size in (34, 64)}
    for name, took in _milliseconds(verdicts).items():
        outcome = verdicts[name]()["nodes"][0]["reason"] or "fits"
        yield Row(f"hints: a verdict on {name} ({outcome})", "ms", took)
    peak = max(map(_peak_mib, verdicts.values()))
    yield Row("hints: the highest peak memory of those four", "MiB", [peak])


def rows() -> Iterator[Row]:
    sixteen = _fragmented(16)
    assert sixteen() == _enumerated(sixteen)
    cost = _milliseconds({"search": sixteen, "all": lambda: _enumerated(sixteen)})
    work = "hints: a verdict on 16 NUMA nodes"
    yield Row(work, "ms", cost["search"], "enumerating all masks", cost["all"], at_most=1 / 100)

    yield from _large_machines()

    cost = _milliseconds({"few": _filter(500), "many": _filter(5000)})
    work = "hints: filter over 5,000 nodes"
    yield Row(work, "ms", cost["many"], "over 500", cost["few"], at_most=12)

    for count, times in _round_trips_ms().items():
        cuts = statistics.quantiles(times, n=100)
        for percent in (50, 99):
            work = f"hints: filter over {count} nodes through the queue, p{percent}"
            yield Row(work, "ms", [cuts[percent - 1]])

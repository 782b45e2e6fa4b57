"""The mask search against an enumeration, and the extender's calls through the queue.

    python -m benchmarks.numa_search

Exits with 1 if a target is missed. docs/hints.md has the current figures.
"""

import contextlib
import functools
import io
import random
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fleetcrew
from benchmarks.measuring import microseconds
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
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))  # the processes' logs
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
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


def main() -> int:
    sixteen = _fragmented(16)
    assert sixteen() == _enumerated(sixteen)
    cost = microseconds({"search": sixteen, "enumeration": lambda: _enumerated(sixteen)})
    speed_up = cost["enumeration"] / cost["search"]
    print(f"16 NUMA nodes: {cost['search'] / 1000:.2f} ms; enumeration takes {speed_up:.0f}x")

    large = {
        f"{n} NUMA nodes, {f.__name__[1:]}": f(n) for f in (_fragmented, _hostile) for n in (34, 64)
    }
    for name, took in microseconds(large).items():
        reason = large[name]()["nodes"][0]["reason"] or "fits"
        print(f"{name}: {took / 1000:.1f} ms, {_peak_mib(large[name]):.2f} MiB, {reason}")

    cost = microseconds({"500": _filter(500), "5,000": _filter(5000)})
    growth = cost["5,000"] / cost["500"]
    print(f"filter: {cost['500'] / 1000:.0f} ms over 500 nodes, {growth:.1f} times that over 5,000")

    for count, times in _round_trips_ms().items():
        cuts = statistics.quantiles(times, n=100)
        print(
            f"filter through the queue, {count} nodes: p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms"
        )
    return int(speed_up < 100 or growth > 12)


if __name__ == "__main__":
    sys.exit(main())

"""Whole jobs on 5,000 nodes and 150,000 pods, paged over HTTP, and on a tenth of that."""

import functools
import gc
import json
import multiprocessing
import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import fleetcrew
from benchmarks import made_up
from benchmarks.measuring import alternating, cpu_seconds, peak_megabytes, scratch_folder
from benchmarks.paged_server import PagedServer, configure
from benchmarks.rows import Row

_NODES = 5000
_ROUNDS = 5
# Cost that grows with size gives 10, so these targets leave little room for noise.
_GROWTH_TARGETS = {"status": 11, "estimate": 12, "evict": 12}
_GROWTH_ROUNDS = 9
_SAMPLE_STEP = 30
_REQUESTS: dict[str, dict[str, Any]] = {
    "status": {},
    "estimate": {"replicaRequirements": {"resourceRequest": {"cpu": "1"}, "namespace": "shop"}},
    "evict": {"policy": {"enable": True}, "nodeMetricExpirationSeconds": 3600},
}


def _job_seconds(kind: str, cluster: str, nodes: int) -> float:
    """In the process of the jobs, which like a worker has its imports behind it."""
    results = []
    request = _REQUESTS[kind] | {"cluster": cluster}
    seconds = cpu_seconds(lambda: results.append(fleetcrew.run(kind, request)))
    [result] = results
    if kind == "status":
        assert result["nodeSummary"]["totalNum"] == nodes
        assert _pods_counted(result) == nodes * made_up.PODS_PER_NODE
    else:
        assert len(result["nodes"]) + len(result.get("excludedNodes", ())) == nodes
        assert result.get("victimCount", nodes) > nodes // 20
    return seconds


def _pods_counted(result: dict[str, Any]) -> int:
    return int(result["resourceSummary"]["allocated"]["pods"].replace("k", "000"))


def _json_seconds(server: PagedServer) -> float:
    pages = server.pages["/api/v1/nodes"] + server.pages["/api/v1/pods"]
    return sum(cpu_seconds(functools.partial(json.loads, page)) for page in pages)


def _model_seconds(server: PagedServer) -> float:
    """From a sample of the same pages, scaled to all of them."""
    from kubernetes.client import ApiClient

    client = ApiClient()

    def fill(page: bytes, model: str) -> None:
        assert client.deserialize(page.decode(), model, "application/json").items

    seconds = 0.0
    for path, model in (("/api/v1/nodes", "V1NodeList"), ("/api/v1/pods", "V1PodList")):
        sample = server.pages[path][::_SAMPLE_STEP]
        took = sum(cpu_seconds(functools.partial(fill, page, model)) for page in sample)
        seconds += took * len(server.pages[path]) / len(sample)
    return seconds


def rows() -> Iterator[Row]:
    jobs = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with (
        scratch_folder() as folder,
        PagedServer(_NODES) as large,
        PagedServer(_NODES // 10) as tenth,
        jobs,
    ):
        configure(folder, {"large": large.url, "gzip": f"{large.url}/gzip", "tenth": tenth.url})

        def job(kind: str, cluster: str) -> Any:
            nodes = _NODES // 10 if cluster == "tenth" else _NODES
            return lambda: jobs.submit(_job_seconds, kind, cluster, nodes).result()

        def tenth_of(kind: str) -> Any:
            """Sampled for as long as the large job, so that both meet the same changes of speed."""
            return lambda: statistics.fmean(job(kind, "tenth")() for _ in range(10))

        job("status", "tenth")()
        _model_seconds(tenth)
        gc.freeze()  # or the baselines would pay for walking all that the servers hold
        took = alternating(
            {name: job("status", name) for name in ("large", "gzip")}
            | {"json": lambda: _json_seconds(large), "models": lambda: _model_seconds(large)},
            _ROUNDS,
        )
        work = "`status`, 5,000 nodes and 150,000 pods"
        yield Row(work, "s", took["large"], "`json.loads` of the pages", took["json"], at_most=0.5)
        yield Row(work, "s", took["large"], "`kubernetes` models", took["models"], at_most=0.05)
        yield Row(f"{work}, gzip", "s", took["gzip"], "`json.loads` of the pages", took["json"])
        yield Row(f"{work}, memory", "MB", [jobs.submit(peak_megabytes).result()], at_most=200)

        for kind, target in _GROWTH_TARGETS.items():
            job(kind, "tenth")()
            sizes = {"large": job(kind, "large"), "tenth": tenth_of(kind)}
            took = alternating(sizes, _GROWTH_ROUNDS)
            work = f"`{kind}`, the same cluster"
            yield Row(work, "s", took["large"], "A tenth of the size", took["tenth"], target)

"""The price of `consolidate`'s plans beside a baseline's and a bound, and a large plan's time.

An invalid plan ends the run.
"""

import math
import random
import statistics
from collections.abc import Iterator
from typing import NamedTuple

import fleetcrew
from benchmarks import running_clusters as clusters
from benchmarks.measuring import cpu_seconds
from benchmarks.packing_workloads import Workload, generate
from benchmarks.packing_yardsticks import lower_bound
from benchmarks.rows import Row
from fleetcrew.settings import Settings

# Pods and shapes.
_SIZES = ((300, 15), (1000, 40))
_SEEDS = range(2)
_EVICTED_SHARE = 0.2
_LARGE_NODES, _LARGE_PODS, _LARGE_SHAPES = 5000, 150_000, 400


class Ratios(NamedTuple):
    to_baseline: float
    to_bound: float
    limited_saving: float


def ratios(workload: Workload, nodes: clusters.Nodes) -> Ratios:
    machines, most = workload.machines, int(len(workload.pods) * _EVICTED_SHARE)
    request, today = clusters.request(nodes, machines), clusters.price(nodes)
    free, limited = (
        clusters.checked_price(nodes, machines, fleetcrew.run("consolidate", request | limit))
        for limit in ({}, {"maxEvictions": most})
    )
    return Ratios(
        free / clusters.many_into_one(nodes, machines, math.inf),
        free / lower_bound(workload),
        (today - limited) / (today - clusters.many_into_one(nodes, machines, most)),
    )


def _quality() -> Iterator[Row]:
    found = []
    for (pods, shapes), seed in ((size, seed) for size in _SIZES for seed in _SEEDS):
        mixed, plain = (generate(pods, shapes, is_mixed=m, seed=seed) for m in (True, False))
        found.append(ratios(mixed, clusters.thinned(mixed, random.Random(seed))))
        found.append(ratios(plain, clusters.uniform(plain, random.Random(seed), cpus=32)))
    to_baseline, to_bound, limited = zip(*found, strict=True)
    work, mean = "`consolidate` price / many nodes into one", f"mean of {len(found)}"
    yield Row(f"{work}, {mean}", "", [statistics.geometric_mean(to_baseline)], at_most=0.95)
    yield Row(f"{work}, worst", "", [round(max(to_baseline), 9)], at_most=1)
    work = f"`consolidate` price / lower bound, {mean}"
    yield Row(work, "", [statistics.geometric_mean(to_bound)], at_most=1.04)
    work = f"`consolidate` saving / the baseline's, evicting a fifth of the pods, {mean}"
    yield Row(work, "", [statistics.geometric_mean(limited)], at_least=1)


def large(count: int = _LARGE_NODES) -> Iterator[Row]:
    pods = _LARGE_PODS * count // _LARGE_NODES
    workload, plans = generate(pods, _LARGE_SHAPES, is_mixed=False, seed=0), []
    nodes = clusters.uniform(workload, random.Random(0), cpus=64, count=count)
    request = clusters.request(nodes, workload.machines)
    seconds = cpu_seconds(lambda: plans.append(fleetcrew.run("consolidate", request)))
    planned = clusters.checked_price(nodes, workload.machines, plans[0])
    work = f"`consolidate`, {count:,} nodes and {pods:,} pods"
    limit = Settings.model_fields["job_timeout_seconds"].default
    yield Row(f"{work}, against a job's time limit", "s", [seconds], at_most=limit)
    yield Row(f"{work}, planned price / today's", "", [planned / clusters.price(nodes)])


def rows() -> Iterator[Row]:
    yield from _quality()
    yield from large()

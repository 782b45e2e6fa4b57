"""The price of `provision`'s plans beside a baseline's and a lower bound, and their CPU time.

`packing_yardsticks.lower_bound` says exactly what the bound is. An invalid plan ends the run.
"""

import functools
import statistics
from collections.abc import Iterator
from typing import NamedTuple

import fleetcrew
from benchmarks.measuring import alternating, cpu_seconds
from benchmarks.packing_workloads import Workload, generate
from benchmarks.packing_yardsticks import checked_price, first_fit_decreasing, lower_bound
from benchmarks.rows import Row

# Pods and shapes. Each size runs plain and mixed.
_SIZES = ((100, 5), (300, 15), (1000, 40), (3000, 100))
_LARGE_SIZES = ((10_000, 20), (10_000, 200))
_SEEDS = range(2)
_TIMED_ROUNDS = 3


class Prices(NamedTuple):
    bound: float
    ours: float
    baseline: float


def prices(workload: Workload) -> Prices:
    return Prices(
        lower_bound(workload),
        checked_price(workload, fleetcrew.run("provision", workload.request())),
        checked_price(workload, first_fit_decreasing(workload)),
    )


def _quality() -> Iterator[Row]:
    results = [
        prices(generate(pods, shapes, is_mixed=is_mixed, seed=seed))
        for pods, shapes in _SIZES + _LARGE_SIZES
        for is_mixed in (False, True)
        for seed in _SEEDS
    ]
    # Equal prices that were summed in another order differ in their last bits.
    to_baseline = [round(each.ours / each.baseline, 9) for each in results]
    to_bound = [each.ours / each.bound for each in results]
    for name, ratios, mean_target, worst_target in (
        ("first-fit decreasing", to_baseline, None, 1),
        ("lower bound", to_bound, 1.025, 1.07),
    ):
        work, count = f"`provision` price / {name}", len(ratios)
        yield Row(f"{work}, mean of {count}", "", [statistics.mean(ratios)], at_most=mean_target)
        yield Row(f"{work}, worst of {count}", "", [max(ratios)], at_most=worst_target)


def _cost(pods: int, shapes: int) -> Iterator[Row]:
    workload = generate(pods, shapes, is_mixed=True, seed=0)
    calls = {
        "ours": functools.partial(fleetcrew.run, "provision", workload.request()),
        "plain": functools.partial(first_fit_decreasing, workload, remembers=False),
        "remembering": functools.partial(first_fit_decreasing, workload),
    }
    measures = {name: functools.partial(cpu_seconds, call) for name, call in calls.items()}
    cost = alternating(measures, _TIMED_ROUNDS)
    work = f"`provision`, {pods:,} pods of {shapes} shapes"
    yield Row(work, "s", cost["ours"], "First-fit decreasing", cost["plain"], at_most=10)
    yield Row(work, "s", cost["ours"], "The same, remembering refusals", cost["remembering"])


def _quality_with_rules() -> Iterator[Row]:
    workloads = [
        generate(pods, shapes, is_mixed=is_mixed, seed=0).with_rules()
        for pods, shapes in _SIZES + _LARGE_SIZES
        for is_mixed in (False, True)
    ]
    ratios = [
        checked_price(each, fleetcrew.run("provision", each.request())) / lower_bound(each)
        for each in workloads
    ]
    work, count = "`provision` with rules, price / lower bound", len(ratios)
    yield Row(f"{work}, mean of {count}", "", [statistics.mean(ratios)], at_most=1.05)
    yield Row(f"{work}, worst of {count}", "", [max(ratios)])


def _cost_of_rules(pods: int, shapes: int) -> Row:
    plain = generate(pods, shapes, is_mixed=True, seed=0)
    measures = {
        name: functools.partial(cpu_seconds, functools.partial(fleetcrew.run, "provision", request))
        for name, request in (("ruled", plain.with_rules().request()), ("plain", plain.request()))
    }
    cost = alternating(measures, _TIMED_ROUNDS)
    work = f"`provision` with rules, {pods:,} pods of {shapes} shapes"
    return Row(work, "s", cost["ruled"], "The same without rules", cost["plain"], at_most=8)


def rows() -> Iterator[Row]:
    yield from _quality()
    for pods, shapes in _LARGE_SIZES:
        yield from _cost(pods, shapes)
    yield from _quality_with_rules()
    for pods, shapes in _LARGE_SIZES:
        yield _cost_of_rules(pods, shapes)

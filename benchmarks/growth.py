"""The CPU time of a job on a served cluster, beside the same job on a tenth of that cluster."""

import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from benchmarks.measuring import alternating, cpu_seconds, scratch_folder
from benchmarks.paged_server import PagedServer, configure
from benchmarks.rows import Row

_ROUNDS = 5
# Cost that grows with size gives 10.
_TARGET = 12


def row(
    work: str,
    nodes: int,
    server_of: Callable[[int], PagedServer],
    job: Callable[[str, int], None],
    rounds: int = _ROUNDS,
) -> Row:
    """`job` takes a cluster's name and its number of nodes. It runs apart from the servers."""
    sizes = {"large": nodes, "tenth": nodes // 10}
    with (
        scratch_folder() as folder,
        server_of(sizes["large"]) as large,
        server_of(sizes["tenth"]) as tenth,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as jobs,
    ):
        configure(folder, {"large": large.url, "tenth": tenth.url})

        def seconds(cluster: str) -> float:
            return jobs.submit(_job_seconds, job, cluster, sizes[cluster]).result()

        seconds("tenth")  # the first job pays for the imports
        measures = {
            "large": lambda: seconds("large"),
            # Sampled for as long as the large job, so that both meet the same changes of speed.
            "tenth": lambda: statistics.fmean(seconds("tenth") for _ in range(10)),
        }
        took = alternating(measures, rounds)
    return Row(work, "s", took["large"], "A tenth of the size", took["tenth"], at_most=_TARGET)


def _job_seconds(job: Callable[[str, int], None], cluster: str, nodes: int) -> float:
    return cpu_seconds(lambda: job(cluster, nodes))

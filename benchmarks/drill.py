"""`drill` on a large cluster in which a fifth of the workloads have rules."""

import functools
from collections.abc import Iterator

import fleetcrew
from benchmarks import growth, made_up, ruled_cluster
from benchmarks.rows import Row
from fleetcrew.settings import Settings

_NODES = 5000
_ROUNDS = 3


def _job(each: str, cluster: str, nodes: int) -> None:
    scenarios = fleetcrew.run("drill", {"cluster": cluster, "each": each})["scenarios"]
    assert len(scenarios) == (nodes if each == "node" else len(made_up.ZONES))
    assert sum(found["displaced"] for found in scenarios) == nodes * made_up.PODS_PER_NODE
    assert sum(found["rescheduled"] for found in scenarios) > nodes * made_up.PODS_PER_NODE // 10


def rows(nodes: int = _NODES) -> Iterator[Row]:
    limit = Settings.model_fields["job_timeout_seconds"].default
    for each in ("zone", "node"):
        work = f"`drill` of each {each}, {nodes:,} nodes"
        row = growth.row(work, nodes, ruled_cluster.server, functools.partial(_job, each), _ROUNDS)
        yield row
        yield Row(f"{work}, against half of a job's time limit", "s", row.ours, at_most=limit / 2)

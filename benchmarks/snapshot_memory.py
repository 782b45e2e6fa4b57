"""The peak memory of the command `fleetcrew snapshot` on a large cluster."""

import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from benchmarks import made_up, peak_memory
from benchmarks.measuring import scratch_folder
from benchmarks.paged_server import METRICS, PagedServer, Resource, configure
from benchmarks.rows import Row
from fleetcrew.kube import times
from tests.support.processes import FLEETCREW

_NODES = 5000
_CHUNK_BYTES = 2**20
# As JSON and as YAML write it.
_KIND = re.compile(rb'kind"?: ?"?(\w+)')


def _server(nodes: int) -> PagedServer:
    """A snapshot holds the pods' samples too, if discovery names their type."""
    now = times.rfc3339(time.time())
    items = (made_up.pod_metrics(pod, now) for pod in made_up.pods(nodes))
    samples = Resource(METRICS, "pods", "PodMetrics", items, is_namespaced=True)
    return PagedServer(nodes, resources=[samples])


def _count_kinds(stream: IO[bytes]) -> Counter[bytes]:
    counts: Counter[bytes] = Counter()
    # A chunk ends with a whole line, so that no match is cut in two.
    while chunk := stream.read(_CHUNK_BYTES) + stream.readline():
        counts.update(_KIND.findall(chunk))
    return counts


def _peak_megabytes(output: str, nodes: int, report: Path) -> float:
    snapshot = [FLEETCREW, "snapshot", "--cluster", "large", "-o", output]
    command = [sys.executable, peak_memory.__file__, report, *snapshot]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        counts = _count_kinds(process.stdout)
    assert process.returncode == 0
    assert counts[b"Node"] == counts[b"NodeMetrics"] == nodes, counts
    assert counts[b"Pod"] == counts[b"PodMetrics"] == nodes * made_up.PODS_PER_NODE, counts
    return int(report.read_text()) * 1024 / 1e6


def rows(nodes: int = _NODES) -> Iterator[Row]:
    size = f"{nodes:,} nodes and {nodes * made_up.PODS_PER_NODE:,} pods"
    with scratch_folder() as folder, _server(nodes) as server:
        configure(folder, {"large": server.url})
        for output in ("json", "yaml"):
            peak = _peak_megabytes(output, nodes, folder / "peak")
            work = f"`fleetcrew snapshot -o {output}`, {size}, memory"
            yield Row(work, "MB", [peak], at_most=300)

"""Mixed jobs and hooks at a steady rate: whether any job is lost, and whether memory levels off.

Exits with 1 if either fails. docs/reference/performance.md has the current figures.
"""

import argparse
import contextlib
import io
import sys
import time
from collections import Counter
from collections.abc import Iterator

import psutil

from benchmarks import traffic
from benchmarks.measuring import scratch_folder
from benchmarks.paged_server import in_own_process
from benchmarks.rows import Row, report
from fleetcrew.queue import names
from tests.support.processes import Process
from tests.support.service import Service

_REQUESTS_A_SECOND = 25
_SAMPLES = 90
_MOST_GROWTH = 1.03


def _megabytes(parts: list[Process]) -> float:
    """Resident, so pages that a worker shares with its children count for each of them."""
    processes = [p for part in parts for p in (psutil.Process(part.pid), *part.descendants())]
    return sum(process.memory_info().rss for process in processes) / 1e6


def _soak(service: Service, seconds: float) -> Iterator[Row]:
    parts = {
        "the gateway": [service.start_gateway()],
        "two workers": [service.start_worker("-Q", ",".join(names.JOB_QUEUES)) for _ in range(2)],
        "the worker for calls": [service.start_worker("-Q", names.CALLS)],
    }
    sent, started = traffic.Traffic(service), time.monotonic()
    sizes: dict[str, list[float]] = {name: [] for name in parts}
    per_sample = round(seconds * _REQUESTS_A_SECOND / _SAMPLES)
    for number in range(1, per_sample * _SAMPLES + 1):
        sent.send_one()
        time.sleep(max(started + number / _REQUESTS_A_SECOND - time.monotonic(), 0))
        if number % per_sample == 0:
            for name, processes in parts.items():
                sizes[name].append(_megabytes(processes))
    yield Row("Length", "s", [time.monotonic() - started])
    yield Row("Calls answered", "", [sent.calls])
    yield from _outcomes(service, sent.accepted)
    third = _SAMPLES // 3
    for name, samples in sizes.items():
        middle, last = samples[third:-third], samples[-third:]
        work = f"Memory of {name}, last third"
        yield Row(work, "MB", last, "The middle third", middle, at_most=_MOST_GROWTH)


def _outcomes(service: Service, accepted: list[str]) -> Iterator[Row]:
    deadline, outcomes = time.monotonic() + 600, Counter[str]()
    for job_id in accepted:
        wait = min(max(deadline - time.monotonic(), 0), 60)
        job = service.http("GET", f"/v1/jobs/{job_id}?wait={wait:.0f}").json()
        has_failed_row = any(
            "error" in row for row in (job.get("result") or {}).get("clusters", ())
        )
        outcomes["failed" if has_failed_row else job.get("state", "lost")] += 1
    yield Row("Jobs accepted", "", [len(accepted)])
    yield Row("Jobs failed", "", [outcomes["failed"]], at_most=0)
    yield Row(
        "Jobs lost", "", [len(accepted) - outcomes["succeeded"] - outcomes["failed"]], at_most=0
    )
    client = service.redis.client
    kept = client.zcard("fleetcrew:jobs")
    yield Row(
        f"Redis, for each of {kept:,} kept jobs", "kB", [client.info()["used_memory"] / kept / 1000]
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    seconds = parser.parse_args().minutes * 60
    with (
        contextlib.redirect_stdout(io.StringIO()),  # a service prints its logs when it stops
        scratch_folder() as folder,
        in_own_process(traffic.LIVE_NODES) as url,
        Service(folder, **traffic.settings(folder, url)) as service,
    ):
        rows = list(_soak(service, seconds))
    return int(not report(rows))


if __name__ == "__main__":
    sys.exit(main())

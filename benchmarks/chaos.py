"""Sends jobs at a steady rate while children, whole workers and Redis are killed.

    python -m benchmarks.chaos [--jobs 2400] [--kills 24] [--seed 0]

Every setting is at its default. docs/reference/performance.md explains the figures.
"""

import argparse
import contextlib
import io
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from tests.support.service import Service
from tests.support.witness import Witness

_WORKERS = 3
_LONGEST_JOB_SECONDS = 0.4
_OUTAGE_SECONDS = (0, 0.5, 2, 12)
_PROMISED_SECONDS = 15


@dataclass
class Report:
    jobs: int
    kills: Counter[str]
    lost: int
    finished_twice: int
    failed: int
    restarted: int
    slowest_recovery_seconds: float


class Chaos:
    def __init__(self, service: Any, witness: Any, seed: int) -> None:
        self._service, self._witness = service, witness
        self._dice = random.Random(seed)
        self._workers = [service.start_worker() for _ in range(_WORKERS)]
        self._kills: Counter[str] = Counter()
        self._redis_back_at: list[float] = []
        self._accepted: dict[str, tuple[float, dict[str, Any]]] = {}

    def run(
        self, jobs: int, kills: int, seconds_apart: float, outages: tuple[float, ...]
    ) -> Report:
        lengths = [self._dice.uniform(0, _LONGEST_JOB_SECONDS) for _ in range(jobs)]
        with ThreadPoolExecutor(1) as sender:
            sending = sender.submit(self._send, lengths, (kills + 1) * seconds_apart / jobs)
            for number in range(kills):
                time.sleep(seconds_apart)
                self._kill(("child", "redis", "worker")[number % 3], outages)
            sending.result()
        return self._report()

    def _send(self, lengths: list[float], seconds_apart: float) -> None:
        for number, seconds in enumerate(lengths):
            job = self._service.submit(label := f"job{number}", seconds)
            self._accepted[label] = (time.monotonic(), job)
            time.sleep(seconds_apart)

    def _kill(self, victim: str, outages: tuple[float, ...]) -> None:
        worker = self._dice.choice(self._workers)
        if victim == "redis":
            self._service.redis.kill()
            time.sleep(outages[self._kills[victim] % len(outages)])
            self._service.redis.start()
            self._redis_back_at.append(time.monotonic())
        elif victim == "worker":
            worker.kill()
            worker.start()
        else:
            children = [child for each in self._workers for child in each.descendants()]
            with contextlib.suppress(psutil.NoSuchProcess):
                self._dice.choice(children).kill()
        self._kills[victim] += 1

    def _report(self) -> Report:
        deadline = time.monotonic() + 4 * _PROMISED_SECONDS
        records = []
        for _, job in self._accepted.values():
            wait = min(max(deadline - time.monotonic(), 0), 60)
            records.append(self._service.http("GET", f"/v1/jobs/{job['id']}?wait={wait}").json())
        states = Counter(record.get("state") for record in records)
        ended = states["succeeded"] + states["failed"]
        assert all(worker.is_alive for worker in self._workers), "a worker exited by itself"
        return Report(
            jobs=len(records),
            kills=self._kills,
            lost=len(records) - ended,
            finished_twice=self._finished_twice(ended),
            failed=states["failed"],
            restarted=sum(record.get("tries", 0) > 1 for record in records),
            slowest_recovery_seconds=round(max(map(self._longest_wait, self._accepted)), 1),
        )

    def _finished_twice(self, ended: int) -> int:
        """By the workers' logs or by Redis's count of endings, whichever shows more."""
        lines = [line for worker in self._workers for line in worker.log.splitlines()]
        logged = Counter(json.loads(line)["job"] for line in lines if '"job.succeeded"' in line)
        metrics = self._service.metrics()
        counted = sum(n for name, n in metrics.items() if name.startswith("fleetcrew_jobs_total"))
        return max(logged.total() - len(logged), int(counted) - ended)

    def _longest_wait(self, label: str) -> float:
        """To each start, from the job's acceptance, its start before, or Redis's return."""
        moments = [self._accepted[label][0], *self._witness.starts.get(label, ())]
        waits = [
            start - max([before, *(back for back in self._redis_back_at if back < start)])
            for before, start in pairwise(moments)
        ]
        return max(waits, default=float("inf"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2400)
    parser.add_argument("--kills", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))  # the processes' logs
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        witness = stack.enter_context(Witness(folder))
        service = stack.enter_context(Service(folder, clusters=[witness.cluster]))
        service.start_gateway()
        chaos = Chaos(service, witness, options.seed)
        report = chaos.run(options.jobs, options.kills, seconds_apart=5, outages=_OUTAGE_SECONDS)
    for name, value in vars(report).items():
        print(f"{name.replace('_', ' '):26}{dict(value) if isinstance(value, dict) else value}")
    is_slow = report.slowest_recovery_seconds > _PROMISED_SECONDS
    return int(bool(report.lost or report.finished_twice or is_slow))


if __name__ == "__main__":
    sys.exit(main())

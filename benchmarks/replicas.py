"""`status` jobs on clusters that answer slowly, with more and more worker replicas."""

import contextlib
import functools
import time
from collections.abc import Iterator
from typing import Any

from benchmarks import backlog
from benchmarks.measuring import alternating, scratch_folder
from benchmarks.paged_server import PagedServer
from benchmarks.rows import Row
from tests.support.kube import write_kubeconfig
from tests.support.service import Service
from tests.support.web import Answer

_ANSWER_SECONDS = 0.1
_CLUSTERS = 16
_JOBS = 64
_ROUNDS = 3


class _SlowServer(PagedServer):
    def answer(self, asked: Any) -> Answer:
        time.sleep(_ANSWER_SECONDS)
        return super().answer(asked)


def rows() -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        server = stack.enter_context(_SlowServer(nodes=5))
        kubeconfig = str(write_kubeconfig(folder / "slow", server.url, {}))
        clusters = [{"name": f"slow-{n}", "kubeconfig": kubeconfig} for n in range(_CLUSTERS)]
        requests = [{"cluster": f"slow-{n % _CLUSTERS}"} for n in range(_JOBS)]
        measures = {}
        for count in (1, 2, 4):
            (own := folder / str(count)).mkdir()
            service = stack.enter_context(Service(own, clusters=clusters))
            workers = [service.start_worker() for _ in range(count)]
            drain = functools.partial(backlog.status_jobs_per_second, service, workers)
            drain(requests[: 4 * count])
            measures[str(count)] = functools.partial(drain, requests)
        rates = alternating(measures, _ROUNDS)
    for count, target in (("2", None), ("4", 3.5)):
        work = f"`status` of slow clusters, {count} replicas"
        yield Row(work, "a second", rates[count], "One replica", rates["1"], at_least=target)

"""A call from Karmada's webhook, over HTTP and through the queue, and back."""

import http.client
import json
import statistics
import time
from collections.abc import Callable, Iterator

from benchmarks import stock
from benchmarks.measuring import alternating, scratch_folder
from benchmarks.paged_server import in_own_process
from benchmarks.rows import Row
from tests.support.kube import write_kubeconfig
from tests.support.objects import deployment
from tests.support.service import Service
from tests.support.waiting import until

_CALLS = 400
_ROUNDS = 5
_BUSY_NODES = 1000
_BUSY_JOBS = 2000
_ASKED = {"uid": "1", "operation": "InterpretReplica", "object": deployment(replicas=3, cpu="1")}


def _percentiles_ms(call: Callable[[], None]) -> dict[str, float]:
    took = []
    for _ in range(_CALLS):
        started = time.perf_counter()
        call()
        took.append((time.perf_counter() - started) * 1000)
    cuts = statistics.quantiles(took, n=100)
    return {"p50": cuts[49], "p99": cuts[98]}


def _compared(state: str, service: Service, theirs: stock.Stock) -> Iterator[Row]:
    def ours() -> dict[str, float]:
        gateway = http.client.HTTPConnection("127.0.0.1", service.port)  # kept, as by Karmada
        body, headers = (
            json.dumps({"request": _ASKED}).encode(),
            {"Content-Type": "application/json"},
        )

        def call() -> None:
            gateway.request("POST", f"/v1/hooks/karmada/{service.token}", body, headers)
            assert json.load(gateway.getresponse())["response"]["replicas"] == 3

        return _percentiles_ms(call)

    took = alternating({"ours": ours, "stock": lambda: _percentiles_ms(theirs.round_trip)}, _ROUNDS)
    for cut in ("p50", "p99"):
        mine, baseline = ([each[cut] for each in took[side]] for side in ("ours", "stock"))
        target = 2 if (state, cut) == ("idle", "p50") else None
        work = f"A call with HTTP, {state}, {cut}"
        yield Row(work, "ms", mine, "Stock Celery, send and `get`", baseline, at_most=target)


def rows() -> Iterator[Row]:
    with scratch_folder() as folder, in_own_process(_BUSY_NODES) as url:
        large = {"name": "large", "kubeconfig": str(write_kubeconfig(folder / "large", url, {}))}
        with Service(folder, clusters=[large]) as service, stock.running(folder) as theirs:
            service.start_gateway()
            service.start_worker("-Q", "calls", "-c", stock.CHILDREN)
            service.start_worker("-Q", "status", "-c", stock.CHILDREN)
            yield from _compared("idle", service, theirs)

            for _ in range(_BUSY_JOBS):
                service.client.submit("status", {"cluster": "large"})
            until(
                lambda: service.metrics()['fleetcrew_jobs_total{kind="status",outcome="succeeded"}']
            )
            yield from _compared("`status` pool full", service, theirs)
            assert service.redis.client.llen("status"), "the pool ran out of work"

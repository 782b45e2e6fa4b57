"""One refresh of the page, for a fleet whose clusters are all swept and priced."""

from collections.abc import Iterator

import psutil

import fleetcrew
from benchmarks.measuring import scratch_folder
from benchmarks.rows import Row
from tests.support.objects import node, pod
from tests.support.service import Service
from tests.support.stored import SWEEP, Stored

_CLUSTERS = 2000
_ROUNDS = 9
_REFRESHES_PER_SWEEP = 12
# A tenth of what a refresh took while the page drew every row.
_TARGET_MS = 230
# About as many as a bare API server lists.
_APIS = [
    {
        "groupVersion": f"group-{group}.k8s.io/v1",
        "resources": [{"name": f"resources{n}", "kind": f"Resource{n}"} for n in range(4)],
    }
    for group in range(25)
]


def fill(service: Service, names: list[str], turn: int = 0) -> None:
    stored, objects = Stored(service), [node("a"), node("b"), pod("p", "a", cpu="1")]
    sums, usage = (fleetcrew.run(kind, {"objects": objects}) for kind in ("status", "usage"))
    for number, name in enumerate(names, turn * _CLUSTERS):
        # Amounts differ by cluster and turn, so that no cache of quantities flatters the figure.
        own = {
            "allocatable": {
                "cpu": f"{8000 + number}m",
                "memory": f"{9000 + number}Mi",
                "pods": "220",
            },
            "allocated": {"cpu": f"{1000 + number}m", "memory": f"{2000 + number}Mi", "pods": "9"},
        }
        summary = sums["resourceSummary"] | own
        stored.status(name, sums | {"resourceSummary": summary, "apiEnablements": _APIS})
        stored.usage(name, usage)
        stored.sweep(name, sums)


def refresh_milliseconds(service: Service, *pids: int) -> list[float]:
    """The CPU time that one refresh takes in each of these processes."""

    def spent() -> list[float]:
        return [sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids]

    before = spent()
    reply = service.http("GET", "/", headers={"Accept-Encoding": "gzip"})
    assert reply.status == 200
    assert b'id="cluster-c0000"' in reply.data
    return [1000 * (after - earlier) for earlier, after in zip(before, spent(), strict=True)]


def rows(count: int = _CLUSTERS) -> Iterator[Row]:
    names = [f"c{number:04}" for number in range(count)]
    clusters = [{"name": name, "labels": {"env": "prod"}} for name in names]
    with (
        scratch_folder() as folder,
        Service(folder, clusters=clusters, schedules=[SWEEP]) as service,
    ):
        pids = service.start_gateway().pid, service.redis.process.pid
        fill(service, names)
        refresh_milliseconds(service)  # compiles the templates
        samples = []
        for turn in range(1, _ROUNDS + 1):
            fill(service, names[turn::_REFRESHES_PER_SWEEP], turn)
            samples.append(sum(refresh_milliseconds(service, *pids)))
    work = f"A refresh of the page, {count:,} clusters: CPU of the gateway and Redis"
    yield Row(work, "ms", samples, at_most=_TARGET_MS)

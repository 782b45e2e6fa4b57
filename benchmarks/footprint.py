"""What Redis holds for kept jobs, and for 40 clusters on a schedule."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import backlog
from benchmarks.measuring import scratch_folder
from benchmarks.rows import Row
from tests.support.kube import KubeApi
from tests.support.objects import node, pod
from tests.support.service import Service
from tests.support.waiting import until

_CLUSTERS = 40
_SLOTS = (5, 30)
_JOBS = 1000


def _bytes_held(service: Service) -> int:
    """By key, since the server's total has its buffers and the allocator's slack in it."""
    client = service.redis.client
    return sum(client.memory_usage(key, samples=0) or 0 for key in client.scan_iter(count=1000))


def _succeeded(service: Service) -> int:
    return int(service.redis.client.hget("fleetcrew:counts", "jobs|status|succeeded") or 0)


def _per_job(folder: Path, kube: KubeApi) -> Iterator[Row]:
    cluster = {"name": "live", "kubeconfig": str(kube.admin_kubeconfig)}
    with Service(folder, clusters=[cluster]) as service:
        worker = service.start_worker()
        for what, request, count in (
            ("a small snapshot", {"objects": [node("a")]}, _JOBS),
            ("a live cluster", {"cluster": "live"}, _JOBS // 5),
        ):
            backlog.status_jobs_per_second(service, [worker], [request])
            before = _bytes_held(service)
            backlog.status_jobs_per_second(service, [worker], [request] * count)
            each = (_bytes_held(service) - before) / count / 1000
            yield Row(f"Redis, for each kept `status` job of {what}", "kB", [each])


def _on_a_schedule(folder: Path, kube: KubeApi) -> Row:
    """The default schedule, hastened. What it holds must not depend on how many slots passed."""
    kubeconfig = str(kube.admin_kubeconfig)
    clusters = [{"name": f"cluster-{n}", "kubeconfig": kubeconfig} for n in range(_CLUSTERS)]
    schedule = {"name": "sweep", "job": "status", "everySeconds": 1}
    held = []
    with Service(folder, clusters=clusters, schedules=[schedule]) as service:
        for slots in _SLOTS:
            worker = service.start_worker()
            until(lambda slots=slots: _succeeded(service) >= slots * _CLUSTERS, seconds=300)
            worker.stop()
            held.append([_bytes_held(service) / 1e6])
    work = f"Redis, for {_CLUSTERS} scheduled clusters after {_SLOTS[1]} slots"
    return Row(work, "MB", held[1], f"After {_SLOTS[0]} slots", held[0], at_most=1.1)


def rows() -> Iterator[Row]:
    with scratch_folder() as folder, KubeApi(folder) as kube:
        kube.create(node("a"), pod("web", on="a", cpu="1"))
        for name in ("jobs", "schedule"):
            (folder / name).mkdir()
        yield from _per_job(folder / "jobs", kube)
        yield _on_a_schedule(folder / "schedule", kube)

"""Evicts and launches while workers are killed, and Redis is emptied or goes back in time.

    python -m benchmarks.chaos_writes [--faults 24] [--seed 0]

docs/reference/performance.md explains the figures.
"""

import argparse
import contextlib
import io
import itertools
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from tests.support import cloud, memory
from tests.support.hot_node import HotNode
from tests.support.kube import KubeApi, program
from tests.support.launching import Scene
from tests.support.processes import Process
from tests.support.provision import instance_type
from tests.support.service import Service

_FAULTS = ("child", "empty", "worker", "rollback")
_CATALOG = [instance_type("four", 4, 1, zones="abc")]
_CPU_LIMIT, _PODS = 20, 8  # each pod needs a machine, so the limit always holds some back
_BOOT_SECONDS = 8
# The pods are there for the first part of each wave, and then their machines are to be removed.
_BUSY_SECONDS, _WAVE_SECONDS = 25, 50
_TERMINATING_SECONDS, _STALE_SECONDS = 3, 30
_SETTLING_SECONDS = 120


@dataclass
class Report:
    faults: Counter[str]
    hot_nodes: int
    never_relieved: int
    extra_victims: int
    machines: int
    most_cpus: int
    cpu_limit: int
    machines_left: int
    nodes_left: int

    @property
    def is_clean(self) -> bool:
        left = self.never_relieved + self.extra_victims + self.machines_left + self.nodes_left
        return not left and self.most_cpus == self.cpu_limit


class _Excess:
    """One victim relieves the node, but its samples stay high for a while, as a mean's do."""

    def __init__(self, kube: Any) -> None:
        self.node = HotNode(kube)
        self.victims: dict[str, float] = {}
        self.is_over = False

    def step(self) -> None:
        for name in self.node.evicted():
            since = self.victims.setdefault(name, time.monotonic())
            if time.monotonic() > since + _TERMINATING_SECONDS:
                self.node.remove_pod(name)
        since = min(self.victims.values(), default=time.monotonic())
        self.is_over = time.monotonic() > since + _STALE_SECONDS
        self.node.resample(used=80 if self.is_over else 95)


class WriteChaos:
    def __init__(self, scene: Any, machines: Any, seed: int) -> None:
        self._scene, self._service, self._machines = scene, scene.service, machines
        self._dice = random.Random(seed)
        self._workers = [self._service.start_worker("-c", 2, **cloud.LOGIN) for _ in range(2)]
        self._excesses: list[_Excess] = []
        self._faults: Counter[str] = Counter()

    def run(self, faults: int, seconds_apart: float) -> Report:
        with ThreadPoolExecutor(1) as thread:
            breaking = thread.submit(self._break, faults, seconds_apart)
            self._work_until(breaking)
            breaking.result()
        self._scene.delete_pods()
        deadline = time.monotonic() + _SETTLING_SECONDS
        while time.monotonic() < deadline and not self._has_settled():
            self._step()
        assert all(worker.is_alive for worker in self._workers), "a worker exited by itself"
        return Report(
            faults=self._faults,
            hot_nodes=len(self._excesses),
            never_relieved=sum(not each.victims for each in self._excesses),
            extra_victims=sum(max(len(each.victims) - 1, 0) for each in self._excesses),
            machines=len(self._machines.instances),
            most_cpus=self._machines.most_cpus,
            cpu_limit=_CPU_LIMIT,
            machines_left=len(self._machines.running()),
            nodes_left=len(self._joined()),
        )

    def _work_until(self, breaking: Any) -> None:
        began, was_busy = time.monotonic(), False
        while not breaking.done():
            seconds = time.monotonic() - began
            if (is_busy := seconds % _WAVE_SECONDS < _BUSY_SECONDS) != was_busy:
                self._scene.delete_pods()
                for number in range(_PODS if is_busy else 0):
                    self._scene.pod(f"{int(seconds)}-{number}")
            was_busy = is_busy
            if len(self._excesses) <= self._faults.total():
                self._excesses.append(_Excess(self._scene.kube))
            self._step()

    def _step(self) -> None:
        self._machines.boot()
        for excess in (each for each in self._excesses if not each.is_over):
            excess.step()
        request = {"cluster": "east", "mode": "Evict", "policy": memory.POLICY}
        request |= {"memoryEvictCoolTimeSeconds": 0}
        reply = self._service.http("POST", "/v1/jobs/evict", json=request)
        assert reply.status in (202, 503), reply.data
        time.sleep(0.5)

    def _joined(self) -> list[Any]:
        nodes = self._scene.kube.call("GET", "/api/v1/nodes")["items"]
        return [node for node in nodes if node["spec"].get("providerID")]

    def _has_settled(self) -> bool:
        is_relieved = all(each.is_over for each in self._excesses)
        return is_relieved and not (self._machines.running() or self._joined())

    def _break(self, faults: int, seconds_apart: float) -> None:
        redis = self._service.redis
        data = redis.process.log_file.parent / "appendonlydir"
        for fault in itertools.islice(itertools.cycle(_FAULTS), faults):
            saved = {file: file.read_bytes() for file in data.iterdir()}
            time.sleep(seconds_apart * self._dice.uniform(0.5, 1.5))
            worker = self._dice.choice(self._workers)
            if fault == "worker":
                worker.kill()
                worker.start()
            elif fault == "child":
                with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                    self._dice.choice(worker.descendants()).kill()
            else:
                redis.kill()
                shutil.rmtree(data)
                data.mkdir()
                for file, content in saved.items() if fault == "rollback" else ():
                    file.write_bytes(content)
                redis.start()
            self._faults[fault] += 1


def run(folder: Path, faults: int, seed: int) -> Report:
    with contextlib.ExitStack() as stack:
        kube = stack.enter_context(KubeApi(folder))
        kube.define("karpenter.sh/v1", "NodePool", namespaced=False)
        kube.define(memory.METRICS, "NodeMetrics", namespaced=False)
        kube.define(memory.METRICS, "PodMetrics")
        scheduler = [program("kube-scheduler"), f"--kubeconfig={kube.admin_kubeconfig}"]
        scheduler += ["--secure-port=0", "--leader-elect=false"]
        stack.enter_context(Process(scheduler, folder / "scheduler.log"))
        machines = stack.enter_context(cloud.Cloud(kube, _CATALOG, _BOOT_SECONDS))
        scene = Scene(kube, folder, lambda **given: stack.enter_context(Service(folder, **given)))
        scene.pool(limits={"cpu": str(_CPU_LIMIT)}, disruption={"consolidateAfter": "10s"})
        scene.configure(
            _CATALOG,
            cluster={"allow": ["evict", "launch"]},
            settings={"evictionBudget": 1000},
            mode="Launch",
            **machines.provider(),
        )
        scene.service.start_gateway()
        return WriteChaos(scene, machines, seed).run(faults, seconds_apart=6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        report = run(Path(folder), options.faults, options.seed)
    for name, value in vars(report).items():
        print(f"{name.replace('_', ' '):26}{dict(value) if isinstance(value, dict) else value}")
    return int(not report.is_clean)


if __name__ == "__main__":
    sys.exit(main())

"""Seeded pending pods and a catalog, both as plain numbers and as a `provision` request."""

import functools
import random
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks import packing_catalog
from tests.support import objects, placing, provision

_ARCHITECTURE, _GPU, _HAS_GPU = "kubernetes.io/arch", "nvidia.com/gpu", "bench.example/has-gpu"

# Each value with its weight: most services are small, and a few are very large.
_MILLICPUS = {50: 2, 100: 5, 250: 6, 500: 6, 750: 2, 1000: 5, 1500: 2, 2000: 3, 4000: 2, 7000: 1}
_GIBIBYTES_PER_CPU = (0.5, 12)
_GPU_COUNTS = {1: 8, 2: 1, 4: 1}
_GPU_SHARE = 0.1
_MOST_KEPT_APART = 12
ZONES = "abc"
_SELECTED_ARCHITECTURES = {"": 5, "amd64": 4, "arm64": 1}


class Size(NamedTuple):
    millicpus: int
    mebibytes: int
    gpus: int = 0
    pods: int = 1

    def requests(self) -> dict[str, str]:
        amounts = {"cpu": f"{self.millicpus}m", "memory": f"{self.mebibytes}Mi"}
        return amounts | ({_GPU: str(self.gpus)} if self.gpus else {})


_AGENTS_EVERYWHERE = {"logs": Size(100, 200), "network": Size(50, 96)}
_AGENTS_BESIDE_GPUS = {"gpu-metrics": Size(100, 256)}


class Machine(NamedTuple):
    name: str
    architecture: str
    price: float
    capacity: Size
    allocatable: Size

    @property
    def room(self) -> Size:
        """What the DaemonSets leave."""
        agents = _AGENTS_EVERYWHERE | (_AGENTS_BESIDE_GPUS if self.capacity.gpus else {})
        amounts = zip(self.allocatable, *agents.values(), strict=True)
        return Size(*(whole - sum(taken) for whole, *taken in amounts))


class Shape(NamedTuple):
    size: Size
    architecture: str = ""
    spread_as: str = ""
    """The label of the replicas that are spread over the zones with it."""
    keeps_apart: bool = False

    def runs_on(self, machine: Machine) -> bool:
        return self.architecture in ("", machine.architecture)


@dataclass(frozen=True)
class Workload:
    pods: dict[str, Shape]
    """By name. All are in the namespace `default`."""
    machines: tuple[Machine, ...]

    def with_rules(self) -> "Workload":
        """Each shape is spread over the zones, and one with few replicas has one pod a node."""
        ruled = {
            shape: shape._replace(spread_as=f"app-{app}", keeps_apart=count <= _MOST_KEPT_APART)
            for app, (shape, count) in enumerate(Counter(self.pods.values()).items())
        }
        return Workload({name: ruled[shape] for name, shape in self.pods.items()}, self.machines)

    def request(self) -> dict[str, Any]:
        agents = [_daemon_set(name, size, {}) for name, size in _AGENTS_EVERYWHERE.items()]
        agents += [_daemon_set(n, s, {_HAS_GPU: "true"}) for n, s in _AGENTS_BESIDE_GPUS.items()]
        pods = [pod_object(name, shape) for name, shape in self.pods.items()]
        return {
            "objects": [provision.pool(), *agents, *pods],
            "instanceTypes": [_instance_type(machine) for machine in self.machines],
        }


def generate(pods: int, shapes: int, *, is_mixed: bool, seed: int) -> Workload:
    """In a mixed workload, some shapes need GPUs or select an architecture."""
    dice = random.Random(f"{pods} {shapes} {is_mixed} {seed}")
    distinct: dict[Shape, None] = {}
    while len(distinct) < shapes:
        distinct[_shape(dice, is_mixed)] = None
    popularity = [dice.lognormvariate(0, 1.2) for _ in distinct]
    replicas = Counter([*distinct, *dice.choices(list(distinct), popularity, k=pods - shapes)])
    named = {
        f"app-{app}-{replica}": shape
        for app, (shape, count) in enumerate(replicas.items())
        for replica in range(count)
    }
    return Workload(named, _catalog())


def _shape(dice: random.Random, is_mixed: bool) -> Shape:
    def draw(weights: dict[Any, int]) -> Any:
        return dice.choices(list(weights), list(weights.values()))[0]

    millicpus = draw(_MILLICPUS)
    least, most = _GIBIBYTES_PER_CPU
    mebibytes = millicpus / 1000 * 1024 * least * (most / least) ** dice.random()
    size = Size(millicpus, max(round(mebibytes / 64), 1) * 64)
    if not is_mixed:
        return Shape(size)
    if dice.random() < _GPU_SHARE:
        return Shape(size._replace(gpus=draw(_GPU_COUNTS)))
    return Shape(size, draw(_SELECTED_ARCHITECTURES))


@functools.cache
def _catalog() -> tuple[Machine, ...]:
    return tuple(map(_machine, packing_catalog.instance_types()))


def _machine(listed: packing_catalog.InstanceType) -> Machine:
    capacity = Size(listed.cpus * 1000, listed.gibibytes * 1024, listed.gpus, listed.pods)
    allocatable = capacity._replace(
        millicpus=capacity.millicpus - listed.reserved_millicpus,
        mebibytes=capacity.mebibytes - listed.reserved_mebibytes,
    )
    return Machine(listed.name, listed.architecture, listed.price, capacity, allocatable)


def catalog_for_request() -> list[dict[str, Any]]:
    return [_instance_type(machine) for machine in _catalog()]


def _instance_type(machine: Machine) -> dict[str, Any]:
    capacity, allocatable = machine.capacity, machine.allocatable
    overhead = Size(*(whole - left for whole, left in zip(capacity, allocatable, strict=True)))
    return provision.instance_type(machine.name, 0, machine.price, zones=ZONES) | {
        "architecture": machine.architecture,
        "resources": capacity.requests() | {"pods": str(capacity.pods)},
        "overhead": overhead.requests(),
        "labels": {_HAS_GPU: "true"} if capacity.gpus else {},
    }


def pod_object(name: str, shape: Shape) -> dict[str, Any]:
    selector = {_ARCHITECTURE: shape.architecture} if shape.architecture else {}
    spec, app = {"nodeSelector": selector}, shape.spread_as
    if not app:
        return objects.pod(name, spec=spec, **shape.size.requests())
    spec |= placing.spread(placing.term(provision.ZONE, app))
    if shape.keeps_apart:
        spec |= placing.apart(placing.term(provision.HOSTNAME, app))
    return placing.labelled(name, app, spec=spec, **shape.size.requests())


def node_object(name: str, machine: Machine, zone: str) -> dict[str, Any]:
    labels = {_ARCHITECTURE: machine.architecture, "node.kubernetes.io/instance-type": machine.name}
    labels |= {_HAS_GPU: "true"} if machine.capacity.gpus else {}
    size = machine.allocatable.requests() | {"pods": str(machine.allocatable.pods)}
    return placing.host(name, zone, labels, **size)


def _daemon_set(name: str, size: Size, selector: dict[str, str]) -> dict[str, Any]:
    spec = {"containers": [objects.container(**size.requests())], "nodeSelector": selector}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name},
        "spec": {"template": {"spec": spec}},
    }

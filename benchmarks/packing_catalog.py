"""A made-up catalog of instance types, from a few rules. It follows no provider's list."""

import itertools
import random
from typing import NamedTuple

_CPUS = (2, 4, 8, 16, 24, 32, 48, 64, 96)
_GIBIBYTES_PER_CPU = {"lean": 2, "even": 4, "roomy": 8, "vast": 16}
_PRICE_PER_CPU, _PRICE_PER_GIBIBYTE = 0.03, 0.004
_PRICE_FACTORS = {"amd64": 1, "arm64": 0.85}
# With exactly linear prices, all sizes of a family would tie.
_PRICE_SCATTER = 0.03
# CPUs per GPU, gibibytes per CPU, and the price of a GPU.
_GPU_FAMILIES = {"spark": (4, 4, 0.4), "flame": (8, 4, 0.6), "blaze": (12, 8, 1.0)}
# By the number of GPUs. Neither the smallest nor the largest type has the cheapest GPU.
_GPU_PRICE_FACTORS = {1: 1, 2: 1.2, 4: 0.9, 8: 1.1}
_MOST_PODS = 250


class InstanceType(NamedTuple):
    name: str
    architecture: str
    cpus: int
    gibibytes: int
    gpus: int = 0
    price_per_gpu: float = 0

    @property
    def price(self) -> float:
        base = self.cpus * _PRICE_PER_CPU + self.gibibytes * _PRICE_PER_GIBIBYTE
        linear = base * _PRICE_FACTORS[self.architecture] + self.gpus * self.price_per_gpu
        scatter = random.Random(self.name).uniform(-_PRICE_SCATTER, _PRICE_SCATTER)
        return round(linear * (1 + scatter), 4)

    @property
    def pods(self) -> int:
        return min(20 + 5 * self.cpus, _MOST_PODS)

    @property
    def reserved_millicpus(self) -> int:
        return 60 + 5 * self.cpus

    @property
    def reserved_mebibytes(self) -> int:
        return 300 + 8 * self.pods + 30 * self.gibibytes


def instance_types() -> tuple[InstanceType, ...]:
    plain = [
        InstanceType(f"{family}-{architecture}-{cpus}", architecture, cpus, cpus * per_cpu)
        for family, per_cpu in _GIBIBYTES_PER_CPU.items()
        for architecture, cpus in itertools.product(_PRICE_FACTORS, _CPUS)
    ]
    with_gpus = [_gpu_type(family, gpus) for family in _GPU_FAMILIES for gpus in _GPU_PRICE_FACTORS]
    return (*plain, *with_gpus)


def _gpu_type(family: str, gpus: int) -> InstanceType:
    cpus_per_gpu, gibibytes_per_cpu, price = _GPU_FAMILIES[family]
    cpus, price_per_gpu = gpus * cpus_per_gpu, price * _GPU_PRICE_FACTORS[gpus]
    name = f"{family}-amd64-{cpus}"
    return InstanceType(name, "amd64", cpus, cpus * gibibytes_per_cpu, gpus, price_per_gpu)

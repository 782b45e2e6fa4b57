"""A node's price, shared among its pods. Money is counted in whole numbers, so that it adds up."""

from collections.abc import Mapping, Sequence

from fleetcrew.kube import resources
from fleetcrew.model.node import Node
from fleetcrew.planning.prices.book import PriceBook

MICROS_PER_UNIT = 10**6
# Pods pay in picos, so that what 150,000 of them lose by rounding down stays below one micro.
PICOS_PER_MICRO = 10**6


class Tariff:
    """What a request costs on one node."""

    def __init__(
        self, node: Node, price_picos: int, requested: Mapping[str, int], book: PriceBook
    ) -> None:
        # A node that offers none of a resource, perhaps only for now, is measured by its capacity.
        capacity = _priced(resources.amounts(node.capacity()))
        allocatable = _priced(resources.amounts(node.allocatable()))
        # On an overcommitted node the pods share the part, and never pay more than it.
        self._wholes = [
            max(offered or present, taken, 1)
            for offered, present, taken in zip(
                allocatable, capacity, _priced(requested), strict=True
            )
        ]
        weights = [round(part * 10**12) for part in book.parts_by_rates(node)]
        self._parts_picos = [price_picos * weight // (sum(weights) or 1) for weight in weights]
        self._gpu_names = [name for name in requested if resources.is_whole_gpu(name)]

    def picos(self, request: Mapping[str, int]) -> int:
        (cpu, memory, gpu), (cpus, memory_bytes, gpus) = self._parts_picos, self._wholes
        return (
            cpu * request.get("cpu", 0) // cpus
            + memory * request.get("memory", 0) // memory_bytes
            + sum(gpu * request.get(name, 0) // gpus for name in self._gpu_names)
        )


def _priced(amounts: Mapping[str, int]) -> tuple[int, int, int]:
    gpus = sum(amount for name, amount in amounts.items() if resources.is_whole_gpu(name))
    return amounts.get("cpu", 0), amounts.get("memory", 0), gpus


def to_picos(hourly: float) -> int:
    """In whole micros, so that a node has one price in every grouping."""
    return round(hourly * MICROS_PER_UNIT) * PICOS_PER_MICRO


def to_micros(picos: int) -> int:
    return (picos + PICOS_PER_MICRO // 2) // PICOS_PER_MICRO


def apportioned(picos: Sequence[int]) -> list[int]:
    """Each in micros, rounded by largest remainder: their sum is that of the picos, rounded."""
    micros = [each // PICOS_PER_MICRO for each in picos]
    by_remainder = sorted(range(len(picos)), key=lambda n: -(picos[n] % PICOS_PER_MICRO))
    for n in by_remainder[: to_micros(sum(picos)) - sum(micros)]:
        micros[n] += 1
    return micros

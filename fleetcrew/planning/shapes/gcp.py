"""Google's names, such as `n2d-highmem-8`: a series, a ratio of memory, and CPUs or GPUs."""

import re

from fleetcrew.planning.shapes.shape import Gpus, Shape

_NAME = re.compile(
    r"(?P<series>[a-z]{1,2}[0-9][a-z]?)-(?P<ratio>standard|(?:high|mega|ultra|hyper|edge)"
    r"(?:cpu|mem|gpu))-(?P<number>[1-9][0-9]{0,3})(?P<unit>[gt]?)(?P<options>(?:-[a-z]+)*)"
)
_MAX_PODS = 110
_SHARED_CORE = {
    "e2-micro": (2, 1),
    "e2-small": (2, 2),
    "e2-medium": (2, 4),
    "f1-micro": (1, 0.6),
    "g1-small": (1, 1.7),
}
_RATIOS = ("highcpu", "standard", "highmem")
_USUAL_GIB_PER_CPU = (2, 4, 8)
_GIB_PER_CPU = {
    "n1": (0.9, 3.75, 6.5),
    **dict.fromkeys(("e2", "n2", "n2d"), (1, 4, 8)),
    **dict.fromkeys(("c4", "c4n"), (2, 3.75, 7.75)),
    "c4d": (1.875, 3.875, 7.875),
}
_GIB_PER_CPU_OF_M = {
    "m1": {"megamem": 14.933, "ultramem": 24.025},
    "m2": {"megamem": 14.154, "hypermem": 21.231, "ultramem": 28.308},
    "m3": {"megamem": 15.25, "ultramem": 30.5},
    "m4": {"megamem": 13.286, "hypermem": 15.5, "ultramem": 26.571},
}


def shape(name: str) -> Shape | None:
    if name in _SHARED_CORE:
        return _shape(*_SHARED_CORE[name])
    if not (parts := _NAME.fullmatch(name)):
        return None
    series, ratio, number = parts["series"], parts["ratio"], int(parts["number"])
    if series[0] in "ag" or series.startswith("ct") or parts["unit"]:
        return _accelerated(series, ratio, number)
    memory_gib = _memory_gib(series, ratio, number, is_metal="metal" in parts["options"])
    return _shape(number, memory_gib, "arm64" if series.endswith("a") else "amd64")


def is_shared_core(name: str) -> bool:
    return name in _SHARED_CORE


def _shape(cpus: int, memory_gib: float | None, architecture: str = "amd64") -> Shape:
    return Shape(
        cloud="gcp", architecture=architecture, cpus=cpus, memory_gib=memory_gib, max_pods=_MAX_PODS
    )


def _memory_gib(series: str, ratio: str, cpus: int, *, is_metal: bool) -> float | None:
    if ratio not in _RATIOS:
        each = _GIB_PER_CPU_OF_M.get(series, {}).get(ratio)
        return each and each * cpus
    ratios = _GIB_PER_CPU.get(series, _USUAL_GIB_PER_CPU)
    if series == "c4d" and is_metal:
        ratios = _USUAL_GIB_PER_CPU
    gib: float = ratios[_RATIOS.index(ratio)] * cpus
    if series == "c3d" and ratio == "highcpu":
        return gib - cpus // 30
    return gib if series == "n1" else int(gib)


def _accelerated(series: str, ratio: str, number: int) -> Shape:
    cpus = memory_gib = gpus = None
    if series == "g2":
        cpus, memory_gib = number, 4 * number
        gpus = Gpus(number // 12 if number % 12 == 0 else 1, "l4")
    elif series == "a2":
        cpus, memory_gib = min(96, 12 * number), number * (170 if ratio == "ultragpu" else 85)
        gpus = Gpus(number, "a100")
    elif series == "a3" and ratio != "ultragpu":
        cpus, memory_gib, gpus = 26 * number, 234 * number, Gpus(number, "h100")
    return Shape(
        cloud="gcp",
        architecture="arm64" if series == "a4x" else "amd64",
        cpus=cpus,
        memory_gib=memory_gib,
        max_pods=_MAX_PODS,
        is_accelerated=True,
        gpus=gpus,
    )

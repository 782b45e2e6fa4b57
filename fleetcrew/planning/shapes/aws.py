"""EC2's names, such as `m7gd.2xlarge`: a category, a generation, options and a size."""

import re
from typing import NamedTuple

from fleetcrew.planning.shapes.shape import Gpus, Shape

_NAME = re.compile(
    r"(?P<family>(?P<category>[a-z]{1,4})(?:-[0-9]{1,2}tb)?(?P<generation>[0-9]{1,2})"
    r"(?P<options>[a-z]*)(?:-[a-z0-9]+)?)\.(?P<size>nano|micro|small|medium|large|metal"
    r"|(?:metal-)?(?P<multiple>[0-9]{0,3})xl(?:arge)?)"
)
_PLAIN = {"a", "c", "d", "h", "hpc", "i", "im", "is", "m", "r", "t", "u", "x", "z"}
_SMALL_GIB = {"nano": 0.5, "micro": 1, "small": 2, "medium": 4}
# The longest of these that begins a family gives its GiB for each CPU.
_GIB_PER_CPU = {
    2: "a c g5g hpc7g",
    4: "m t h d3en im g hpc6a hpc8a",
    8: "r i d z gr g6e g7e",
    16: "x hpc6id",
    32: "x2ie x8ae",
    6: "is",
    1.875: "c3 c4",
    2.625: "c5n",
    3.75: "m1 m3",
    8.55: "m2",
    7.625: "r3 r4 i2 i3 d2",
    15.25: "x1",
    30.5: "x1e",
}
_RATIOS = {start: gib for gib, starts in _GIB_PER_CPU.items() for start in starts.split()}
_GPU_MODELS = {
    "t4": "g4dn",
    "t4g": "g5g",
    "a10g": "g5",
    "l4": "g6 gr6",
    "l40s": "g6e",
    "a100": "p4d p4de",
    "h100": "p5",
    "h200": "p5e p5en",
    "b200": "p6-b200",
    "b300": "p6-b300",
    "v100": "p3 p3dn",
    "radeon-pro-v520": "g4ad",
}
_MODEL_OF = {family: model for model, names in _GPU_MODELS.items() for family in names.split()}


class _Name(NamedTuple):
    family: str
    category: str
    generation: int
    options: str
    size: str
    multiple: int
    """Of an `xlarge`. 0 for a smaller size, and for `metal`."""


def shape(name: str) -> Shape | None:
    if not (parts := _NAME.fullmatch(name)):
        return None
    family, category, generation, options, size, multiple = parts.groups()
    xlarges = 0 if multiple is None else int(multiple or 1)
    read = _Name(family, category, int(generation), options, size, xlarges)
    maker = _cpu_maker(read)
    cpus = _cpus(read, maker)
    return Shape(
        cloud="aws",
        architecture="arm64" if maker == "aws" else "amd64",
        cpus=cpus,
        memory_gib=_memory_gib(read, cpus),
        max_pods=_max_pods(read, cpus),
        is_accelerated=category not in _PLAIN,
        gpus=_gpus(read, cpus),
        traits={
            "category": category,
            "family": family,
            "generation": generation,
            "size": size,
            "cpu-manufacturer": maker,
            "hypervisor": _hypervisor(read),
        },
    )


def _cpu_maker(name: _Name) -> str:
    if name.options.startswith("g") or name.family == "a1":
        return "aws"
    is_unmarked = name.family in (
        "g5",
        "g6",
        "g6e",
        "g6f",
        "gr6",
        "gr6f",
        "p5",
        "p5e",
        "inf2",
        "f2",
    )
    return "amd" if name.options.startswith("a") or is_unmarked else "intel"


def _hypervisor(name: _Name) -> str:
    if name.size.startswith("metal"):
        return ""
    first_nitro = {"c": 5, "m": 5, "r": 5, "t": 3, "i": 4, "d": 3, "x": 2, "h": 2, "g": 4, "p": 4}
    is_older = name.generation < first_nitro.get(name.category, 0)
    return "xen" if is_older and name.family not in ("i3en", "p3dn") else "nitro"


def _cpus(name: _Name, maker: str) -> int:
    if name.size == "metal":
        return _cpus_of_host(name, maker)
    if name.multiple:
        is_without_threads = name.category == "hpc" and maker != "aws"
        return name.multiple * (2 if is_without_threads else 4)
    if name.category == "t":
        return 1 if name.generation < 3 and _SMALL_GIB.get(name.size, 8) < 4 else 2
    return 2 if name.size == "large" else 1


def _cpus_of_host(name: _Name, maker: str) -> int:
    if maker != "intel":
        return 192 if maker == "amd" else 16 if name.family == "a1" else 64
    if "z" in name.family:
        return 48
    if name.family in ("c5n", "i3"):
        return 72
    return 128 if name.options.startswith("i") else 96


def _memory_gib(name: _Name, cpus: int) -> float | None:
    if terabytes := re.search(r"-([0-9]+)tb", name.family):
        return int(terabytes[1]) * 1024
    if name.category == "t" and name.size in _SMALL_GIB:
        return _SMALL_GIB[name.size]
    if name.family == "i3en":
        return 8 * cpus
    # A bare category stands for its own families only: `i` says nothing of `inf1`.
    starts = [
        start
        for start in _RATIOS
        if start == name.category or (not start.isalpha() and name.family.startswith(start))
    ]
    return _RATIOS[max(starts, key=len)] * cpus if starts else None


def _max_pods(name: _Name, cpus: int) -> int:
    """What the VPC's addresses allow most families of a size. The newest allow more."""
    if name.category == "t" and not name.multiple:
        small = 8 if name.family == "t3a" else 11
        return {"small": small, "medium": 17, "large": 35}.get(name.size, 4)
    if name.category == "hpc" or (name.category, name.generation) == ("d", 3):
        return min(51, 2 * cpus + 2)
    if name.family in ("t2", "x1e") and cpus < 64:
        return 44 if name.family == "t2" else min(58, 7 * cpus + 1)
    return next(n for least, n in ((64, 737), (16, 234), (4, 58), (2, 29), (0, 8)) if cpus >= least)


def _gpus(name: _Name, cpus: int) -> Gpus | None:
    if not (model := _MODEL_OF.get(name.family)):
        return None
    if name.family == "g4ad":
        return Gpus(max(1, cpus // 16), model, "amd")
    if name.family == "g5g":
        return Gpus(max(1, cpus // 32), model)
    if name.category == "p":
        number = cpus // {"p3": 8, "p5": 24}.get(name.family, 1)
        return Gpus(min(8, max(1, number)), model)
    return Gpus(8 if name.size == "metal" else {12: 4, 24: 4, 48: 8}.get(name.multiple, 1), model)

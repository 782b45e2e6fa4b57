"""Azure's names, such as `Standard_E8-4ads_v5`: a series, CPUs, features and a version."""

import math
import re
from typing import NamedTuple

from fleetcrew.planning.shapes.shape import Gpus, Shape

_NAME = re.compile(
    r"Standard_(?P<series>[A-Z]{1,3})(?P<number>[1-9][0-9]{0,3})(?:-(?P<active>[1-9][0-9]{0,2}))?"
    r"(?P<features>[a-z]*)(?:_(?!v[0-9]|Promo)(?P<extra>[A-Za-z0-9]{1,8}))?"
    r"(?:_v(?P<version>[0-9]{1,2}))?(?:_Promo)?"
)
_MAX_PODS = 250  # the default of the overlay network
_CPUS_PER_GPU = {"A100": 24, "H100": 40, "V100": 6}


class _Name(NamedTuple):
    series: str
    number: int
    features: str
    extra: str
    """An accelerator, or the TiB of an M size."""
    version: int


def shape(name: str) -> Shape | None:
    if not (parts := _NAME.fullmatch(name)):
        return None
    series, number, active, features, extra, version = parts.groups("")
    read = _Name(series, int(number), features, extra, int(version or 1))
    cpus, memory_gib = _numbered(read) or (read.number, _memory_gib(read))
    return Shape(
        cloud="azure",
        architecture="arm64" if "p" in features or extra.startswith("GB") else "amd64",
        # A constrained size has its parent's memory, and only the CPUs after the dash.
        cpus=int(active or cpus),
        memory_gib=memory_gib,
        max_pods=_MAX_PODS,
        is_accelerated=series[0] in "NP",
        gpus=_gpus(read),
        traits={
            "name": name,
            "family": series[0],
            "series": series + features + (f"_v{version}" if version else ""),
            "version": str(read.version),
            "storage-premium-capable": str("s" in features or series in ("DS", "GS")).lower(),
        },
    )


def _numbered(name: _Name) -> tuple[int, float] | None:
    """In the oldest series, the number is a rank and no count of CPUs."""
    if name.series in ("G", "GS"):
        return 2**name.number, 14 * 2**name.number
    if name.series not in ("D", "DS") or name.version > 2:
        return None
    if name.number < 10:
        return 2 ** (name.number - 1), 3.5 * 2 ** (name.number - 1)
    cpus = min(20, 2 ** (name.number - 10))
    return cpus, 7 * cpus


def _memory_gib(name: _Name) -> float | None:
    cpus, features = name.number, name.features
    by_feature = 0.5 if "t" in features else 2 if "l" in features else 8 if "m" in features else 4
    if (name.series, name.version) == ("A", 1):  # numbered by rank, and retired
        return None
    match name.series:
        case "B" if name.version == 1:
            return (4 * cpus if "m" in features else 2 * cpus) / (
                1 if cpus > 1 else 4 if "l" in features else 2
            )
        case "A" | "F" if name.version < 6:
            return cpus * (8 if "m" in features else 2)
        case "D" if name.version == 5 and "p" in features:
            return min(208, by_feature * cpus)
        case "B" | "D" | "DC" | "F":
            return cpus * (8 if (name.series, name.version) == ("DC", 3) else by_feature)
        case "E" | "EC":
            return min(8 * cpus, _most_gib_of_e(name))
        case "FX":
            return min(21 * cpus, 1832)
        case "L" | "HB" | "HC" | "HX":
            of_hb = {2: 456, 3: 456, 4: 768, 5: 450}.get(name.version)
            return of_hb if name.series == "HB" else 8 * cpus
        case "M":
            return _memory_gib_of_m(name)
    return _memory_gib_with_gpus(name)


def _most_gib_of_e(name: _Name) -> float:
    """The largest sizes get what their host has left."""
    is_amd, is_arm = "a" in name.features, "p" in name.features
    if name.version == 5 and name.series == "EC":
        return (192 if name.number == 32 else 672) if is_amd else 768
    by_version = {
        3: 432,
        4: 672 if is_amd else 504,
        5: 208 if is_arm else 672,
        6: 672 if is_amd or is_arm else 1832,
    }
    return by_version.get(name.version, math.inf)


def _memory_gib_of_m(name: _Name) -> float:
    cpus, features = name.number, name.features
    if name.extra.isdigit():
        tebibytes = int(name.extra)
        return tebibytes * (973 if tebibytes in (1, 2, 4) else 931 if tebibytes == 3 else 950)
    if name.version >= 3:
        return cpus * (20 if "b" not in features else 8 if cpus < 176 else 8.73)
    if "l" in features or "t" in features:
        return cpus * (8 if "l" in features else 6)
    if cpus >= 192:
        return cpus * (32 / 3 if cpus == 192 else 13.7) * (2 if "m" in features else 1)
    return cpus * ({64: 28, 128: 30.4}.get(cpus, 27.34) if "m" in features else 16)


def _gpus(name: _Name) -> Gpus | None:
    model = name.extra or ("V100" if (name.series, name.version) == ("NC", 3) else "")
    if name.series == "NC" and model == "T4":
        return Gpus(max(1, name.number // 16), "t4")
    if name.series == "NC" and model in _CPUS_PER_GPU:
        return Gpus(max(1, name.number // _CPUS_PER_GPU[model]), model.lower())
    if name.series == "ND" and model in ("A100", "H100", "H200"):
        return Gpus(8, model.lower())
    if name.series == "NV" and model == "A10" and name.number >= 36:  # the smaller ones share one
        return Gpus(name.number // 36, "a10")
    return None


def _memory_gib_with_gpus(name: _Name) -> float | None:
    if not (gpus := _gpus(name)):
        return None
    if name.series == "ND":
        return {"a100": 1800, "h100": 1900, "h200": 1850}[gpus.model]
    if gpus.model == "t4":
        return min(7 * name.number, 110 * gpus.number)
    each = {"v100": 112, "a100": 220, "h100": 320, "a10": 880 if "m" in name.features else 440}
    return gpus.number * each[gpus.model]

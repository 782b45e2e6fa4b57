"""What pods cannot use of a machine, by the formulas that each cloud documents."""

import math
from collections.abc import Sequence

from fleetcrew.kube.resources import Amounts
from fleetcrew.model.node_origin import Cloud
from fleetcrew.planning.shapes import gcp

_MIB = 2**20
_GIB = 2**30
EKS_BYTES_PER_POD = 11 * _MIB
_EVICTION_BYTES = 100 * _MIB
# The kernel and the hypervisor keep some memory. 7.5% is Karpenter's estimate on AWS and Azure.
_VISIBLE_SHARE = {"aws": 0.925, "azure": 0.925, "gcp": 0.97}

# Each tier is a width, and the share that is reserved of it.
_Tiers = Sequence[tuple[float, float]]
_CPU: _Tiers = ((1000, 0.06), (1000, 0.01), (2000, 0.005), (math.inf, 0.0025))
_AKS_CPU: _Tiers = ((1000, 0.06), (1000, 0.04), (2000, 0.02), (math.inf, 0.01))
_GKE_MEMORY: _Tiers = (
    (4 * _GIB, 0.25),
    (4 * _GIB, 0.2),
    (8 * _GIB, 0.1),
    (112 * _GIB, 0.06),
    (math.inf, 0.02),
)
_GKE_SHARED_CORE_MILLICORES = 1060


def visible_memory(cloud: Cloud, advertised_gib: float) -> int:
    return int(advertised_gib * 1024 * _VISIBLE_SHARE[cloud]) * _MIB


def overhead(cloud: Cloud, name: str, capacity: Amounts) -> Amounts:
    cpu, memory, pods = _tiered(capacity["cpu"], _CPU), capacity["memory"], capacity["pods"]
    if cloud == "aws":
        reserved = 255 * _MIB + EKS_BYTES_PER_POD * pods
    elif cloud == "azure":
        cpu, reserved = (
            _tiered(capacity["cpu"], _AKS_CPU),
            min((20 * pods + 50) * _MIB, memory // 4),
        )
    else:
        cpu = _GKE_SHARED_CORE_MILLICORES if gcp.is_shared_core(name) else cpu
        reserved = _tiered(int(memory / _VISIBLE_SHARE[cloud]), _GKE_MEMORY)
    return {"cpu": cpu, "memory": reserved + _EVICTION_BYTES}


def allocatable_disk(size_bytes: int) -> int:
    """The kubelet evicts pods when a tenth is left, and reserves 1Gi."""
    return max(0, size_bytes * 9 // 10 - _GIB)


def _tiered(amount: float, tiers: _Tiers) -> int:
    reserved = 0.0
    for width, share in tiers:
        reserved += min(amount, width) * share
        amount = max(0, amount - width)
    return round(reserved)

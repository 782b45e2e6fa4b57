from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fleetcrew.model.node_origin import Cloud


class Gpus(NamedTuple):
    number: int
    model: str
    maker: str = "nvidia"


@dataclass(frozen=True, kw_only=True)
class Shape:
    """Sizes are as advertised, and None where the name does not tell them."""

    cloud: Cloud
    architecture: str
    cpus: float | None
    memory_gib: float | None
    max_pods: int
    is_accelerated: bool = False
    gpus: Gpus | None = None
    """None for an accelerated type that has other devices, shares of a GPU, or an unknown model."""
    traits: Mapping[str, str] = field(default_factory=dict)
    """Karpenter's labels, each by what follows `instance-` or `sku-` in its key."""

"""An estimate of a machine's price from its size, for when no catalog or list knows it."""

import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import Field

from fleetcrew.kube import resources
from fleetcrew.validation import Model

_Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_GPUS = {"T4": 0.37, "L4": 0.47, "A10G": 0.82, "L40S": 2.1, "V100": 3.1, "A100": 3.0, "H100": 7.0}


class Parts(NamedTuple):
    """Of an hourly price."""

    cpu: float
    memory: float
    gpu: float


class Rates(Model):
    """Hourly. docs/reference/prices.md says where the defaults come from."""

    cpu: _Rate = 0.035
    memory_gib: _Rate = Field(0.0036, alias="memoryGiB")
    gpu: _Rate = 1.0
    """For a model that `gpu_models` does not name."""
    gpu_models: dict[str, _Rate] = _GPUS
    arm64_factor: _Rate = 0.85
    spot_factor: _Rate = 0.4

    def parts(
        self, capacity: Mapping[str, int], *, architecture: str, capacity_type: str, gpu_model: str
    ) -> Parts:
        spot = self.spot_factor if capacity_type == "spot" else 1
        host = spot * (self.arm64_factor if architecture == "arm64" else 1)
        gpus = sum(amount for name, amount in capacity.items() if resources.is_whole_gpu(name))
        return Parts(
            host * self.cpu * capacity.get("cpu", 0) / 1000,
            host * self.memory_gib * capacity.get("memory", 0) / 2**30,
            spot * self._of_gpu(gpu_model) * gpus,
        )

    def are_own(self, *, with_gpus: bool) -> bool:
        """Whether the settings replace the defaults, which are in dollars."""
        return {"cpu", "memory_gib", *(["gpu"] if with_gpus else [])} <= self.model_fields_set

    def _of_gpu(self, model: str) -> float:
        """Labels spell a model in many ways, such as `Tesla-T4` and `nvidia-tesla-t4`."""
        words = re.split(r"[^a-z0-9]+", model.lower())
        return next((r for name, r in self.gpu_models.items() if name.lower() in words), self.gpu)

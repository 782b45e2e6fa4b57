"""The shape behind a name of any cloud, and the labels that Karpenter makes of it."""

import functools
from collections.abc import Mapping

from fleetcrew.planning.shapes import aws, azure, gcp
from fleetcrew.planning.shapes.shape import Shape

KARPENTER_AWS = "karpenter.k8s.aws/instance-"
AUTO_MODE = "eks.amazonaws.com/instance-"
AZURE = "karpenter.azure.com/sku-"
PREFIXES = (KARPENTER_AWS, AUTO_MODE, AZURE)

# A catalog may give what a node reports, which is a little below the memory that labels state.
_LEAST_REPORTED_SHARE = 0.85


@functools.lru_cache(maxsize=4096)
def shape(name: str) -> Shape | None:
    return aws.shape(name) or azure.shape(name) or gcp.shape(name)


def gpu_model(name: str) -> str:
    found = shape(name)
    return found.gpus.model if found and found.gpus else ""


def labels(name: str, capacity: Mapping[str, int]) -> dict[str, str]:
    """An EC2 type has them under both of its prefixes."""
    if not (found := shape(name)) or found.cloud == "gcp":
        return {}
    mebibytes, advertised = capacity["memory"] / 2**20, (found.memory_gib or 0) * 1024
    if _LEAST_REPORTED_SHARE * advertised <= mebibytes <= advertised:
        mebibytes = advertised
    traits = {**found.traits, "cpu": f"{capacity['cpu'] / 1000:g}", "memory": str(round(mebibytes))}
    if gpus := found.gpus:
        model = gpus.model.upper() if found.cloud == "azure" else gpus.model
        traits |= {"gpu-name": model, "gpu-manufacturer": gpus.maker, "gpu-count": str(gpus.number)}
    prefixes = (AZURE,) if found.cloud == "azure" else (KARPENTER_AWS, AUTO_MODE)
    return {prefix + key: value for prefix in prefixes for key, value in traits.items()}

"""Windows nodes are bought only for the pods that ask for them."""

from fleetcrew.kube.labels import OS, WINDOWS_BUILD
from fleetcrew.planning import selection
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle

_UNASKED = Obstacle("NodeSelectorMismatch", "run Windows, which it does not ask for")


def unasked(pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    """A pod that names no operating system has a Linux image, whatever the scheduler allows."""
    if node.labels.get(OS) != "windows" or pods.spec.os.name == "windows":
        return None
    named = [
        *selection.values_named(pods.spec, OS),
        *selection.values_named(pods.spec, f"beta.{OS}"),
    ]
    is_asked = "windows" in named or any(selection.values_named(pods.spec, WINDOWS_BUILD))
    return None if is_asked else _UNASKED

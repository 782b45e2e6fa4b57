from fleetcrew.kube import selectors
from fleetcrew.kube.labels import OS
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle

_SELECTOR = Obstacle("NodeSelector", "do not match its nodeSelector")
_AFFINITY = Obstacle("NodeAffinity", "do not match its node affinity")
_SYSTEM = Obstacle("OperatingSystem", "run another operating system than its spec.os")


def selector(pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    return None if selectors.has_labels(node.labels, pods.spec.node_selector) else _SELECTOR


def required(pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    affinity = pods.spec.node_affinity
    return None if affinity is None or affinity.matches(node.name, node.labels) else _AFFINITY


def operating_system(pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    """kube-scheduler ignores the field, and the kubelet then refuses the pod."""
    return None if pods.spec.os.name in ("", node.labels.get(OS, "linux")) else _SYSTEM

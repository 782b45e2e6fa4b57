"""What a new node would share with today's nodes of its group, and what is only theirs."""

import re
from collections.abc import Mapping, Sequence

from fleetcrew.kube import labels, resources, taints
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.taints import Taint
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node

# Keys that tell of a node's state: it starts, fails, is cordoned or is about to be removed.
_PASSING_TAINT = re.compile(
    r"""node\.kubernetes\.io/.* | node\.cloudprovider\.kubernetes\.io/.* | readiness\.k8s\.io/.*
    | \w+ClusterAutoscaler | .*cluster-autoscaler\.kubernetes\.io/.* | node\.cluster\.x-k8s\.io/.*
    | karpenter\.sh/(unregistered|disrupted|disruption) | .*/agent-not-ready
    | aws-node-termination-handler/.* | cloud\.google\.com/impending-node-termination""",
    re.VERBOSE,
)
_EKS_UPGRADE = Taint("eks.amazonaws.com/nodegroup", "unschedulable", taints.CORDON.effect)
_OF_ONE_NODE = re.compile(r"(.*[/.])?(hostname|node-?name|instance-id|internal-ip|external-ip)")
_OF_A_PLACE = re.compile(r".*[/.](zone|zone-id|region)")
# The domains under which clouds and device plugins describe a machine.
_OF_A_MACHINE = re.compile(
    r"([^/]*\.)?(kubernetes\.io|k8s\.aws|karpenter\.sh|gke\.io"
    r"|(amazonaws|google|azure|nvidia|amd)\.com)/.*"
)


def lasting_taints(nodes: Sequence[Node]) -> frozenset[Taint]:
    """Those that all of these nodes have."""
    each = ({Taint(t.key, t.value, t.effect) for t in node.spec.taints} for node in nodes)
    shared = set.intersection(*each) - {_EKS_UPGRADE}
    return frozenset(taint for taint in shared if not _PASSING_TAINT.fullmatch(taint.key))


def machine_labels(alike: Sequence[Node], group: Sequence[Node]) -> dict[str, str]:
    """A label that some of the group lack was set by hand, unless it describes the machine."""
    return {
        key: value
        for key, value in _shared_labels(alike).items()
        if not _OF_A_PLACE.fullmatch(key)
        and (_OF_A_MACHINE.fullmatch(key) or all(key in node.labels for node in group))
    }


def place_labels(in_one_zone: Sequence[Node]) -> dict[str, str]:
    return {k: v for k, v in _shared_labels(in_one_zone).items() if _OF_A_PLACE.fullmatch(k)}


def least(reported: Sequence[Mapping[str, int]]) -> Amounts:
    """A zero does not count, since a device plugin reports its resource only once it runs."""
    found: Amounts = {}
    for name, amount in (pair for amounts in reported for pair in amounts.items()):
        if amount > 0:
            found[name] = min(amount, found.get(name, amount))
    return found


def resource_names(node: Node) -> frozenset[str]:
    return frozenset(name for name, amount in resources.amounts(node.capacity()).items() if amount)


def _shared_labels(nodes: Sequence[Node]) -> dict[str, str]:
    first = nodes[0]
    machine = first.spec.provider_id.rpartition("/")[2]
    own_names = {first.name, first.labels.get(labels.HOSTNAME), machine} - {""}
    # A node may be named as its group, type or zone is.
    own_names -= {node_origin.group(first), node_origin.zone(first)}
    return {
        key: value
        for key, value in first.labels.items()
        if value not in own_names
        and not _OF_ONE_NODE.fullmatch(key)
        and all(node.labels.get(key) == value for node in nodes)
    }

"""Well-known labels of nodes."""

import re

HOSTNAME = "kubernetes.io/hostname"
ARCH = "kubernetes.io/arch"
OS = "kubernetes.io/os"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
OLD_REGION = "failure-domain.beta.kubernetes.io/region"
WINDOWS_BUILD = "node.kubernetes.io/windows-build"

POOL = "karpenter.sh/nodepool"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
INITIALIZED = "karpenter.sh/initialized"
STARTED = {"karpenter.sh/registered": "true", INITIALIZED: "true"}

ALIASES = {
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    OLD_ZONE: ZONE,
    OLD_REGION: REGION,
    "topology.ebs.csi.aws.com/zone": ZONE,
    "topology.gke.io/zone": ZONE,
    "topology.disk.csi.azure.com/zone": ZONE,
}
"""What the kubelet, the cloud and its disk driver add to a node once it runs."""

_OF_THE_MACHINE = re.compile(
    r"([^/]*\.)?(kubernetes\.io|k8s\.(io|aws)|gke\.io|(amazonaws|aws|azure|google)\.com)/"
)
# Kubernetes leaves these domains to those who run the nodes.
_OF_THE_OPERATOR = re.compile(r"([^/]*\.)?(node(-role|-restriction)?\.kubernetes|kops\.k8s)\.io/")


def is_of_the_machine(key: str) -> bool:
    """Whether Kubernetes or a cloud gives the label its value."""
    is_reserved = _OF_THE_MACHINE.match(key) and not _OF_THE_OPERATOR.match(key)
    return bool(is_reserved) or key in (INSTANCE_TYPE, WINDOWS_BUILD)


def is_well_known(key: str) -> bool:
    return key.startswith("karpenter.") or is_of_the_machine(key)


def known_labels(labels: dict[str, str]) -> dict[str, str]:
    """An empty zone is one that the provider does not know, and so no zone."""
    return {key: value for key, value in labels.items() if value or key != ZONE}


def with_aliases(labels: dict[str, str]) -> dict[str, str]:
    return {alias: labels[key] for alias, key in ALIASES.items() if key in labels} | labels

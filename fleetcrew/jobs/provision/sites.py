"""A node or a candidate, as a pod's own constraints see it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from fleetcrew.errors import invalid, quoted, within
from fleetcrew.jobs.provision.catalog import ARCH, INSTANCE_TYPE, OS, ZONE
from fleetcrew.jobs.provision.pods import DaemonSet, HostPort, Spec
from fleetcrew.kube import pod_request, resources, selectors, taints
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.selectors import NodeAffinity, Requirement
from fleetcrew.kube.taints import Taint

HOSTNAME, POOL = "kubernetes.io/hostname", "karpenter.sh/nodepool"
INITIALIZED = "karpenter.sh/initialized"
STARTED = {"karpenter.sh/registered": "true", INITIALIZED: "true"}
VOLUME_SLOTS = "volume slots"
"""Counted like a resource. No real resource has a space in its name."""

ALIASES = {
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "topology.ebs.csi.aws.com/zone": ZONE,
    "topology.gke.io/zone": ZONE,
    "topology.disk.csi.azure.com/zone": ZONE,
}
_NUMERIC = ("Gt", "Lt", "Gte", "Lte")


def with_aliases(labels: dict[str, str]) -> dict[str, str]:
    return {alias: labels[key] for alias, key in ALIASES.items() if key in labels} | labels


def check_requirements(requirements: Iterable[Requirement]) -> None:
    for each in requirements:
        if each.operator in _NUMERIC:
            if len(each.values) != 1 or selectors.parse_int64(each.values[0]) is None:
                raise invalid(f"{quoted(each.key)}: {each.operator} needs exactly one integer")
        elif each.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise invalid(f"{quoted(each.key)}: unknown operator {quoted(each.operator)}")


def check_affinity(affinity: NodeAffinity | None) -> None:
    for term in affinity.node_selector_terms if affinity else ():
        check_requirements(term.match_expressions + term.match_fields)


def have_conflict(wanted: Iterable[HostPort], taken: Sequence[HostPort]) -> bool:
    return any(port.conflicts_with(other) for port in wanted for other in taken)


@dataclass(eq=False, kw_only=True)
class Site:
    name: str
    labels: dict[str, str]
    taints: Sequence[Taint]
    room: Amounts
    ports: list[HostPort] = field(default_factory=list)

    def is_selected_by(self, spec: Spec) -> bool:
        required = spec.affinity.node_affinity.required
        is_allowed = required is None or required.matches(self.name, self.labels)
        return is_allowed and selectors.has_labels(self.labels, spec.node_selector)

    def is_tolerated_by(self, spec: Spec) -> bool:
        return taints.first_untolerated(self.taints, spec.tolerations) is None

    def take(self, request: Amounts, ports: Iterable[HostPort]) -> None:
        self.room = resources.minus(self.room, request)
        self.ports += ports


class Daemon:
    def __init__(self, daemon_set: DaemonSet) -> None:
        self.key = daemon_set.namespace, daemon_set.name
        self._spec = daemon_set.spec.template.spec
        with within(f"DaemonSet {quoted(daemon_set.name)}"):
            check_affinity(self._spec.affinity.node_affinity.required)
            self._request = pod_request.effective_request(self._spec) | {resources.PODS: 1}

    def charge(self, site: Site) -> None:
        """Take its share of a site on which it would run."""
        lasting = [
            taint for taint in site.taints if not taint.key.startswith("node.kubernetes.io/")
        ]
        if site.is_selected_by(self._spec) and not taints.first_untolerated(
            lasting, self._spec.tolerations
        ):
            site.take(self._request, self._spec.host_ports())

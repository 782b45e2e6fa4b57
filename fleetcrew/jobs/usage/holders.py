"""The pods that hold room, each cut down to what a row needs while its page is read."""

from collections.abc import Iterable

import msgspec

from fleetcrew.jobs.usage.request import BY_LABEL
from fleetcrew.kube.resources import Amounts
from fleetcrew.model.outlines import PodOutline
from fleetcrew.model.owners import Owners

# No label can have this value.
UNNAMED = "(none)"


class Holder(msgspec.Struct, frozen=True, gc=False):
    namespace: str
    name: str
    node: str
    is_running: bool
    request: Amounts
    """With its pod slot. Replicas share it."""
    row: str
    """Its row's name, unless the rows are of nodes."""


def of(pods: Iterable[PodOutline], by: str, owners: Owners) -> list[Holder]:
    return [
        Holder(p.namespace, p.name, p.node, p.phase == "Running", p.request, _row_of(p, by, owners))
        for p in pods
    ]


def _row_of(pod: PodOutline, by: str, owners: Owners) -> str:
    if by == "workload":
        return str(owners.workload(pod.namespace, pod.name, pod.node, pod.labels, pod.owners))
    if by.startswith(BY_LABEL):
        return pod.labels.get(by.removeprefix(BY_LABEL)) or UNNAMED
    return pod.namespace

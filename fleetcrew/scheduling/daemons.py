"""The pods that DaemonSets will put on a node that does not have them yet."""

from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.errors import quoted, within
from fleetcrew.model import manifests
from fleetcrew.model.pod import Owner, PodTemplate
from fleetcrew.model.view import ClusterView, DaemonSet
from fleetcrew.scheduling import filters
from fleetcrew.scheduling.admission import pods as admission
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import taints
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle

_Key = tuple[str, str | None]


class Daemon(NamedTuple):
    pods: EquivalenceClass
    is_declared: bool
    """False for one that is known only by its pods, which do not show its node affinity."""

    @property
    def key(self) -> _Key:
        return key_of(self.pods.template)

    def selects(self, node: NodeInfo) -> bool:
        return not filters.first_obstacle((*filters.SELECTION, taints.untolerated), self.pods, node)

    def is_due_on(self, node: NodeInfo) -> bool:
        """For a node that has been up for a while. A pod that does not fit stays pending."""
        has_room = not filters.first_obstacle(filters.ROOM, self.pods, node)
        return self.is_declared and has_room and self.selects(node)


def key_of(template: PodTemplate) -> _Key:
    return template.namespace, template.daemon_set


def of(view: ClusterView) -> list[Daemon]:
    running, found = _largest_running(view), []
    for daemon_set in view.daemon_sets:
        with within(f"DaemonSet {quoted(daemon_set.name)}"):
            admitted = admission.admitted(written := _template(daemon_set), view)
        if pod := running.pop(key_of(written), None):
            selecting = written if isinstance(admitted, Obstacle) else admitted
            found.append(Daemon(EquivalenceClass(_sized_as(selecting, pod)), is_declared=True))
        elif not isinstance(admitted, Obstacle):
            found.append(Daemon(EquivalenceClass(admitted), is_declared=True))
    return found + [Daemon(EquivalenceClass(pod), is_declared=False) for pod in running.values()]


def _template(daemon_set: DaemonSet) -> PodTemplate:
    written = daemon_set.spec.template
    return PodTemplate(
        namespace=daemon_set.namespace,
        labels=written.metadata.labels,
        owners=(Owner("DaemonSet", daemon_set.name),),
        spec=manifests.as_daemon(written.spec),
    )


def _largest_running(view: ClusterView) -> dict[_Key, PodTemplate]:
    running = (pod.template for pod in view.pods if pod.node and not pod.deleted_at)
    templates = dict.fromkeys(each for each in running if each.daemon_set is not None)
    by_size = sorted(templates, key=lambda t: (t.request.get("cpu", 0), t.request.get("memory", 0)))
    return {key_of(template): template for template in by_size}


def _sized_as(template: PodTemplate, pod: PodTemplate) -> PodTemplate:
    """Its running pods show what webhooks and autoscalers make of its containers."""
    spec = replace(
        template.spec,
        containers=pod.spec.containers,
        init_containers=pod.spec.init_containers,
        resources=pod.spec.resources,
        overhead=pod.spec.overhead,
    )
    return template.with_spec(spec).with_labels({**pod.labels, **template.labels})

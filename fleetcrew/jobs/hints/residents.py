"""Completes a node's topology with what the pods that are bound to the node tell of it."""

import functools
from collections.abc import Iterable, Sequence

from fleetcrew.errors import JobError
from fleetcrew.jobs.hints import kubelet, pod, replay
from fleetcrew.jobs.hints.machine import Holding, Machine, Topology
from fleetcrew.jobs.hints.replay import Resident
from fleetcrew.jobs.hints.reservations import Reserved
from fleetcrew.model.pod import Pod, PodTemplate


def may_hide(topology: Topology) -> bool:
    """Whether the node's pods are worth reading."""
    machine = topology.machine
    if machine is None or machine.provider != "kubelet":
        return False
    return any(s.available < s.allocatable for numa in machine.numa_nodes for s in numa.supplies)


class Residents:
    """Reads each template once, and replays nodes with equal amounts and equal pods once."""

    def __init__(self, now: float) -> None:
        self._now = now
        self._resident = functools.cache(_resident)
        self._hidden = functools.cache(self._replayed)

    def complete(
        self, topology: Topology, bound: Iterable[Pod], reserved: Iterable[Reserved]
    ) -> Topology:
        if not may_hide(topology):
            return topology
        uncounted = {entry.uid for entry in reserved if not entry.is_settled(topology, self._now)}
        pods = sorted((each for each in bound if each.uid not in uncounted), key=_admission_order)
        templates = tuple(each.template for each in pods)
        return topology._replace(hidden=self._hidden(topology.machine, templates))

    def _replayed(self, machine: Machine, templates: Sequence[PodTemplate]) -> tuple[Holding, ...]:
        return replay.hidden(machine, list(filter(None, map(self._resident, templates))))


def _admission_order(bound: Pod) -> tuple[bool, str, str]:
    """The kubelet sets the start time on admission, and takes pods that come together by age."""
    return not bound.started_at, bound.started_at, bound.created_at


def _resident(template: PodTemplate) -> Resident | None:
    try:
        needs = pod.needs_of(template.spec)
    except JobError:
        return None
    return Resident(needs, kubelet.is_guaranteed(template.spec.resources, needs))

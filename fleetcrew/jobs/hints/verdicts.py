"""Judges a pod on many nodes. Nodes whose state is equal are judged once."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.jobs.hints import katalyst, kubelet, qos, reservations
from fleetcrew.jobs.hints.admission import Admission
from fleetcrew.jobs.hints.katalyst import Earlier
from fleetcrew.jobs.hints.machine import Machine, Topology
from fleetcrew.jobs.hints.merge import RefusedError
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.reservations import ByNode, Reserved
from fleetcrew.jobs.hints.search import SearchLimitError

_NOTHING_EARLIER = Earlier()


class Verdict(NamedTuple):
    name: str
    fits: bool
    reason: str | None
    admission: Admission
    machine: Machine | None = None
    message: str = ""


class Judge:
    def __init__(self, request: HintsRequest, now: float) -> None:
        self._request, self._now = request, now
        self._needs = request.pod.needs()
        replaced = {
            "provider": request.provider,
            "policy": request.topology_manager_policy,
            "scope": request.topology_manager_scope,
        }
        self._replaced = {name: value for name, value in replaced.items() if value}
        self._admissions: dict[tuple[Machine, Earlier], Admission] = {}

    def all(self, topologies: Mapping[str, Topology], reserved: ByNode) -> list[Verdict]:
        explicit = {machine.name: machine.topology() for machine in self._request.machines}
        names = self._request.node_names
        if names is None:
            names = sorted({*topologies, *explicit})
        return [
            self.one(name, explicit.get(name) or topologies.get(name), reserved.get(name, ()))
            for name in dict.fromkeys(names)
        ]

    def one(self, name: str, topology: Topology | None, reserved: Iterable[Reserved]) -> Verdict:
        fits_unjudged = not self._request.require_topology
        if topology is None:
            return Verdict(name, fits_unjudged, "NoTopology", Admission())
        if (machine := topology.machine) is None:
            return Verdict(
                name, fits_unjudged, "InvalidTopology", Admission(), message=topology.problem
            )
        if topology.hidden:
            machine = reservations.applied(machine, topology.hidden, "predicted")
        if self._replaced:
            machine = replace(machine, **self._replaced)
        if holdings := [
            holding
            for entry in reserved
            if entry.uid != self._request.pod.metadata.uid
            and not entry.is_settled(topology, self._now)
            for holding in entry.holdings
        ]:
            machine = reservations.applied(machine, holdings, self._request.reservation_mode)
        past = _NOTHING_EARLIER
        if machine.provider == "katalyst" and isinstance(self._binding, qos.Binding):
            past = katalyst.earlier(topology, self._request.pod, self._binding)
        if (admission := self._admissions.get((machine, past))) is None:
            admission = self._admissions[machine, past] = self._admit(machine, past)
        return Verdict(name, admission.refusal is None, admission.refusal, admission, machine)

    @cached_property
    def _binding(self) -> qos.Binding | str | None:
        """A string is the reason why Katalyst refuses the pod on any node."""
        try:
            return qos.binding(self._request, self._needs)
        except RefusedError as refusal:
            return str(refusal)

    def _admit(self, machine: Machine, past: Earlier) -> Admission:
        admission = Admission()
        try:
            if machine.provider == "kubelet":
                is_guaranteed = kubelet.is_guaranteed(self._request.pod.spec.resources, self._needs)
                kubelet.Kubelet(machine, is_guaranteed=is_guaranteed).admit(admission, self._needs)
            elif isinstance(self._binding, str):
                admission.refusal = self._binding
            else:
                katalyst.admit(admission, machine, self._needs, self._binding, past)
        except RefusedError as refusal:
            admission.refusal = str(refusal)
        except SearchLimitError:
            admission.refusal = "SearchLimit"
        return admission

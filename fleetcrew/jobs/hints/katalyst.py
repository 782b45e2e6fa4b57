"""Admission by Katalyst's CPU and memory plugins."""

import re
from typing import NamedTuple

from fleetcrew.jobs.hints import merge, search
from fleetcrew.jobs.hints.admission import Admission, Step
from fleetcrew.jobs.hints.machine import MAX_NUMA_ID, Machine, Mask, Room, Topology
from fleetcrew.jobs.hints.merge import NO_AFFINITY, NO_ROOM, RefusedError
from fleetcrew.jobs.hints.pod import AskedPod, Need
from fleetcrew.jobs.hints.qos import Binding
from fleetcrew.jobs.hints.search import Demand, Hints
from fleetcrew.kube.quantity import divide_up

_ID_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


class Earlier(NamedTuple):
    """What a node remembers of this pod. It is hashable, like a machine."""

    records: tuple[tuple[str, int, int], ...] = ()
    """Resource, NUMA id and amount."""
    extra_state: Mask = ()


def earlier(topology: Topology, pod: AskedPod, binding: Binding) -> Earlier:
    containers = topology.records.get(pod.metadata.uid) or {}
    records = containers.get(binding.main.name) or containers.get(None) or {}
    flat = sorted(
        (name, numa, amount) for name, by_id in records.items() for numa, amount in by_id.items()
    )
    ids = None
    match topology.extra_state:
        case {"memoryEntries": dict(entries)}:
            ids = entries.get(f"{pod.name}-0")
    return Earlier(tuple(flat), _ids_in(ids) if isinstance(ids, str) else ())


def _ids_in(text: str) -> Mask:
    """Such as 0-1,3. Anything malformed names none."""
    ids: set[int] = set()
    for item in text.split(","):
        parts = _ID_RANGE.fullmatch(item)
        if not parts or not int(parts[1]) <= int(parts[2] or parts[1]) <= MAX_NUMA_ID:
            return ()
        ids.update(range(int(parts[1]), int(parts[2] or parts[1]) + 1))
    return tuple(sorted(ids))


def admit(
    admission: Admission,
    machine: Machine,
    needs: list[Need],
    binding: Binding | None,
    past: Earlier,
) -> None:
    for need in needs:
        step = admission.begin(need.name)
        if binding and need is binding.main:
            _Main(machine, binding, past).admit(admission, step)


class _Main:
    """The main container. The others share its NUMA nodes and take nothing."""

    def __init__(self, machine: Machine, binding: Binding, past: Earlier) -> None:
        self._room, self._policy = Room(machine), machine.policy
        self._is_exclusive, self._past = binding.is_exclusive, past
        self._requests: dict[str, int] = {
            name: binding.requests[name]
            for name in ("cpu", "memory")
            if name in binding.requests and self._room.is_managed(name)
        }
        self._regenerated: dict[str, dict[int, int]] = {}

    def admit(self, admission: Admission, step: Step) -> None:
        step.hints = {name: self._hints(name, request) for name, request in self._requests.items()}
        if any(map(search.is_empty, step.hints.values())):
            raise RefusedError(NO_AFFINITY)
        step.affinity = merge.merge(list(step.hints.values()), self._policy, self._room.ids)
        mask = step.affinity.mask if step.affinity else ()
        for name in self._requests:
            for numa, amount in (self._regenerated.get(name) or self._taken(name, mask)).items():
                admission.held[numa][name] = amount

    def _taken(self, name: str, mask: Mask) -> dict[int, int]:
        free = {numa: self._room.available[name][numa] for numa in mask}
        if (
            not mask
            or sum(free.values()) < self._requests[name]
            or (len(mask) > 1 and not self._is_exclusive)
        ):
            raise RefusedError(NO_ROOM)
        return free if self._is_exclusive else {mask[0]: self._requests[name]}

    def _hints(self, name: str, request: int) -> Hints:
        room = self._room
        record = {numa: amount for of, numa, amount in self._past.records if of == name and amount}
        if record and sum(record.values()) >= request:
            self._regenerated[name] = record
            return Hints.only(tuple(record))
        for numa, amount in record.items():  # it is stale, so its room is free again
            room.available[name][numa] = min(
                room.available[name][numa] + amount, room.allocatable[name][numa]
            )
        if self._past.extra_state and set(self._past.extra_state) <= set(room.ids):
            return Hints.only(self._past.extra_state)
        return self._calculated(name, request)

    def _calculated(self, name: str, request: int) -> Hints:
        room, cpu_nodes = self._room, self._room.cpu_nodes
        candidates = cpu_nodes if name == "cpu" else room.ids
        least = divide_up(request, self._unit(name))
        sockets = {numa: room.sockets[numa] for numa in cpu_nodes}
        per_socket, uneven = divmod(len(cpu_nodes), len(set(sockets.values())))
        checks = {
            "ZeroRequest": least == 0,
            "RequestExceedsMachine": least > len(candidates),
            "RequestExceedsNUMANode": least > 1 and not self._is_exclusive,
            "UnevenTopology": uneven,
        }
        for reason, applies in checks.items():
            if applies:
                raise RefusedError(reason)
        available, allocatable = room.available[name], room.allocatable[name]
        usable = [n for n in candidates if not self._is_exclusive or available[n] == allocatable[n]]
        return Hints(
            candidates=frozenset(usable),
            sizes=range(least, len(usable) + 1 if self._is_exclusive else 2),
            preferred_size=least,
            demands=(Demand(available, request),),
            sockets=sockets,
            per_socket=per_socket,
        )

    def _unit(self, name: str) -> int:
        """What Katalyst takes one NUMA node to hold."""
        if name == "memory":
            return max(self._room.allocatable[name].values())
        cpus, rest = divmod(
            sum(self._room.capacity[name].values()), 1000 * len(self._room.cpu_nodes)
        )
        if rest:
            raise RefusedError("UnevenTopology")
        return cpus * 1000

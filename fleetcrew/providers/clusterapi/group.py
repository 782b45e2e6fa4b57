"""A MachineDeployment with its Machines: which is whose, and whether one may be removed.

Raising `replicas` names no Machine, and Cluster API replaces Machines at will. So a launch owns a
replica, and holds some Machine that is younger than itself and that no other launch holds.
"""

import bisect
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from fleetcrew.jobs.launching.launch import Launch, digest
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.kube import times
from fleetcrew.providers.clusterapi.objects import Deployment, Entry, MachineObject

_CLOCK_SKEW_SECONDS = 300

Changes = dict[str, Entry | None]
"""The entries to write or drop, by launch id."""


class Group:
    def __init__(
        self,
        deployment: Deployment,
        members: Iterable[MachineObject],
        *,
        is_observed: bool,
        is_cluster_paused: bool,
    ) -> None:
        self.deployment, self.name, self.replicas = deployment, deployment.name, deployment.replicas
        self.members = sorted(members, key=lambda machine: (machine.created, machine.name))
        self.is_halted = is_cluster_paused or deployment.is_halted
        self._is_observed, self._entries = is_observed, deployment.entries
        ours = (machine for machine in self.members if machine.removed_for)
        self._released = [machine for machine in ours if machine.removed_for not in self._entries]
        leaving = {machine.name for machine in self._released}
        self._staying = [m for m in self.members if not m.is_deleting and m.name not in leaving]

        self.held: dict[str, MachineObject | None] = {}
        """For each launch that still has its replica. None while its Machine is awaited."""
        self._hold_named_machines()
        self._free = [machine for machine in self._unheld() if machine.mark is None]
        self._hold_first_machines()
        self._hold_replacements()

    def _hold_named_machines(self) -> None:
        by_name = {machine.name: machine for machine in self.members}
        by_mark = {machine.mark: machine for machine in self.members}
        for launch_id, entry in self._entries.items():
            if machine := by_name.get(entry.machine) or by_mark.get(launch_id):
                self.held[launch_id] = machine

    def _hold_first_machines(self) -> None:
        """Each takes the oldest that it may, which leaves the most for the others."""
        for launch_id, entry in sorted(self._entries.items(), key=lambda item: item[1].turn):
            if not entry.machine and launch_id not in self.held:
                self._hold(launch_id, next(self._younger_than(entry), None))

    def _hold_replacements(self) -> None:
        bereft = [item for item in self._entries.items() if item[0] not in self.held]
        for launch_id, entry in sorted(bereft, key=lambda item: -item[1].turn):
            # Otherwise someone has scaled the group down, and the replica went with the Machine.
            if entry.others is not None and self.replicas > entry.others + len(self.held):
                self._hold(launch_id, self._replacement(entry))

    def _replacement(self, entry: Entry) -> MachineObject | None:
        younger = list(self._younger_than(entry))
        if self.is_rolling_out:  # the oldest of the new set, so that the next surge changes nothing
            return next((m for m in younger if m.machine_set == self.members[-1].machine_set), None)
        awaited = sum(machine is None for machine in self.held.values())
        is_yet_to_come = self.replicas > len(self._staying) + awaited
        return younger[-1] if younger and not is_yet_to_come else None

    def _younger_than(self, entry: Entry) -> Iterator[MachineObject]:
        start = bisect.bisect_left(self._free, entry.newest, key=lambda machine: machine.created)
        return filter(entry.predates, self._free[start:])

    def _hold(self, launch_id: str, machine: MachineObject | None) -> None:
        self.held[launch_id] = machine
        if machine:
            self._free.remove(machine)

    def _unheld(self) -> list[MachineObject]:
        taken = {machine.name for machine in self.held.values() if machine}
        return [machine for machine in self._staying if machine.name not in taken]

    @cached_property
    def is_rolling_out(self) -> bool:
        sets = {machine.machine_set for machine in self.members}
        return len(sets) > 1 or self.deployment.reports_a_rollout

    @property
    def lacks_a_machine(self) -> bool:
        return self.replicas > len(self._staying)

    @property
    def has_a_removal_under_way(self) -> bool:
        """One more replica would then keep the doomed Machine, and bring no new one."""
        return len(self.members) > self.replicas and not all(m.is_deleting for m in self._released)

    def half_removed(self) -> dict[str, MachineObject]:
        """The Machines that a delete has marked without going on to lower the replicas."""
        return {key: m for key, m in self.held.items() if m and m.mark == key}

    @cached_property
    def why_not_shrink(self) -> str:
        """Cluster API picks the Machine to delete, and only at rest is its pick certain."""
        if self.is_halted or self.deployment.spec.flag("paused"):
            return "it is paused, or being deleted"
        if self.is_rolling_out:
            return "it is in a rollout"
        if not self._is_observed:
            return "Cluster API has not yet seen its latest change"
        if any(m.mark is not None and m.mark not in self._entries for m in self._staying):
            return "someone else has marked one of its Machines for deletion"
        return ""

    @cached_property
    def why_not_remove(self) -> str:
        """The same for a Machine that exists: the replica must not come off any other."""
        if self.why_not_shrink:
            return self.why_not_shrink
        if self.replicas != len(self._staying):
            return "it is scaling, or replacing a Machine"
        return "" if self.deployment.spare else "it is at its minimum size"

    def new_entry(self, launch: Launch) -> Entry:
        # The floor spares most entries a list of names: annotations may take only 256 KiB.
        floor = times.rfc3339(max(launch.planned_at - _CLOCK_SKEW_SECONDS, 0))
        newest = max([floor, *(machine.created for machine in self._free[-1:])])
        return Entry(
            turn=max((entry.turn for entry in self._entries.values()), default=0) + 1,
            newest=newest,
            as_new=self._free_of_second(newest),
            others=self._others,
            pool=launch.pool,
            digest=digest(launch.labels),
        )

    def upkeep(self) -> Changes:
        """Drops the entries that have lost their replica, and completes those of old releases."""
        wanted = {key: self._completed(key) if key in self.held else None for key in self._entries}
        return {key: entry for key, entry in wanted.items() if entry != self._entries[key]}

    def fixed(self) -> Changes:
        """The entries whose Machine is not yet written down."""
        return {
            key: replace(self._completed(key), machine=machine.name, others=self._others)
            for key, machine in self.held.items()
            if machine and machine.name != self._entries[key].machine
        }

    def _completed(self, launch_id: str) -> Entry:
        entry, machine = self._entries[launch_id], self.held[launch_id]
        if entry.others is not None or not (entry.machine and machine):
            return entry
        as_new = self._free_of_second(machine.created)
        return replace(entry, newest=machine.created, as_new=as_new, others=self._others)

    def _free_of_second(self, second: str) -> tuple[str, ...]:
        return tuple(machine.name for machine in self._free if machine.created == second)

    @property
    def _others(self) -> int:
        return max(self.replicas - len(self.held), 0)

    def launched(self) -> Iterator[Machine]:
        for machine in self._released:
            yield self._described(machine.removed_for, machine, Entry(), is_leaving=True)
        for launch_id, held in self.held.items():
            is_leaving = bool(held and held.is_deleting)
            yield self._described(launch_id, held, self._entries[launch_id], is_leaving=is_leaving)

    def strays(self) -> Iterator[Machine]:
        entries = {launch_id: self._completed(launch_id) for launch_id in self.held}
        latest_first = sorted(entries, key=lambda launch_id: -entries[launch_id].turn)
        for machine in self._unheld():
            yield Machine(
                launch_id="",
                provider_id=machine.spec.provider_id,
                instance_type=self.name,
                is_removable=False,
                sibling=next((key for key in latest_first if entries[key].predates(machine)), ""),
            )

    def _described(
        self, launch_id: str, machine: MachineObject | None, entry: Entry, *, is_leaving: bool
    ) -> Machine:
        return Machine(
            launch_id=launch_id,
            provider_id=machine.spec.provider_id if machine else "",
            instance_type=self.name,
            pool=entry.pool,
            digest=entry.digest,
            created_at=times.parse(machine.created) if machine else None,
            is_removable=not self.why_not_remove,
            spare=self.deployment.spare,
            is_leaving=is_leaving,
        )

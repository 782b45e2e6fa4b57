"""A launch is one more replica of a MachineDeployment, recorded in the same write."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from fleetcrew.clusters.failures import ClusterError
from fleetcrew.clusters.live import LiveCluster
from fleetcrew.errors import JobError, invalid, within
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.model.node import Node
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.providers import base
from fleetcrew.providers.base import RetryableError, api_errors
from fleetcrew.providers.clusterapi import sizing
from fleetcrew.providers.clusterapi.group import Changes, Group
from fleetcrew.providers.clusterapi.management import Management
from fleetcrew.providers.clusterapi.objects import MachineObject
from fleetcrew.settings import schema

_CONFLICT_TRIES = 20
# A Machine can be marked or deleted without a change to its deployment, which a write would notice.
_REMOVALS_SHARE_A_LISTING_SECONDS = 5

# Not structlog: a plan also runs in a program that has not set it up, where it prints to stdout.
log = logging.getLogger(__name__)


class ClusterApi(base.Provider):
    deletes_nodes = True

    def __init__(
        self,
        management: LiveCluster,
        settings: schema.Provider,
        workload_nodes: Callable[[], Sequence[Node]],
    ) -> None:
        self._api = Management(management, str(settings.namespace), str(settings.cluster_name))
        self._prices, self._workload_nodes = settings.prices, workload_nodes
        self._unavailable = management.unavailable
        self._lock = threading.Lock()
        self._given: dict[str, str] = {}
        """The name of the Machine that `machines` gave for each launch."""
        self._listed_for_removal_at = -math.inf

    def instance_types(self) -> list[InstanceType]:
        try:
            with self._lock:
                self._api.read_deployments()
                groups = [each for each in self._api.groups() if each.deployment.is_scalable]
            listed = self._workload_nodes() if any(group.members for group in groups) else ()
            nodes = {node.spec.provider_id: node for node in listed if node.spec.provider_id}
            return [found for group in groups if (found := self._type_of(group, nodes))]
        except ClusterError as error:
            raise self._unavailable(error) from error

    def _type_of(self, group: Group, nodes: dict[str, Node]) -> InstanceType | None:
        own = [nodes[m.spec.provider_id] for m in group.members if m.spec.provider_id in nodes]
        try:
            with within(f"MachineDeployment {group.name}"):
                if (price := self._prices.get(group.name)) is None:
                    raise invalid("the provider's `prices` has none for it")
                status = self._api.template_status(group.deployment)
                return sizing.instance_type(group, price, status, own)
        except JobError as error:
            if error.code != "InvalidRequest":
                raise
            log.warning("machine_deployment.left_out: %s", error)
            return None

    def machines(self) -> list[Machine]:
        with self._lock, api_errors():
            self._api.read_all()
            groups = self._api.groups()
            self._given = {key: _name(m) for group in groups for key, m in group.held.items()}
            priced = [g for g in groups if g.deployment.is_scalable and g.name in self._prices]
            launched = [machine for group in groups for machine in group.launched()]
            return launched + [machine for group in priced for machine in group.strays()]

    def create(self, launch: Launch) -> str:
        with self._lock:
            self._until_written(lambda: self._grow(launch))
        return ""

    def confirm(self, launch_id: str) -> None:
        """The first of a sweep writes down the Machines of its whole group."""
        with self._lock:
            deployment = self._api.deployment_of(launch_id)
            machine = deployment.entries[launch_id].machine if deployment else ""
            if not machine or machine != self._given.get(launch_id):
                self._until_written(lambda: self._fix(launch_id))

    def require_removable(self, launch_id: str) -> None:
        with self._lock, api_errors():
            self._list_for_removal()
            if (group := self._group_of(launch_id)) and (reason := group.why_not_remove):
                raise base.FatalError(f"MachineDeployment {group.name} cannot shrink now: {reason}")

    def delete(self, launch_id: str) -> None:
        with self._lock, api_errors():
            self._list_for_removal()
            self._until_written(lambda: self._shrink(launch_id))

    def _list_for_removal(self) -> None:
        if time.monotonic() > self._listed_for_removal_at + _REMOVALS_SHARE_A_LISTING_SECONDS:
            self._api.read_all()
            self._listed_for_removal_at = time.monotonic()

    def _until_written(self, attempt: Callable[[], bool]) -> None:
        with api_errors():
            for _ in range(_CONFLICT_TRIES):
                self._api.read_deployments()
                if attempt():
                    return
        raise RetryableError(f"its MachineDeployment changed during {_CONFLICT_TRIES} tries")

    def _grow(self, launch: Launch) -> bool:
        if self._api.deployment_of(launch.id):
            return True
        group = self._api.group(launch.instance_type)
        if group is None or not group.deployment.is_scalable:
            raise base.FatalError(f"no scalable MachineDeployment {launch.instance_type}")
        if not group.deployment.may_grow:
            raise base.InsufficientCapacityError(f"{group.name} is at its maximum size")
        if group.is_halted:
            raise base.InsufficientCapacityError(f"{group.name} is paused, or being deleted")
        if group.has_a_removal_under_way:
            raise RetryableError(f"{group.name} has yet to delete a Machine that was removed")
        return self._api.write(group, group.replicas + 1, {launch.id: group.new_entry(launch)})

    def _fix(self, launch_id: str) -> bool:
        if (group := self._group_of(launch_id)) is None or not group.held.get(launch_id):
            raise RetryableError(f"launch {launch_id} no longer has a Machine")
        changes = group.fixed()
        return not changes or self._api.write(group, group.replicas, changes)

    def _shrink(self, launch_id: str) -> bool:
        if (group := self._group_of(launch_id)) is None:
            return True
        machine, forget = group.held.get(launch_id), Changes({launch_id: None})
        if reason := group.why_not_remove if machine else group.why_not_shrink:
            raise RetryableError(f"MachineDeployment {group.name} cannot shrink now: {reason}")
        if machine and machine.is_deleting:
            raise RetryableError(f"Cluster API is already deleting the Machine {machine.name}")
        has_a_vacancy = launch_id in group.held and group.lacks_a_machine
        if not (machine or (has_a_vacancy and group.deployment.spare)):
            # One replica less would cost a Machine that is at work, or go below the minimum.
            return self._api.write(group, group.replicas, forget)
        if others := {key: m for key, m in group.half_removed().items() if key != launch_id}:
            self._unmark(group, others)
            return False
        if machine:
            self._api.mark(machine, launch_id)
        return self._api.write(group, group.replicas - 1, forget)

    def _unmark(self, group: Group, half_removed: dict[str, MachineObject]) -> None:
        """Cluster API would take any marked Machine for the next replica that goes.

        Their own writes may yet arrive, and would then cost an unmarked Machine. A change to the
        deployment comes first, so that the API server refuses those.
        """
        entries = group.deployment.entries
        touched: Changes = {k: replace(entries[k], turn=entries[k].turn + 1) for k in half_removed}
        if self._api.write(group, group.replicas, touched | group.fixed()):
            for machine in half_removed.values():
                self._api.mark(machine, None)

    def _group_of(self, launch_id: str) -> Group | None:
        """The caller has looked at one Machine's Node, and its decision holds for no other."""
        deployment = self._api.deployment_of(launch_id)
        if (group := self._api.group(deployment.name) if deployment else None) is None:
            return None
        name = _name(group.held.get(launch_id))
        if name and name != self._given.get(launch_id, name):
            raise RetryableError(f"launch {launch_id} has passed to the Machine {name} meanwhile")
        return group


def _name(machine: MachineObject | None) -> str:
    return machine.name if machine else ""

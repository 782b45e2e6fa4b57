"""Works out what a pod's claims ask of its node."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import msgspec

from fleetcrew.kube.selectors import NodeAffinity
from fleetcrew.model.pod import Pod
from fleetcrew.model.storage import Claim, StorageCapacity, StorageClass, Volume
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.volumes import unbound
from fleetcrew.scheduling.volumes.needs import NO_VOLUMES, Attachment, VolumeNeeds
from fleetcrew.scheduling.volumes.unbound import UnboundClaim

_ANY_CLASS = StorageClass(volume_binding_mode="WaitForFirstConsumer")
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


class _Source(NamedTuple):
    """Where one claim has or gets its volume."""

    node_affinities: tuple[NodeAffinity, ...] = ()
    unbound: UnboundClaim | None = None
    attachment: Attachment | None = None


class Claims:
    def __init__(self, view: ClusterView, replacements: Iterable[Pod] = ()) -> None:
        """Each replacement takes over the claims of a bound pod."""
        self._view = view
        self._volumes = {volume.name: volume for volume in view.volumes}
        self._classes = {each.name: each for each in view.storage_classes}
        self._drivers = {driver.name: driver.spec for driver in view.csi_drivers}
        self._mounts = Counter[tuple[str, str]]()
        self._in_use: set[tuple[str, str]] = set()
        for pod in view.pods:
            if pod.claims and (pod.node or pod.awaits_node):
                keys = [(pod.namespace, name) for name in pod.claims]
                self._mounts.update(keys)
                self._in_use.update(keys if pod.node else ())
        self._in_use -= {(pod.namespace, name) for pod in replacements for name in pod.claims}
        self._sources: dict[tuple[str, str], _Source | str] = {}
        self._unbound: dict[Hashable, UnboundClaim] = {}
        self._taken: set[str] = set()
        self.warnings: dict[str, None] = {}

    def attachments_of(self, pod: Pod) -> Iterator[Attachment]:
        """Of a pod that is bound."""
        for name in pod.claims:
            if claim := self._view.claims_by_key.get((pod.namespace, name)):
                volume = self._volumes.get(claim.spec.volume_name)
                named = self._classes.get(self._view.class_of(claim))
                if attachment := _attachment(claim, volume, named):
                    yield attachment

    def needs_of(self, pod: Pod) -> VolumeNeeds | Obstacle:
        if not pod.claims:
            return NO_VOLUMES
        affinities, waiting, own, shared, exclusive = list[NodeAffinity](), [], [], [], []
        for key in ((pod.namespace, name) for name in pod.claims):
            if isinstance(source := self._source(key), str):
                return Obstacle("VolumeUnavailable", f"the claim {key[1]} {source}")
            is_shared = self._mounts[key] > 1
            if is_shared and self.is_on_one_node(key):
                return Obstacle(
                    "UnsupportedConstraint", f"another pod mounts the claim {key[1]} too"
                )
            if is_shared and self.admits_one_pod(key):
                exclusive.append("/".join(key))
            affinities += source.node_affinities
            if source.unbound:
                waiting.append(source.unbound)
            if source.attachment and is_shared:
                shared.append(source.attachment)
            elif source.attachment:
                own.append(source.attachment.driver)
        return VolumeNeeds(
            node_affinities=tuple(dict.fromkeys(affinities)),
            unbound=tuple(sorted(waiting, key=lambda claim: claim.size_bytes)),
            own=tuple(sorted(own)),
            shared=tuple(sorted(set(shared))),
            exclusive=tuple(exclusive),
        )

    def is_on_one_node(self, key: tuple[str, str]) -> bool:
        """Whether its volume attaches to one node at a time, which kube-scheduler overlooks."""
        source = self._source(key)
        if isinstance(source, str) or source.attachment is None:
            return False
        driver = self._drivers.get(source.attachment.driver)
        modes = set(self._view.claims_by_key[key].spec.access_modes)
        return modes <= {"ReadWriteOnce"} and (driver is None or driver.attach_required)

    def admits_one_pod(self, key: tuple[str, str]) -> bool:
        claim = self._view.claims_by_key.get(key)
        return claim is not None and "ReadWriteOncePod" in claim.spec.access_modes

    def _source(self, key: tuple[str, str]) -> _Source | str:
        """A string says why the claim cannot be used."""
        if key not in self._sources:
            self._sources[key] = self._find_source(key)
        return self._sources[key]

    def _find_source(self, key: tuple[str, str]) -> _Source | str:
        claim = self._view.claims_by_key.get(key)
        if claim is None or claim.metadata.deletion_timestamp:
            return "is missing, or is being deleted"
        if key in self._in_use and self.admits_one_pod(key):
            return "is ReadWriteOncePod, and another pod has it"
        if volume := self._volumes.get(claim.spec.volume_name) or self._reserved.get(key):
            return _bound(claim, volume)
        if claim.spec.volume_name:
            return "is bound to a volume that is missing"
        class_name = self._view.class_of(claim)
        named, is_new = self._classes.get(class_name), key in self._view.new_claims
        if is_new and not (self._view.nodes or self._classes):
            self.warnings["No StorageClass is given, so volumes are taken to be made anywhere."] = (
                None
            )
            named = _ANY_CLASS
        if named and named.waits_for_a_pod:
            return self._waiting(claim, named)
        return self._bound_at_once(claim, class_name, named, is_new=is_new)

    def _waiting(self, claim: Claim, named: StorageClass) -> _Source | str:
        is_shared = self._mounts[claim.namespace, claim.name] > 1
        shared_as = f"{claim.namespace}/{claim.name}" if is_shared else ""
        identity = named.name, msgspec.json.encode(claim.spec, order="deterministic"), shared_as
        if (waiting := self._unbound.get(identity)) is None:
            waiting = self._unbound[identity] = UnboundClaim(
                size_bytes=claim.size_bytes,
                storage_class=named,
                free_volumes=[v for v in self._free[named.name] if unbound.could_bind(claim, v)],
                capacities=self._capacities_for(claim, named),
                shared_as=shared_as,
            )
        elif waiting.capacities:
            self.warnings[
                f"The capacity of the StorageClass {named.name} is held against each claim alone, "
                "as kube-scheduler does. Together the claims may exceed it."
            ] = None
        if named.driver is None and not waiting.free_volumes:
            return "is unbound, no free volume suits it, and its class makes none"
        chosen = claim.metadata.annotations.get(_SELECTED_NODE)
        affinities = (NodeAffinity.to_node(chosen),) if chosen and chosen in self._nodes else ()
        return _Source(affinities, waiting, _attachment(claim, None, named))

    def _bound_at_once(
        self, claim: Claim, class_name: str, named: StorageClass | None, *, is_new: bool
    ) -> _Source | str:
        """The volume is chosen or made before the pod has a node."""
        for volume in self._free[class_name]:
            if volume.name not in self._taken and unbound.could_bind(claim, volume):
                self._taken.add(volume.name)
                return _bound(claim, volume)
        if named is None:
            lacking = f"StorageClass {class_name}" if class_name else "default StorageClass"
            return f"is unbound, no free volume suits it, and there is no {lacking} for it"
        if not is_new or named.driver is None:
            return "is unbound, and has no class with WaitForFirstConsumer"
        self.warnings[
            f"The StorageClass {class_name} makes a volume before its pod has a node. "
            "Fewer pods may run if it picks a zone without room."
        ] = None
        affinities = (named.node_affinity,) if named.node_affinity else ()
        return _Source(affinities, None, _attachment(claim, None, named))

    def _capacities_for(self, claim: Claim, named: StorageClass) -> list[StorageCapacity] | None:
        if not ((driver := self._drivers.get(named.provisioner)) and driver.storage_capacity):
            return None
        return [
            each
            for each in self._view.storage_capacities
            if each.storage_class_name == named.name
            and each.largest_volume_bytes >= claim.size_bytes
        ]

    @cached_property
    def _nodes(self) -> set[str]:
        return {node.name for node in self._view.nodes}

    @cached_property
    def _reserved(self) -> dict[tuple[str, str], Volume]:
        """The volumes that name their claim before it names them."""
        return {
            (claim.namespace, claim.name): volume
            for volume in self._view.volumes
            if (claim := volume.spec.claim_ref)
            and volume.status.phase not in ("Released", "Failed")
        }

    @cached_property
    def _free(self) -> dict[str, list[Volume]]:
        """By class, the smallest first."""
        named = {claim.spec.volume_name for claim in self._view.claims}
        free = [
            volume
            for volume in self._view.volumes
            if volume.status.phase in ("", "Available")
            and not (volume.spec.claim_ref or volume.metadata.deletion_timestamp)
            and volume.name not in named
        ]
        by_class = defaultdict(list)
        for volume in sorted(free, key=lambda volume: volume.size_bytes):
            by_class[volume.spec.storage_class_name].append(volume)
        return by_class


def _bound(claim: Claim, volume: Volume) -> _Source:
    return _Source(tuple(unbound.node_affinities(volume)), None, _attachment(claim, volume, None))


def _attachment(
    claim: Claim, volume: Volume | None, named: StorageClass | None
) -> Attachment | None:
    if volume:
        return None if volume.driver is None else Attachment(volume.driver, volume.handle)
    if named is None or named.driver is None:
        return None
    return Attachment(named.driver, f"{claim.namespace}/{claim.name}")

"""Where a claim that waits for its pod can get a volume: a free one, or one that is made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from fleetcrew.kube.labels import OLD_REGION, OLD_ZONE, REGION, ZONE
from fleetcrew.kube.selector_index import SelectorIndex
from fleetcrew.kube.selectors import LabelSelector, NodeAffinity, NodeSelectorTerm, Requirement
from fleetcrew.model.storage import Claim, StorageCapacity, StorageClass, Volume
from fleetcrew.scheduling.node_info import NodeInfo

_CURRENT_KEYS = {ZONE: ZONE, REGION: REGION, OLD_ZONE: ZONE, OLD_REGION: REGION}
_IN_NO_ZONE = NodeSelectorTerm(tuple(Requirement(key, "DoesNotExist") for key in _CURRENT_KEYS))


def node_affinities(volume: Volume) -> Iterator[NodeAffinity]:
    """Its own, and one for each label by which an older volume names its zones or region."""
    if required := volume.spec.node_affinity.required:
        yield required
    for key, current in _CURRENT_KEYS.items():
        if written := volume.metadata.labels.get(key):
            values = tuple(written.split("__"))
            by_key = NodeSelectorTerm((Requirement(key, "In", values),))
            by_current = NodeSelectorTerm(
                (Requirement(key, "DoesNotExist"), Requirement(current, "In", values))
            )
            yield NodeAffinity((by_key, by_current, _IN_NO_ZONE))


def could_bind(claim: Claim, volume: Volume) -> bool:
    """Its class and its node aside."""
    wanted, offered = claim.spec, volume.spec
    return (
        volume.size_bytes >= claim.size_bytes
        and offered.volume_mode == wanted.volume_mode
        and set(wanted.access_modes) <= set(offered.access_modes)
        and (wanted.selector is None or wanted.selector.matches(volume.metadata.labels))
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class UnboundClaim:
    """Equal claims of different pods share one."""

    size_bytes: int
    storage_class: StorageClass
    free_volumes: Sequence[Volume]
    """Those that it could bind, the smallest first."""
    capacities: Sequence[StorageCapacity] | None
    """Those that are large enough. None if the driver publishes none."""
    shared_as: str = ""
    """Its name, if several pods mount it."""

    def can_be_made_on(self, node: NodeInfo) -> bool:
        affinity = self._allowed_topologies
        return (
            self.storage_class.driver is not None
            and (affinity is None or affinity.matches(node.name, node.labels))
            and (self.capacities is None or bool(self._capacities.matching("", node.labels)))
        )

    def free_volumes_on(self, node: NodeInfo) -> list[Volume]:
        positions = sorted(set(self._volumes.matching("", node.labels)))
        return [self.free_volumes[position] for position in positions]

    @cached_property
    def _allowed_topologies(self) -> NodeAffinity | None:
        return self.storage_class.node_affinity

    @cached_property
    def _capacities(self) -> SelectorIndex[StorageCapacity]:
        placed = ((each.node_topology, each) for each in self.capacities or ())
        return SelectorIndex((None, where, each) for where, each in placed if where is not None)

    @cached_property
    def _volumes(self) -> SelectorIndex[int]:
        return SelectorIndex(
            (None, selector, position)
            for position, volume in enumerate(self.free_volumes)
            for selector in _selectors(volume.spec.node_affinity.required)
        )


def _selectors(affinity: NodeAffinity | None) -> list[LabelSelector]:
    if affinity is None:
        return [LabelSelector()]
    terms = (term.match_expressions for term in affinity.node_selector_terms)
    return [LabelSelector(match_expressions=term) for term in terms if term]

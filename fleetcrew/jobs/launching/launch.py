"""The record of one machine, from the plan that orders it until the provider confirms its end."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, Literal

import msgspec
import xxhash
from msgspec.structs import replace

from fleetcrew.jobs.provision.result import LaunchError, LaunchReport, ProvisionResult
from fleetcrew.kube import resources, values
from fleetcrew.kube.labels import INITIALIZED, OS, ZONE, known_labels
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.taints import Taint
from fleetcrew.kube.values import Value
from fleetcrew.model.node import Node
from fleetcrew.planning import catalog, derived_labels
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NodePool

LAUNCH_ID = "fleetcrew.io/launch-id"
"""The label of a Node that we launched, and the tag of its machine."""

State = Literal["Planned", "Launched", "Registered", "Initialized", "Failed"]


class Launch(Value, frozen=True, kw_only=True):
    """Stored in Redis, so a new field needs a default. `steps` shows the states."""

    id: str
    state: State
    pool: str
    instance_type: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    startup_taints: tuple[Taint, ...]
    capacity: Amounts
    allocatable: Amounts
    not_awaited: tuple[str, ...] = ()
    """Resources that only other nodes show, and that none of its pods needs."""
    limits: Amounts
    planned_at: float
    """The same for all the launches of one order."""
    launched_at: float = 0
    ready_at: float = 0
    """When its Node was initialized, or had been starting for too long."""
    node_lost_at: float = 0
    given_up_at: float = 0
    """When it was first seen to have failed without a machine."""
    provider_id: str = ""
    node: str = ""
    node_uid: str = ""
    price: float | None = None
    pods: tuple[str, ...] | None = None
    """Those that it is for, until its order has joined. None if that is not known."""
    other_pods: tuple[str, ...] = ()
    """Those that its order puts on nodes that it does not buy. One launch of an order has them."""
    removal: Literal["", "Cordoned", "Deleting"] = ""
    error: LaunchError | None = None
    is_for_drain: bool = False

    @property
    def name(self) -> str:
        return node_name(self.id)

    @property
    def offering(self) -> str:
        return catalog.offering_key(self.instance_type, self.labels)

    @property
    def is_in_flight(self) -> bool:
        return self.state in ("Planned", "Launched")

    @property
    def may_have_a_machine(self) -> bool:
        return not self.given_up_at

    @property
    def is_settled(self) -> bool:
        """Its Node is in service, or it is known to have no machine."""
        return not self.may_have_a_machine or (self.state == "Initialized" and not self.removal)

    @property
    def has_promises(self) -> bool:
        return self.state != "Failed" and (self.pods != () or bool(self.other_pods))

    @property
    def labels_at_registration(self) -> dict[str, str]:
        known = {
            key: value for key, value in known_labels(self.labels).items() if key != INITIALIZED
        }
        return known | {LAUNCH_ID: self.id}

    @property
    def status(self) -> dict[str, Any]:
        sizes = {"capacity": self.capacity, "allocatable": self.allocatable}
        return {key: resources.written(amounts) for key, amounts in sizes.items()}

    def launched(self, provider_id: str, now: float) -> "Launch":
        return replace(self, state="Launched", provider_id=provider_id, launched_at=now)

    def failed(self, code: str, message: str) -> "Launch":
        return replace(self, state="Failed", error=LaunchError(code, message))

    def as_claim(self) -> Node:
        """Young while it is in flight, since its own timeouts decide how long pods wait for it.

        Any other is old: its machine takes no pods, and still counts towards its pool's limits.
        """
        created = "" if self.is_in_flight else "1970-01-01T00:00:00Z"
        claim = {
            "metadata": {
                "name": self.name,
                "labels": known_labels(self.labels),
                "creationTimestamp": created,
            },
            "spec": {"taints": msgspec.to_builtins(self.taints)},
            "status": self.status,
        }
        return values.convert(claim, Node)

    def report(self) -> LaunchReport:
        return LaunchReport(self.id, self.state, self.provider_id or None, self.error)


def node_name(launch_id: str) -> str:
    return f"fleetcrew-{launch_id}"


def digest(labels: Mapping[str, str]) -> str:
    """Short enough for a provider's tag, by which a launch's candidate can be found again."""
    lasting = {k: v for k, v in labels.items() if not derived_labels.may_come_from_nodes(k)}
    return _digest(lasting)


def has_digest(labels: Mapping[str, str], tagged: str) -> bool:
    """Earlier releases left no label out of it."""
    return tagged in (digest(labels), _digest(labels))


def _digest(labels: Mapping[str, str]) -> str:
    return xxhash.xxh64_hexdigest(msgspec.json.encode(labels, order="sorted"))


def planned(
    launch_id: str,
    pool: NodePool,
    stated: InstanceType,
    labels: dict[str, str],
    price: float,
    now: float,
    offers: Offers,
    needed: Container[str] = (),
) -> Launch:
    size = offers.size(pool, stated, labels[OS])
    unstated = sorted(size.allocatable.keys() - stated.allocatable().keys())
    return Launch(
        id=launch_id,
        state="Planned",
        pool=pool.name,
        instance_type=stated.name,
        labels=labels,
        taints=pool.spec.template.spec.taints + stated.own_taints(),
        startup_taints=pool.spec.template.spec.startup_taints,
        capacity=size.capacity,
        allocatable=size.allocatable,
        not_awaited=tuple(name for name in unstated if name not in needed),
        limits=resources.amounts_of(pool.spec.limits),
        planned_at=now,
        price=price,
    )


def of_plan(plan: ProvisionResult, ids: Sequence[str], offers: Offers, now: float) -> list[Launch]:
    pools, types = {p.name: p for p in offers.pools}, {t.name: t for t in offers.types}
    elsewhere = tuple(pod for node in plan.existing_nodes for pod in node.pods)
    return [
        replace(
            planned(
                launch_id,
                pools[node.node_pool],
                types[node.instance_type],
                node.labels | {ZONE: node.zone},
                node.price,
                now,
                offers,
                needed=node.fill,
            ),
            pods=tuple(node.pods),
            other_pods=elsewhere if launch_id == ids[0] else (),
        )
        for node, launch_id in zip(plan.nodes, ids, strict=True)
    ]

"""A launch: one planned node, from the plan until it is initialized or gone."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from fleetcrew.jobs.provision.result import PlannedNode
from fleetcrew.jobs.request import Result
from fleetcrew.kube import resources, values
from fleetcrew.kube.labels import INITIALIZED, ZONE
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.taints import Taint
from fleetcrew.kube.values import Value
from fleetcrew.model.node import Node
from fleetcrew.planning import catalog
from fleetcrew.planning.offers import Offers

LAUNCH_ID = "fleetcrew.io/launch-id"
"""The label of a Node that we launched, and the tag of its machine."""

State = Literal["Planned", "Launched", "Registered", "Initialized", "Failed"]


class Launch(Value, frozen=True, kw_only=True):
    """Stored in Redis."""

    id: str
    state: State
    pool: str
    instance_type: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    startup_taints: tuple[Taint, ...]
    capacity: Amounts
    allocatable: Amounts
    limits: Amounts
    planned_at: float
    launched_at: float = 0
    given_up_at: float = 0
    """When it was first seen to have failed without a machine."""
    provider_id: str = ""
    error: dict[str, str] | None = None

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
    def labels_at_registration(self) -> dict[str, str]:
        """An empty zone is one that the provider does not know."""
        unknown = (INITIALIZED,) if self.labels[ZONE] else (INITIALIZED, ZONE)
        return {k: v for k, v in self.labels.items() if k not in unknown} | {LAUNCH_ID: self.id}

    @property
    def status(self) -> dict[str, Any]:
        sizes = {"capacity": self.capacity, "allocatable": self.allocatable}
        return {key: resources.written(amounts) for key, amounts in sizes.items()}

    def launched(self, provider_id: str, now: float) -> "Launch":
        return msgspec.structs.replace(
            self, state="Launched", provider_id=provider_id, launched_at=now
        )

    def failed(self, code: str, message: str) -> "Launch":
        error = {"code": code, "message": message}
        return msgspec.structs.replace(self, state="Failed", error=error)

    def as_claim(self) -> Node:
        """Always young: the launch's own timeouts decide how long pods wait for it."""
        claim = {
            "metadata": {"name": self.name, "labels": self.labels},
            "spec": {"taints": [taint_written(taint) for taint in self.taints]},
            "status": self.status,
        }
        return values.convert(claim, Node)

    def report(self) -> Result:
        provider_id = self.provider_id or None
        return {"id": self.id, "state": self.state, "providerID": provider_id, "error": self.error}


def node_name(launch_id: str) -> str:
    return f"fleetcrew-{launch_id}"


def taint_written(taint: Taint) -> dict[str, str]:
    written: dict[str, str] = msgspec.to_builtins(taint)
    return written


def of_plan(
    nodes: Sequence[PlannedNode],
    ids: Sequence[str],
    offers: Offers,
    now: float,
) -> list[Launch]:
    pool_named, type_named = (
        {p.name: p.spec for p in offers.pools},
        {t.name: t for t in offers.types},
    )
    made = []
    for node, launch_id in zip(nodes, ids, strict=True):
        pool, size = pool_named[node.node_pool], type_named[node.instance_type]
        made.append(
            Launch(
                id=launch_id,
                state="Planned",
                pool=node.node_pool,
                instance_type=size.name,
                labels=node.labels,
                taints=pool.template.spec.taints + size.own_taints(),
                startup_taints=pool.template.spec.startup_taints,
                capacity=size.capacity(),
                allocatable=size.allocatable(),
                limits=resources.amounts_of(pool.limits),
                planned_at=now,
            )
        )
    return made

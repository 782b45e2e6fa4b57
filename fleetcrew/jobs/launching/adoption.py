"""The record of a machine that Redis does not know, made again from its tags and its Node."""

import dataclasses

from msgspec.structs import replace

from fleetcrew.jobs.launching import launch, nodes
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.kube import resources, times
from fleetcrew.kube.labels import CAPACITY_TYPE, INSTANCE_TYPE, POOL, ZONE
from fleetcrew.model.node import Node
from fleetcrew.planning import pool_candidates, selection
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NodePool


def adopted(machine: Machine, node: Node | None, offers: Offers, now: float) -> Launch:
    if node and nodes.launch_id(node) == machine.launch_id:
        return of_node(node, machine.instance_type, offers)
    created_at = min(machine.created_at or now, now)
    if found := _as_planned(machine, offers, created_at):
        return found.launched(machine.provider_id, now)
    bare = _bare(machine, created_at).launched(machine.provider_id, now)
    return bare.failed("NoNodePool", "no pool that has opted in allows this machine")


def of_node(node: Node, instance_type: str, offers: Offers) -> Launch:
    """Of one that has registered."""
    labels, created_at = node.labels, times.parse(node.metadata.creation_timestamp)
    machine = Machine(
        launch_id=nodes.launch_id(node),
        provider_id=node.spec.provider_id,
        instance_type=instance_type or labels.get(INSTANCE_TYPE, ""),
        zone=labels.get(ZONE, ""),
        capacity_type=labels.get(CAPACITY_TYPE, ""),
        pool=labels.get(POOL, ""),
    )
    found = _as_planned(machine, offers, created_at) or replace(
        _bare(machine, created_at), pool=machine.pool, capacity=resources.amounts(node.capacity())
    )
    found = found.launched(machine.provider_id, created_at)
    found = replace(found, node=node.name, node_uid=node.metadata.uid)
    if nodes.is_initialized(node):
        return replace(found, state="Initialized", ready_at=created_at, pods=())
    return replace(found, state="Registered")


def _as_planned(machine: Machine, offers: Offers, created_at: float) -> Launch | None:
    pools = {
        p.name: p
        for p in offers.pools
        if p.name == machine.pool or (p.is_opted_in and not machine.pool)
    }
    types = [each for each in offers.types if each.name == machine.instance_type]
    known = {ZONE: machine.zone, CAPACITY_TYPE: machine.capacity_type}
    alike = [
        each
        for pool in pools.values()
        for each in _candidates(dataclasses.replace(offers, types=types), pool)
        if all(not value or each.node_labels[key] in ("", value) for key, value in known.items())
    ]
    if not alike:
        return None
    best = min(alike, key=lambda e: (not launch.has_digest(e.node_labels, machine.digest), e.price))
    return launch.planned(
        machine.launch_id,
        pools[best.pool],
        types[0],
        best.node_labels,
        best.price,
        created_at,
        offers,
    )


def _candidates(offers: Offers, pool: NodePool) -> list[Candidate]:
    """Earlier releases derived no labels, and let a pool choose any value but Karpenter's."""
    earlier = selection.allowed(pool, offers.stated, is_own=lambda k: k.startswith("karpenter."))
    return pool_candidates.of_pool(
        offers, pool, [*selection.allowed(pool, offers.labelled), *earlier]
    )


def _bare(machine: Machine, created_at: float) -> Launch:
    return Launch(
        id=machine.launch_id,
        state="Planned",
        pool="",
        instance_type=machine.instance_type,
        labels={ZONE: machine.zone, CAPACITY_TYPE: machine.capacity_type},
        taints=(),
        startup_taints=(),
        capacity={},
        allocatable={},
        limits={},
        planned_at=created_at,
    )

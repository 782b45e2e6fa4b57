"""What a launch needs next, given what the provider and the cluster show of it.

    Planned -> Launched -> Registered -> Initialized
       |          |                          |  empty for long enough, and the pool's budgets allow
       v          v                          v
       Failed -> Deleting <------------- Cordoned -> back to work, if it is needed after all
                     |       ^
                     v       its Node was deleted by hand
                 forgotten, once the provider has no machine

Deleting is a point of no return, and is stored before a machine is deleted: a sweep may freeze at
any moment, and must not wake to find the machine back at work.
"""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.jobs.launching import nodes, promises
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.jobs.launching.set_aside import Strike
from fleetcrew.kube import times
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod
from fleetcrew.planning.pools import NodePool
from fleetcrew.planning.starting import STARTING_SECONDS

CORDON_SECONDS = 5
"""Time for a scheduler that has not seen the cordon to finish a binding."""
# kube-scheduler's longest backoff. A pool's 0s would remove a new node before its pods are bound.
_LEAST_EMPTY_SECONDS = 10
# A provider may take this long to list a machine that it has just made.
_UNLISTED_SECONDS = 60
# Deleting a Node and restarting its kubelet is a usual repair.
_NODE_LOST_SECONDS = 10
# Machines that start together join within about this time.
_GATHERING_SECONDS = 20


class Action(enum.Enum):
    STORE = enum.auto()
    REGISTER = enum.auto()
    INITIALIZE = enum.auto()
    CORDON = enum.auto()
    UNCORDON = enum.auto()
    CONDEMN = enum.auto()
    """Make sure that no work can come to the Node, if it is unchanged and still empty."""
    DELETE_MACHINE = enum.auto()
    DELETE_NODE = enum.auto()
    FORGET = enum.auto()


class Step(NamedTuple):
    action: Action
    then: Launch
    """The record, once the action has succeeded."""
    strikes: Sequence[Strike] = ()


class Timeouts(NamedTuple):
    launch_seconds: float
    registration_seconds: float
    create_seconds: float
    """How long a create may still be under way after its launch has failed."""


@dataclass(frozen=True, kw_only=True)
class Facts:
    now: float
    """From before anything was read."""
    timeouts: Timeouts
    machine: Machine | None
    node: Node | None
    pods: Sequence[Pod]
    """Those that are bound or nominated to the Node."""
    pending: Mapping[str, Pod]
    has_order_joined: bool
    pool: NodePool | None
    empty_since: float | None
    may_disrupt: bool
    is_order_incomplete: bool = False
    """Whether its pods would be placed better once more Nodes of its order are there."""
    can_register: bool = True
    """False once that has been tried in vain."""
    is_held: bool = False
    """Whether a drain is emptying its Node, or has launched it and has yet to fill it."""


def next_step(launch: Launch, facts: Facts) -> Step | None:
    machine, node = facts.machine, facts.node
    if node and nodes.launch_id(node) == launch.id:
        return _of_our_node(launch, node, facts)
    if machine is None or machine.is_gone:
        return _without_machine(launch, facts)
    is_idle = node is None or _is_unused(node, facts)
    if launch.given_up_at:
        # Its reservation has ended, so another machine may have its share of the limits.
        found = replace(launch, given_up_at=0)
        return Step(Action.STORE, _deleting(found) if is_idle else found)
    is_replaced = launch.node and machine.provider_id != launch.provider_id  # as in a rollout
    if launch.removal == "Deleting" and (is_idle or not is_replaced):
        return Step(Action.DELETE_MACHINE, launch) if is_idle and not machine.is_leaving else None
    if launch.state == "Planned" or is_replaced:
        renewed = replace(launch, node="", node_uid="", ready_at=0, node_lost_at=0, removal="")
        return Step(Action.STORE, renewed.launched(machine.provider_id, facts.now))
    return _before_registration(launch, machine, facts)


def _without_machine(launch: Launch, facts: Facts) -> Step | None:
    now, is_confirmed = facts.now, facts.machine is not None
    if launch.state == "Planned":
        is_late = now > launch.planned_at + facts.timeouts.launch_seconds
        return _failure(launch, "Timeout", "it was not launched in time") if is_late else None
    if launch.state == "Launched":
        is_lost = is_confirmed or now > launch.launched_at + _UNLISTED_SECONDS
        return (
            _failure(launch, "MachineLost", "its machine ended before it joined")
            if is_lost
            else None
        )
    if launch.state == "Failed" and not launch.given_up_at:
        return Step(Action.STORE, replace(launch, given_up_at=now))
    may_yet_come = (
        not launch.launched_at and now < launch.given_up_at + facts.timeouts.create_seconds
    )
    return None if may_yet_come else Step(Action.FORGET, launch)


def _before_registration(launch: Launch, machine: Machine, facts: Facts) -> Step | None:
    node, now = facts.node, facts.now
    if launch.node and launch.has_promises:
        return Step(Action.STORE, _without_promises(launch))
    if node and launch.node_uid and launch.node_uid == node.metadata.uid:
        return None  # someone has taken our label off, to keep the node
    if (
        node
        and launch.pool
        and facts.can_register
        and nodes.may_register(node)
        and not machine.is_leaving
    ):
        if facts.is_order_incomplete and nodes.awaits_registration(node) and _is_new(node, now):
            return None
        return Step(Action.REGISTER, _registered(launch, node))
    if launch.state == "Launched":
        is_late = now > launch.launched_at + facts.timeouts.registration_seconds
        return _failure(launch, "Timeout", "it was not registered in time") if is_late else None
    if launch.state != "Failed" and not launch.node_lost_at:
        return Step(Action.STORE, replace(launch, node_lost_at=now))
    patience = facts.timeouts.registration_seconds if node else _NODE_LOST_SECONDS
    if now >= launch.node_lost_at + patience and (node is None or _is_unused(node, facts)):
        return Step(Action.STORE, _deleting(launch))
    return None


def _of_our_node(launch: Launch, node: Node, facts: Facts) -> Step | None:
    if nodes.is_condemned(node) or launch.removal == "Deleting":
        return _past_return(launch, node, facts)
    if not nodes.is_initialized(node) and nodes.has_started(node, launch):
        return Step(Action.INITIALIZE, _registered(launch, node))
    seen = _as_seen(launch, node, facts.now)
    if seen != launch:
        return Step(Action.STORE, seen)
    if launch.has_promises and facts.has_order_joined:
        strikes = list(promises.strikes(launch, node, facts.pods, facts.pending))
        return Step(Action.STORE, _without_promises(launch), strikes)
    return None if facts.is_held else _of_removal(launch, node, facts)


def _past_return(launch: Launch, node: Node, facts: Facts) -> Step | None:
    machine = facts.machine
    if launch.removal != "Deleting":
        return Step(Action.STORE, _deleting(_as_seen(launch, node, facts.now)))
    if any(map(nodes.is_work, facts.pods)):
        return None
    if not nodes.is_condemned(node):
        # A frozen sweep has registered it late, or someone has lifted our taint.
        if (cordoned_at := nodes.cordoned_at(node)) is None or not node.spec.unschedulable:
            return None if nodes.is_protected(node) else Step(Action.CORDON, launch)
        is_due = facts.now - cordoned_at >= CORDON_SECONDS and not nodes.is_protected(node)
        return Step(Action.CONDEMN, launch) if is_due else None
    if machine is None or machine.is_gone:
        return None if node.is_leaving else Step(Action.DELETE_NODE, launch)
    may_go = machine.is_removable and not machine.is_leaving
    return Step(Action.DELETE_MACHINE, launch) if may_go else None


def _of_removal(launch: Launch, node: Node, facts: Facts) -> Step | None:
    machine, patience = facts.machine, may_stay_empty_seconds(node, facts.pool)
    is_gone = machine is None or machine.is_gone
    is_removable = bool(machine and machine.is_removable and not (is_gone or machine.is_leaving))
    may_go = patience is not None and facts.may_disrupt and not any(map(nodes.is_work, facts.pods))
    if (cordoned_at := nodes.cordoned_at(node)) is None:
        empty_seconds = 0 if facts.empty_since is None else facts.now - facts.empty_since
        is_due = may_go and is_removable and empty_seconds >= (patience or 0)
        if is_due and launch.ready_at and not launch.has_promises:
            return Step(Action.CORDON, replace(launch, removal="Cordoned"))
        return None
    if facts.now - cordoned_at < CORDON_SECONDS or (machine and machine.is_leaving and not is_gone):
        return None
    if may_go and node.spec.unschedulable and (is_removable or is_gone):
        return Step(Action.CONDEMN, _deleting(launch))
    return Step(Action.UNCORDON, replace(launch, removal=""))


def may_stay_empty_seconds(node: Node, pool: NodePool | None) -> float | None:
    """None if it is never to be removed, as things stand."""
    if pool is None or not pool.is_opted_in or nodes.is_protected(node):
        return None
    seconds = times.duration_seconds(pool.spec.disruption.consolidate_after)
    return None if seconds is None else max(seconds, _LEAST_EMPTY_SECONDS)


def _registered(launch: Launch, node: Node) -> Launch:
    """Also one that was given up: its Node may hold pods by now."""
    return replace(
        launch,
        state="Registered",
        provider_id=node.spec.provider_id,
        node=node.name,
        node_uid=node.metadata.uid,
        node_lost_at=0,
        given_up_at=0,
        error=None,
    )


def _as_seen(launch: Launch, node: Node, now: float) -> Launch:
    """The Node is the truth, where the record has gone back in time."""
    is_up = nodes.is_initialized(node)
    is_overdue = now - times.parse(node.metadata.creation_timestamp) >= STARTING_SECONDS
    return replace(
        _registered(launch, node),
        state="Initialized" if is_up else "Registered",
        launched_at=launch.launched_at or now,
        ready_at=(launch.ready_at or now) if is_up or is_overdue else 0,
        removal="" if nodes.cordoned_at(node) is None else "Cordoned",
    )


def _without_promises(launch: Launch) -> Launch:
    return replace(launch, pods=(), other_pods=())


def _deleting(launch: Launch) -> Launch:
    return replace(_without_promises(launch), removal="Deleting")


def _failure(launch: Launch, code: str, message: str) -> Step:
    strike = Strike("offering", launch.offering, f"a launch failed: {message}", is_certain=False)
    return Step(Action.STORE, launch.failed(code, message), [strike])


def _is_new(node: Node, now: float) -> bool:
    """The cluster's clock may be ahead of ours, which must not prolong the wait."""
    return abs(now - times.parse(node.metadata.creation_timestamp)) < _GATHERING_SECONDS


def _is_unused(node: Node, facts: Facts) -> bool:
    return nodes.awaits_registration(node) and not any(map(nodes.is_work, facts.pods))

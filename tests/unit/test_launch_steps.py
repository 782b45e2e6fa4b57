"""`next_step` keeps its promises for any record, such as one that has gone back in time."""

import copy
import dataclasses

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetcrew.jobs.launching import nodes, steps
from fleetcrew.jobs.launching.inventory import Inventory
from fleetcrew.jobs.launching.launch import LAUNCH_ID, Launch
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.jobs.launching.steps import Action, Facts
from fleetcrew.kube import times, values
from fleetcrew.kube.labels import CAPACITY_TYPE, INITIALIZED, ZONE
from fleetcrew.kube.pod_spec import PodSpec
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod, PodTemplate
from fleetcrew.model.view import ClusterView
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NodePool
from tests.support import objects
from tests.support.placing import apart, term
from tests.support.provision import HOSTNAME, pool

NOW = 1_800_000_000.0
WORK = Pod(name="work", template=PodTemplate(namespace="a", labels={}, spec=PodSpec()))
OPTED_IN = pool() | {"metadata": {"name": "main", "annotations": {"fleetcrew.io/launch": "true"}}}
ALIKE = {
    "id": "1a",
    "instance_type": "m",
    "labels": {ZONE: "a", CAPACITY_TYPE: "spot"},
    **dict.fromkeys(("taints", "startup_taints"), ()),
    **{name: {} for name in ("capacity", "allocatable", "limits")},
}


def random_case(random):
    """Weighted, so that the few records and facts that allow a removal come up often."""

    def pick(*options):
        return random.choice(options)

    def rarely():
        return random.random() < 0.2

    def moment():
        return pick(NOW - 1, NOW - 30, NOW - 4000, NOW - 4000)

    launch = Launch(
        state=pick("Planned", "Launched", "Registered", "Initialized", "Failed"),
        pool="" if rarely() else "main",
        planned_at=moment(),
        **{name: pick(0, moment()) for name in ("launched_at", "ready_at", "node_lost_at")},
        given_up_at=moment() if rarely() else 0,
        provider_id="" if rarely() else "p",
        **pick({}, {"node": "n", "node_uid": "u"}, {"node": "n", "node_uid": "earlier"}),
        pods=pick(None, (), (WORK.full_name,)),
        removal=pick("", "", "Cordoned", "Deleting"),
        **ALIKE,
    )
    machine = Machine(
        launch_id="1a",
        provider_id="p",
        is_removable=not rarely(),
        is_leaving=rarely(),
        is_gone=rarely(),
    )
    keys = ["fleetcrew.io/removing", "node.cluster.x-k8s.io/uninitialized"]
    keys = [key for key in keys if rarely()] + pick([], ["karpenter.sh/unregistered"])
    spec = {"providerID": "p", "taints": [{"key": key, "effect": "NoSchedule"} for key in keys]}
    labels = pick({}, {LAUNCH_ID: "1a"}, {LAUNCH_ID: "1a", INITIALIZED: "true"})
    node = objects.node("n", labels=labels, spec=spec | {"unschedulable": rarely()})
    node["metadata"] |= {"uid": "u", "creationTimestamp": times.rfc3339(moment())}
    if pick(False, True):
        node = merged(node, nodes.cordon(moment()))
    changes = [
        {"spec": {"unschedulable": None}},
        {"metadata": {"deletionTimestamp": times.rfc3339(NOW)}},
        {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}},
    ]
    for change in changes:
        node = merged(node, change) if rarely() else node
    has_node = not rarely()
    return launch, Facts(
        now=NOW,
        timeouts=steps.Timeouts(300, 900, 300),
        machine=None if rarely() else machine,
        node=values.convert(node, Node) if has_node else None,
        pods=[WORK] if has_node and rarely() else [],
        pending=pick({}, {WORK.full_name: WORK}),
        has_order_joined=not rarely(),
        pool=None if rarely() else values.convert(OPTED_IN, NodePool),
        empty_since=pick(None, moment(), moment()),
        may_disrupt=not rarely(),
        is_order_incomplete=rarely(),
        can_register=not rarely(),
    )


def merged(target, patch):
    target = copy.copy(target)
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        else:
            target[key] = merged(target.get(key, {}), value) if isinstance(value, dict) else value
    return target


def node_after(action, launch, node, *, deletes_nodes):
    match action:
        case Action.STORE:
            return node
        case Action.REGISTER:
            patch = nodes.registration(node, launch.labels_at_registration, ())
        case Action.INITIALIZE:
            patch = nodes.INITIALIZATION
        case Action.CORDON:
            patch = nodes.cordon(NOW)
        case Action.UNCORDON:
            patch = nodes.UNCORDON
        case Action.CONDEMN if deletes_nodes:
            patch = nodes.condemnation(node)
        case Action.CONDEMN:
            return None
    return values.convert(merged(msgspec.to_builtins(node), patch), Node)


def check(launch, facts, step):
    node, action = facts.node, step.action
    if action is Action.DELETE_MACHINE:
        assert launch.removal == "Deleting", "that is stored first"
        assert not facts.pods
        assert node is None or nodes.is_condemned(node) or nodes.awaits_registration(node)
    if action in (Action.CORDON, Action.CONDEMN):
        assert not facts.pods
        assert not nodes.is_protected(node)
        assert facts.may_disrupt or launch.removal == "Deleting"
    if action is Action.CONDEMN:
        assert node.spec.unschedulable
        assert NOW - nodes.cordoned_at(node) >= steps.CORDON_SECONDS
    if action in (Action.FORGET, Action.DELETE_NODE):
        assert facts.machine is None or facts.machine.is_gone
    if launch.removal == "Deleting":
        assert action not in (Action.REGISTER, Action.INITIALIZE, Action.UNCORDON)
        is_replaced = facts.machine and facts.machine.provider_id != launch.provider_id
        assert step.then.removal == "Deleting" or (is_replaced and node)


def walk(launch, facts, *, deletes_nodes):
    """The actions of one sweep, each checked."""
    taken = []
    while step := steps.next_step(launch, facts):
        check(launch, facts, step)
        taken.append(step.action)
        assert len(taken) < 12, taken
        if step.action in (Action.FORGET, Action.DELETE_MACHINE, Action.DELETE_NODE):
            break
        node = node_after(step.action, launch, facts.node, deletes_nodes=deletes_nodes)
        launch, facts = step.then, dataclasses.replace(facts, node=node)
    return taken


@settings(max_examples=10)
@given(st.randoms(use_true_random=True), st.booleans())
def test_every_walk_ends_and_none_harms_a_node_that_is_in_use(random, deletes_nodes):
    seen = set()
    for _ in range(1000):
        seen.update(walk(*random_case(random), deletes_nodes=deletes_nodes))
    assert seen == set(Action), "the cases must reach every action"


@pytest.mark.parametrize(
    ("age", "has_rules", "have_all_joined", "is_registered"),
    [
        (1, True, False, False),
        (1, True, True, True),
        (1, False, False, True),
        (21, True, False, True),
        (-60, True, False, True),
    ],
)
def test_a_node_for_pods_with_rules_waits_a_little_for_the_rest_of_its_order(
    age, has_rules, have_all_joined, is_registered
):
    spec = values.convert(apart(term(HOSTNAME)) if has_rules else {}, PodSpec)
    pod = Pod(name="web", template=PodTemplate(namespace="a", labels={}, spec=spec)).as_pending()
    first = Launch(state="Launched", pool="main", planned_at=NOW, pods=("a/web",), **ALIKE)
    launches = [first, msgspec.structs.replace(first, id="2b", pods=())]
    machines = [Machine(launch_id=each.id, provider_id=each.id) for each in launches]

    def joined(launch):
        taints = [{"key": "karpenter.sh/unregistered", "effect": "NoExecute"}]
        node = objects.node(launch.id, spec={"providerID": launch.id, "taints": taints})
        node["metadata"]["creationTimestamp"] = times.rfc3339(NOW - age)
        return values.convert(node, Node)

    view = ClusterView(nodes=list(map(joined, launches[: 1 + have_all_joined])), pods=[pod])
    inventory = Inventory(machines, view, Offers(), NOW)
    step = steps.next_step(*next(inventory.facts(launches, steps.Timeouts(300, 900, 300), {})))

    assert (step and step.action) == (Action.REGISTER if is_registered else None)

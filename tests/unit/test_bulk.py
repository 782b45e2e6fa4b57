"""Many pods with rules are packed tightly, and their rules still hold."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetcrew.kube import values
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import planner
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NodePool
from fleetcrew.scheduling.options import Options
from tests.support.placing import apart, beside, labelled, provision, spread, term
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

CATALOG = [instance_type("two", 2, 1, zones="abc"), instance_type("big", 20, 5, zones="abc")]


def replicas(name, count, cpu, *, of=None, zones=True, hosts=True):
    rules = (spread(term(ZONE, of or name)) if zones else {}) | (
        apart(term(HOSTNAME, of or name)) if hosts else {}
    )
    return [labelled(f"{name}-{n}", of or name, spec=rules, cpu=cpu) for n in range(count)]


def test_workloads_that_keep_apart_share_large_nodes():
    pods = [pod for app in range(20) for pod in replicas(f"app{app}", 15, "1")]

    plan = provision(pool(), *pods, types=CATALOG)

    assert Counter((n["instanceType"], n["zone"]) for n in plan["nodes"]) == {
        ("big", zone): 5 for zone in "abc"
    }


def test_two_revisions_of_a_workload_keep_apart_from_each_other():
    pods = replicas("old", 6, "1", of="web") + replicas("new", 6, "500m", of="web")

    plan = provision(pool(), *pods, *replicas("plain", 210, "1", hosts=False), types=CATALOG)

    of_web = [sum("plain" not in pod for pod in node["pods"]) for node in plan["nodes"]]
    assert (of_web, plan["totalPrice"]) == ([1] * 12, 60)


def test_many_pods_that_may_choose_their_zone_share_the_nodes_that_others_need():
    in_b = apart(term(HOSTNAME, "db")) | {"nodeSelector": {ZONE: "b"}}
    pods = [labelled(f"db-{n}", "db", spec=in_b, cpu="500m") for n in range(101)]
    pods += replicas("web", 101, "500m", zones=False)
    pods.append(labelled("cache", "cache", spec=beside(term(ZONE, "web")), cpu="500m"))

    plan = provision(pool(), *pods, types=CATALOG)

    assert (plan["totalPrice"], plan["unschedulable"]) == (101, [])


@settings(max_examples=15)
@given(
    workloads=st.lists(
        st.tuples(st.integers(1, 60), st.sampled_from([1, 2, 3]), st.booleans(), st.booleans()),
        min_size=1,
        max_size=8,
    ),
    limit=st.sampled_from([None, 30, 200]),
)
def test_no_node_is_overfull_and_no_rule_or_limit_is_broken(workloads, limit):
    pods = [
        pod
        for app, (count, cpu, zones, hosts) in enumerate(workloads)
        for pod in replicas(f"app{app}", count, str(cpu), zones=zones, hosts=hosts)
    ]

    plan = provision(pool(**{"limits": {"cpu": limit}} if limit else {}), *pods, types=CATALOG)

    sizes = [2 if node["instanceType"] == "two" else 20 for node in plan["nodes"]]
    in_zone, zones = Counter(), {node["zone"] for node in plan["nodes"]}
    for node, size in zip(plan["nodes"], sizes, strict=True):
        apps = Counter(int(pod.removeprefix("default/app")[0]) for pod in node["pods"])
        assert sum(workloads[app][1] * count for app, count in apps.items()) <= size
        assert all(count == 1 for app, count in apps.items() if workloads[app][3])
        in_zone.update({(app, node["zone"]): count for app, count in apps.items()})
    for app in (app for app, each in enumerate(workloads) if each[2] and zones):
        counts = [in_zone[app, zone] for zone in zones]
        assert max(counts) - min(counts) <= 1
    assert in_zone.total() + len(plan["unschedulable"]) == len(pods)
    assert sum(sizes) <= limit if limit else not plan["unschedulable"]


@pytest.mark.parametrize(("is_launch", "too_large"), [(False, 0), (True, 0), (True, 1)])
def test_only_a_launch_leaves_room_for_the_schedulers_own_order(is_launch, too_large):
    pods = [p for app in range(24) for p in replicas(f"app{app}", 15, ("500m", "1500m")[app % 2])]
    pods += replicas("huge", too_large, "100")
    opted_in = pool() | {"metadata": {"name": "a", "annotations": {"fleetcrew.io/launch": "true"}}}
    types = [instance_type(f"c{n}", n, n**0.95, zones="abc") for n in (2, 4, 8, 20)]
    offers = Offers(
        pools=[values.convert(opted_in, NodePool)],
        types=values.convert(types, list[InstanceType]),
        is_launch=is_launch,
    )

    plan = planner.plan(ClusterView.read(Snapshot(pods)), offers, Options())

    fullest = max(node.fill["cpu"] for node in plan.new_nodes if node.candidate.price > 10)
    assert (fullest, len(plan.warnings)) == (0.95 if is_launch else 1, is_launch)
    assert [each.obstacle.reason for each in plan.left_out] == ["InsufficientResources"] * too_large

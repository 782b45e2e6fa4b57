from collections import Counter
from typing import NamedTuple

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import fleetcrew
from tests.support.objects import node, pod
from tests.support.processes import ROOT
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

SMALL, LARGE = instance_type("small", 4, 1, zones="abc"), instance_type("large", 16, 3, zones="abc")


class Size(NamedTuple):
    cpu: int
    gibibytes: int

    def holds(self, *others):
        return all(sum(parts) <= whole for whole, *parts in zip(self, *others, strict=True))


def sizes(most):
    return st.builds(Size, st.integers(1, most), st.integers(1, most))


offers = st.lists(st.tuples(sizes(16), st.integers(1, 30)), min_size=1, max_size=4)


def plan(objects, types=(SMALL, LARGE), **fields):
    return fleetcrew.run("provision", {"objects": objects, "instanceTypes": list(types), **fields})


def catalog(offers):
    return [
        instance_type(str(n), size.cpu, price, size.gibibytes, zones="ab")
        for n, (size, price) in enumerate(offers)
    ]


def sized(name, size, spec=None, app=""):
    made = pod(str(name), spec=spec, cpu=str(size.cpu), memory=f"{size.gibibytes}Gi")
    made["metadata"]["labels"] = {"app": app}
    return made


def apart(app):
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    return {"affinity": {"podAntiAffinity": required}}


def spread(app):
    rule = {"maxSkew": 1, "topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": app}}}
    return {"topologySpreadConstraints": [rule]}


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for n, part in enumerate(rest):
            yield [*rest[:n], [items[0], *part], *rest[n + 1 :]]


@settings(max_examples=60)
@given(st.lists(sizes(8), min_size=1, max_size=6), offers)
def test_a_small_batch_costs_what_the_best_of_all_groupings_does(pods, offers):
    def price(part):
        return min((price for size, price in offers if size.holds(*part)), default=float("inf"))

    result = plan([pool(), *(sized(n, size) for n, size in enumerate(pods))], catalog(offers))

    possible = [size for size in pods if price([size]) < float("inf")]
    best = min((sum(map(price, parts)), len(parts)) for parts in partitions(possible))
    assert (result["totalPrice"], len(result["nodes"])) == best


workloads = st.tuples(sizes(6), st.integers(1, 12), st.sampled_from([None, None, apart, spread]))


@settings(max_examples=80)
@given(
    st.lists(workloads, min_size=1, max_size=5),
    offers,
    st.none() | st.integers(1, 80),
    st.randoms(use_true_random=False),
)
def test_any_plan_is_valid_complete_and_independent_of_order(workloads, offers, limit, dice):
    objects, app_of = [pool(limits={"cpu": str(limit)} if limit else {})], {}
    for app, (size, replicas, rule) in enumerate(workloads):
        for n in range(replicas):
            objects.append(sized(f"{app}-{n}", size, rule and rule(str(app)), str(app)))
            app_of[f"default/{app}-{n}"] = app

    result = plan(objects, catalog(offers))

    placed = [name for new in result["nodes"] for name in new["pods"]]
    assert sorted(placed + [entry["pod"] for entry in result["unschedulable"]]) == sorted(app_of)
    bought, in_zone = 0, Counter()
    for new in result["nodes"]:
        room, apps = offers[int(new["instanceType"])][0], [app_of[name] for name in new["pods"]]
        assert room.holds(*(workloads[app][0] for app in apps))
        assert all(apps.count(app) == 1 for app in apps if workloads[app][2] is apart)
        in_zone.update((app, new["zone"]) for app in apps)
        bought += room.cpu
    assert limit is None or bought <= limit
    for app, (_, _, rule) in enumerate(workloads):
        assert rule is not spread or abs(in_zone[app, "a"] - in_zone[app, "b"]) <= 1
    for entry in result["unschedulable"]:
        size = workloads[app_of[entry["pod"]]][0]
        cpus = [room.cpu for room, _ in offers if room.holds(size)]
        assert entry["reason"] == ("LimitExceeded" if cpus else "InsufficientResources")
        assert all(bought + cpu > limit for cpu in cpus)
    dice.shuffle(objects)
    assert plan(objects, catalog(offers)[::-1]) == result


def test_a_large_batch_mixes_shapes_that_fill_a_node_together():
    pods = [sized(f"cpu-{n}", Size(3, 1)) for n in range(40)]
    pods += [sized(f"memory-{n}", Size(1, 3)) for n in range(40)]

    assert plan([pool(), *pods], [instance_type("square", 4, 1, 4)])["totalPrice"] == 40


def test_existing_room_comes_before_weight_and_weight_before_price():
    only_large = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["large"]}
    heavy = pool("heavy", weight=9, template={"spec": {"requirements": [only_large]}})

    result = plan([pool(), heavy, node("old", cpu="3"), pod("a", cpu="3"), pod("b", cpu="3")])

    assert [len(old["pods"]) for old in result["existingNodes"]] == [1]
    assert [(new["nodePool"], new["price"]) for new in result["nodes"]] == [("heavy", 3)]


def test_the_last_room_goes_to_the_higher_priority():
    pods = [pod("a", cpu="4"), pod("urgent", spec={"priority": 5}, cpu="3")]

    result = plan([pool(limits={"cpu": "4"}), *pods])

    assert [new["pods"] for new in result["nodes"]] == [["default/urgent"]]


def test_daemon_sets_take_their_room_first():
    agent = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}}
    agent["spec"] = {"template": {"spec": pod("", cpu="1")["spec"]}}

    assert plan([pool(), pod("a", cpu="4")])["nodes"][0]["instanceType"] == "small"
    assert plan([pool(), agent, pod("a", cpu="4")])["nodes"][0]["instanceType"] == "large"


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"schedulingGates": [{"name": "wait"}]}, "SchedulingGated"),
        ({"schedulerName": "other"}, "UnsupportedConstraint"),
        (
            {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "gone"}}]},
            "VolumeUnavailable",
        ),
        ({"nodeSelector": {ZONE: "z"}}, "NodeSelectorMismatch"),
    ],
)
def test_a_pod_that_is_left_out_gets_its_reason(spec, reason):
    result = plan([pool(), pod("a", spec=spec, cpu="1")])

    assert ([entry["reason"] for entry in result["unschedulable"]], result["nodes"]) == (
        [reason],
        [],
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"instanceTypes": [SMALL, SMALL]}, "its own `name`"),
        ({"instanceTypes": [instance_type("odd", 1, -1)]}, "odd.*Price"),
        ({"mode": "Launch"}, "only Plan"),
        ({"objects": [pool(weight=101)]}, "weight"),
    ],
)
def test_a_bad_request_names_its_fault(fields, message):
    with pytest.raises(fleetcrew.JobError, match=message) as failure:
        fleetcrew.run("provision", {"objects": [], "instanceTypes": [], **fields})
    assert failure.value.code == "InvalidRequest"


@pytest.mark.parametrize("name", ["nodepool.yaml", "rehearsal.yaml"])
def test_an_example_pool_has_what_karpenters_schema_requires(name):
    example = next(yaml.safe_load_all((ROOT / "config/examples" / name).read_text()))
    spec = example["spec"]["template"]["spec"]

    assert isinstance(spec["requirements"], list)
    assert all(spec["nodeClassRef"][key] for key in ("group", "kind", "name"))
    assert "consolidateAfter" in example["spec"].get("disruption", ["consolidateAfter"])

import json
import subprocess
import sys

import pytest

import fleetcrew
from tests.support import memory
from tests.support.memory import POLICY, names, reasons

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


def node(name, used, *, zone="a", pods="110", time=memory.NOW, **spec):
    made, sample = memory.node(name, used, time)
    made["metadata"]["labels"] = {HOSTNAME: name, ZONE: zone}
    made["status"]["allocatable"]["pods"] = pods
    return [made | {"spec": spec}, sample]


def request(*groups, **fields):
    return {"objects": [item for group in groups for item in group], "policy": POLICY, **fields}


def plan(*groups, **fields):
    result = fleetcrew.run("evict", request(*groups, requireLandingPlace=True, **fields))
    return {report["name"]: report for report in result["nodes"]}


def victims(reports):
    return [name for report in reports.values() for name in names(report["victims"])]


def shy(name, on, key):
    term = {"labelSelector": {"matchLabels": {"app": "shy"}}, "topologyKey": key}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return memory.pod(name, on, 12, spec={"affinity": affinity}, labels={"app": "shy"})


@pytest.mark.parametrize(
    "other",
    [
        [],
        node("other", 78),
        node("other", 10)[:1],
        node("other", 10, time="2026-01-05T09:00:00Z"),
        node("other", 10, unschedulable=True),
        node("other", 10, taints=[{"key": "gpu", "effect": "NoSchedule"}]),
        node("other", 10, pods="0"),
    ],
)
def test_a_pod_is_spared_unless_a_node_would_take_it_and_stay_under_the_threshold(other):
    hot = node("hot", 95) + memory.pod("web", "hot", 12)

    assert reasons(plan(hot, other)["hot"]) == {"web": "NoLandingPlace"}
    assert victims(plan(hot, other, node("cool", 77), node="hot")) == ["web"]
    assert fleetcrew.run("evict", request(hot, other))["victimCount"] == 1


@pytest.mark.parametrize("cool", [node("cool", 70), node("cool", 10, pods="1")])
def test_earlier_victims_count_towards_a_landing_nodes_use_and_room(cool):
    pods = memory.pod("first", "a", 12) + memory.pod("second", "b", 12)

    reports = plan(node("a", 96), node("b", 95), cool, pods)

    assert (victims(reports), reasons(reports["b"])) == (["first"], {"second": "NoLandingPlace"})


def test_a_victim_repels_others_where_it_lands_and_no_longer_where_it_was():
    hot = node("a", 96) + node("b", 95, zone="b")

    by_node = plan(hot, node("cool", 10), shy("first", "a", HOSTNAME), shy("second", "b", HOSTNAME))
    by_zone = plan(hot, node("cool", 10), shy("first", "a", ZONE), shy("second", "b", ZONE))

    assert victims(by_node) == victims(by_zone) == ["first"]


def test_a_pod_that_is_not_needed_after_all_gives_its_place_back():
    pods = memory.pod("large", "a", 20) + memory.pod("enough", "a", 11) + memory.pod("b", "b", 12)

    reports = plan(node("a", 96), node("b", 95), node("cool", 66), pods, strategy="LeastDisruption")

    assert victims(reports) == ["enough", "b"]


def test_numpy_is_loaded_only_for_a_landing_place():
    asked = json.dumps(request(node("hot", 95), memory.pod("web", "hot", 12)))
    code = "import fleetcrew, json, sys; fleetcrew.run('evict', json.loads(sys.argv[1]));"
    code += "sys.exit('numpy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code, asked]).returncode == 0

import json
import re

import pytest

import fleetcrew
from fleetcrew.gateway.page import explanations
from fleetcrew.jobs.status.history import Finding, History, Thresholds
from fleetcrew.stack import sample_fleet
from tests.support import format_one, memory
from tests.support.objects import deployment, node, pod
from tests.support.provision import pool


def explain(kind, result):
    return explanations.explain(kind, json.dumps(result).encode())


@pytest.mark.parametrize(
    ("operation", "answer"),
    [
        ("InterpretHealth", ": not healthy."),
        ("InterpretDependency", ": it depends on 0 objects."),
        ("InterpretReplica", ": 1 replica, each of cpu 1."),
        ("ReviseReplica", "."),
    ],
)
def test_an_interpretation_names_its_rule_and_its_answer(operation, answer):
    request = {"operation": operation, "object": deployment(cpu="1"), "replicas": 2}

    explained = explain("interpret", fleetcrew.run("interpret", request))

    assert explained.headline == f"{operation}, by the built-in rule{answer}"


@pytest.mark.parametrize(
    ("mode", "headline"),
    [
        ("DryRun", "Dry run: 1 pod would go from hot. Nothing was evicted."),
        ("Evict", "Evicted 1 pod from hot."),
    ],
)
def test_an_eviction_says_whether_it_was_real_and_whether_it_was_enough(mode, headline):
    objects = [*memory.node("hot", 95), *memory.pod("small", "hot", 2), *memory.node("cool", 5)]
    plan = fleetcrew.run("evict", {"objects": objects, "policy": memory.POLICY, "now": memory.NOW})

    explained = explain("evict", plan | {"mode": mode})

    assert (explained.headline, explained.concern) == (headline, "short of the target")
    assert "so 10 GiB must go. Chosen: batch/small, holding 2 GiB." in explained.lines[0]
    assert explained.lines[1].startswith("cool (BelowThreshold): ")


def test_a_launch_names_its_failures_and_the_pods_that_it_left_out():
    objects = [pool(), pod("small", cpu="1"), pod("huge", cpu="99")]
    plan = fleetcrew.run("provision", {"objects": objects, "instanceTypes": sample_fleet.catalog()})
    launch = {"id": "a", "state": "Launched", "providerID": None, "error": None}
    failed = launch | {"state": "Failed", "error": {"code": "Retryable", "message": "no answer"}}

    explained = explain("provision", plan | {"launches": [failed]})

    assert explained.headline == (
        "Launch for 2 pending pods: 0 on existing nodes, 2 unplaced. Nodes ordered: 1 Failed."
    )
    assert explained.lines[0].startswith("1 pod unplaced. InsufficientResources: needs cpu 99")
    assert explained.lines[1] == "1 node failed. Retryable: no answer"
    launched = explain("provision", plan | {"launches": [launch]})
    assert "1 on 1 new node for 0.2000 USD an hour, 1 unplaced." in launched.headline


def test_a_fit_says_why_replicas_wait_and_how_many_could_preempt():
    objects = [pool(), node("full", cpu="1")]
    request = {"workload": deployment(cpu="2"), "instanceTypes": sample_fleet.catalog()}
    result = fleetcrew.run("fit", {"objects": objects} | request)

    lines = explain("fit", result | {"byPreemption": 1}).lines

    assert lines[0] == "By preempting pods of lower priority, 1 more would run today."
    assert lines[1] == f"1 do not run today: {result['whyPending'][0]['message']}."


@pytest.mark.parametrize("kind", ["estimate", "provision", "fit"])
def test_a_result_of_another_release_is_explained_with_its_warnings(kind):
    earlier = format_one.read("snapshot-results.json")[kind]["result"]

    explained = explain(kind, earlier | {"warnings": ["Mind this."], "forecast": 3})

    assert explained.headline == explain(kind, earlier).headline != "Succeeded."
    assert explained.lines[-1] == "Mind this."


def test_the_faults_of_a_large_fleet_are_not_lost_among_its_answers():
    healthy = fleetcrew.run("status", {"objects": [node("a")]})
    probe = Finding(False, "ClusterNotReachable", "refused")
    down = History().after_probe(probe, 1, Thresholds(0, 0)).result().as_builtins()
    parts = [{"name": f"c{number:02}", "result": healthy} for number in range(38)]
    parts += [
        {"name": "down", "result": down},
        {"name": "lost", "error": {"code": "Timeout", "message": "x" * 10_000}},
    ]

    explained = explain("status", {"clusters": parts})

    assert explained.headline == "38 of 40 clusters answered."
    assert explained.concern == "1 not ready, 1 failed"
    assert explained.lines[0] == "down: Not ready. ClusterNotReachable: refused"
    assert explained.lines[-2] == "… and 29 more."
    assert explained.lines[-1].startswith("lost failed. Timeout: xxx")
    assert len(explained.lines[-1]) < 1000


def fleet_fit(**objects_by_cluster):
    request = {"workload": deployment(cpu="2"), "instanceTypes": sample_fleet.catalog()}
    parts = [
        {"name": name, "result": fleetcrew.run("fit", request | {"objects": objects})}
        for name, objects in objects_by_cluster.items()
    ]
    return explain("fit", {"clusters": parts})


def test_a_fit_that_places_nothing_anywhere_has_no_best_cluster():
    tainted = node("a") | {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}

    explained = fleet_fit(east=[tainted], west=[tainted])

    assert explained.headline == "2 of 2 clusters answered. None of them has room."
    assert explained.concern == "nothing fits"
    assert re.match(r"east: Of 1 replica, .* 1 unplaced\. \w+: ", explained.lines[0])


def test_a_fleets_fit_names_the_workload_and_what_to_buy():
    explained = fleet_fit(east=[], west=[pool()])

    assert (explained.subject, explained.concern) == ("default/Deployment/web", "")
    assert "Best is west." in explained.headline
    assert re.match(r"west: .* Buy 1 . \S+ \(on-demand", explained.lines[0])


@pytest.mark.parametrize("kind", ["forecast", "status", "fit"])
def test_an_unknown_kind_or_shape_gives_its_short_fields(kind):
    explained = explain(kind, {"days": 3, "curve": [0] * 1000, "clusters": 2})

    assert (explained.headline, explained.lines) == ("Succeeded.", ["days: 3", "clusters: 2"])

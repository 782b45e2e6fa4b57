"""Each kind's result is what its type declares and the OpenAPI schema publishes."""

import random

import jsonschema_rs
import msgspec
import pytest

import fleetcrew
from fleetcrew.gateway import app
from fleetcrew.jobs.status.history import Finding, History, Thresholds
from fleetcrew.runs import kinds
from fleetcrew.stack import sample_fleet
from tests.support import format_one, memory, numa, random_clusters
from tests.support.objects import deployment, node, pod
from tests.support.provision import pool

EARLIER = format_one.read("snapshot-results.json")
FOR_SALE = {"instanceTypes": sample_fleet.catalog()}
RUNNING = random_clusters.draw(random.Random(3)).objects()
WORKLOAD = deployment(replicas=5, spec={"serviceAccountName": "web"}, cpu="3")
OPERATIONS = ("InterpretReplica", "InterpretStatus", "InterpretHealth", "InterpretDependency")
MACHINES = [numa.machine("a", 8, 8), numa.machine("b", 8, 8), numa.machine("full", 1, 1)]
REQUESTS = [
    *(
        (kind, {"objects": [format_one.read("snapshot.json")]} | each["request"])
        for kind, each in EARLIER.items()
    ),
    ("status", {"objects": [node("a"), node("full", pods="0")]}),
    ("estimate", {"objects": [node("a"), node("small", cpu="1")], "workload": WORKLOAD}),
    *(("interpret", {"operation": name, "object": WORKLOAD}) for name in OPERATIONS),
    ("interpret", {"operation": "InterpretReplica", "object": deployment()}),
    ("interpret", {"operation": "ReviseReplica", "object": WORKLOAD, "replicas": 1}),
    (
        "evict",
        {
            "objects": [*memory.node("hot", 95), *memory.pod("large", "hot", 20)],
            "policy": memory.POLICY,
            "now": memory.NOW,
        },
    ),
    (
        "hints",
        {
            "objects": [],
            "machines": MACHINES,
            "nodeNames": ["a", "full", "unknown"],
            "pod": numa.pod(4),
            "showRoom": True,
        },
    ),
    ("provision", {"objects": [pool(), pod("a", cpu="1"), pod("huge", cpu="99")], **FOR_SALE}),
    ("fit", {"objects": [pool(), node("a")], "workload": WORKLOAD, **FOR_SALE}),
    ("fit", {"objects": [node("a")], "workload": WORKLOAD}),
    ("usage", {"objects": [node("a"), pod("p", "a", cpu="1")]}),
    ("usage", {"objects": [node("a")], "by": "node"}),
    ("check", {"objects": [pool(), node("a")], "manifests": [WORKLOAD], **FOR_SALE}),
    ("check", {"objects": [], "manifests": [WORKLOAD]}),
    ("drill", {"objects": RUNNING, "each": "node", "how": "Drain"}),
    ("consolidate", {"objects": RUNNING, "instanceTypes": random_clusters.CATALOG}),
]


@pytest.fixture(scope="module")
def document():
    return app.build(services=None).openapi()


def check(document, kind, result):
    published = document["paths"][f"/v1/jobs/{kind}"]["post"]["x-result"]
    jsonschema_rs.validate(published | {"components": document["components"]}, result)


def test_every_kind_has_an_example():
    assert {kind for kind, _ in REQUESTS} == set(kinds.NAMES)


@pytest.mark.parametrize(("kind", "asked"), REQUESTS, ids=[kind for kind, _ in REQUESTS])
def test_a_result_suits_its_schema_and_its_type_holds_all_of_it(document, kind, asked):
    result = fleetcrew.run(kind, asked)

    check(document, kind, result)
    assert msgspec.to_builtins(msgspec.convert(result, kinds.named(kind).result)) == result


@pytest.mark.parametrize("kind", EARLIER)
def test_a_result_of_the_first_release_suits_the_schema(document, kind):
    check(document, kind, EARLIER[kind]["result"])


def test_a_live_status_and_a_launch_suit_their_schemas(document):
    stored = format_one.read("redis.json")["keys"]["fleetcrew:status:east"]["value"]
    history = msgspec.json.decode(stored, type=History)
    probe, later = Finding(False, "ClusterNotReachable", "refused"), history.observed_at + 1
    launch = {"id": "a", "state": "Launched", "providerID": "kwok://a", "error": None}

    status = history.after_probe(probe, later, Thresholds(0, 0)).result()
    check(document, "status", status.as_builtins())
    check(document, "provision", EARLIER["provision"]["result"] | {"launches": [launch]})


def test_the_schema_refuses_a_result_of_the_wrong_shape(document):
    with pytest.raises(jsonschema_rs.ValidationError):
        check(document, "hints", {"nodes": [{"name": "a"}]})


def test_equal_nodes_share_their_hints_so_that_a_large_result_stays_small():
    request = {"objects": [], "machines": MACHINES, "pod": numa.pod(4)}

    a, b, full = fleetcrew.run("hints", request)["nodes"]

    assert b == a | {"name": "b"}
    assert b["containers"] is a["containers"]
    assert (a["fits"], full["fits"]) == (True, False)

"""Where pods run on today's nodes."""

import pytest

import fleetcrew
from tests.support.objects import container, node, pod
from tests.support.placing import (
    REQUIRED,
    apart,
    app,
    beside,
    fit,
    host,
    labelled,
    named,
    provision,
    running,
    spread,
    term,
    where,
)
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

THREE = [host("a1", "a"), host("a2", "a"), host("b1", "b")]
CATALOG = [instance_type("four", 4, 1)]


def listening(**port):
    return {"containers": [container() | {"ports": [port]}]}


@pytest.mark.parametrize(
    ("theirs", "count"),
    [
        (listening(hostPort=80), 0),
        (listening(hostPort=80, hostIP="10.0.0.1"), 0),
        (listening(hostPort=80, hostIP="10.0.0.2"), 1),
        (listening(hostPort=80, protocol="UDP"), 1),
        (listening(containerPort=80), 1),
        (listening(containerPort=80) | {"hostNetwork": True}, 0),
    ],
)
def test_a_host_port_is_taken_once_for_each_protocol_and_address(theirs, count):
    ours = app(2, listening(hostPort=80, hostIP="10.0.0.1"))

    assert running(ours, host("a"), pod("other", "a", spec=theirs)) == count


def test_affinity_follows_a_bound_pod_into_its_domain():
    database = labelled("db", "db", "a2")

    assert running(app(20, beside(term(ZONE, "db")), cpu="1"), *THREE, database) == 8
    assert running(app(20, beside(term(HOSTNAME, "db")), cpu="1"), *THREE, database) == 4
    assert running(app(20, beside(term(ZONE, "db")), cpu="1"), *THREE) == 0


def test_the_first_of_pods_that_want_each_other_takes_the_emptiest_node_and_that_is_said():
    nodes = host("a", cpu="4"), host("b", cpu="8"), pod("busy", "a", cpu="2")

    result = fit(app(20, beside(term(HOSTNAME)), cpu="1"), *nodes)

    assert result["onExistingNodes"] == 8
    assert "depends on which nodes" in result["warnings"][0]


def test_a_matching_pod_on_a_node_without_the_key_does_not_hold_the_first_pod_back():
    stray = node("bare"), labelled("old", "web", "bare")

    assert running(app(2, beside(term(ZONE))), host("a"), *stray) == 2


@pytest.mark.parametrize(("tier", "count"), [("web", 0), ("secure", 1)])
def test_a_bound_pods_anti_affinity_selects_namespaces_by_their_labels(tier, count):
    rule = apart(term(HOSTNAME, namespaceSelector={"matchLabels": {"tier": "web"}}))
    keeper = pod("keeper", "a", "vault", rule)

    assert (
        running(app(1), host("a"), keeper, named("Namespace", "default", {"tier": tier})) == count
    )


def test_a_namespace_selector_without_namespaces_is_warned_of():
    rule = apart(term(HOSTNAME, namespaceSelector={"matchLabels": {"tier": "web"}}))

    assert "namespaceSelector" in fit(app(1, rule), host("a"))["warnings"][0]


@pytest.mark.parametrize(
    ("more", "count"),
    [
        ({}, 9),
        ({"maxSkew": 2}, 10),
        ({"minDomains": 2}, 9),
        ({"minDomains": 3}, 2),
        ({"labelSelector": {}}, 12),
    ],
)
def test_a_spread_stops_at_its_skew_above_the_fullest_zone(more, count):
    assert running(app(20, spread(term(ZONE, **more)), cpu="1"), *THREE) == count


@pytest.mark.parametrize(("policy", "count"), [("Ignore", 1), ("Honor", 4)])
def test_a_tainted_node_is_an_empty_domain_unless_taints_are_honoured(policy, count):
    tainted = host("b", "b", spec={"taints": [{"key": "gpu", "effect": "NoSchedule"}]})
    workload = app(4, spread(term(ZONE, nodeTaintsPolicy=policy)))

    assert running(workload, host("a", "a"), tainted) == count


def test_a_spread_counts_neither_terminating_pods_nor_other_revisions():
    nodes = host("a", "a"), host("b", "b", pods="0")
    old = labelled("old", "web", "a")
    old["metadata"]["labels"]["pod-template-hash"] = "old"
    leaving = old | {"metadata": old["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}}
    by_revision = spread(term(ZONE, matchLabelKeys=["pod-template-hash"]))

    assert running(app(2, spread(term(ZONE))), *nodes, old) == 0
    assert running(app(2, spread(term(ZONE))), *nodes, leaving) == 1
    assert running(app(2, by_revision), *nodes, old) == 1


def nominated(to, priority=0, cpu="3"):
    return pod("next", spec={"priority": priority}, cpu=cpu) | {"status": {"nominatedNodeName": to}}


def test_a_nominated_pod_holds_its_room_against_pods_of_no_higher_priority():
    assert running(app(4, cpu="1"), host("a"), nominated("a")) == 1
    assert running(app(4, cpu="1"), host("a"), nominated("a", priority=-1)) == 4


@pytest.mark.parametrize(
    "cluster",
    [
        [],
        [host("a", spec={"unschedulable": True})],
        [host("a"), pod("as-important", "a", cpu="2")],
    ],
)
def test_a_pod_nominated_to_a_node_that_cannot_take_it_is_pending(cluster):
    [new] = provision(pool(), nominated("a"), *cluster, types=CATALOG)["nodes"]

    assert new["pods"] == ["default/next"]


def test_a_pod_that_waits_for_its_victims_to_go_buys_nothing():
    victim = pod("victim", "a", spec={"priority": -1}, cpu="4")

    assert provision(pool(), nominated("a"), host("a"), victim, types=CATALOG)["nodes"] == []


@pytest.mark.parametrize(
    "state",
    [
        {"spec": {"unschedulable": True}},
        {"status": host("a")["status"] | {"conditions": [{"type": "Ready", "status": "False"}]}},
    ],
)
@pytest.mark.parametrize("tolerations", [[], [{"operator": "Exists"}]])
def test_estimate_and_fit_agree_on_which_nodes_take_pods(state, tolerations):
    needs = {"resourceRequest": {"cpu": "1"}, "nodeClaim": {"tolerations": tolerations}}
    objects, workload = [host("a") | state], app(9, {"tolerations": tolerations}, cpu="1")

    def estimated(**request):
        return fleetcrew.run("estimate", {"objects": objects, **request})["maxReplicas"]

    assert running(workload, *objects) == estimated(replicaRequirements=needs)
    assert running(workload, *objects) == estimated(workload=workload)


def test_a_pod_runs_only_on_its_operating_system():
    nodes = host("a"), host("b", labels={"kubernetes.io/os": "windows"}, cpu="1")

    assert running(app(9, {"os": {"name": "windows"}}, cpu="1"), *nodes) == 1


def test_a_term_that_cannot_be_read_matches_nothing_and_costs_only_its_pod():
    odd, fine = where("cuda", "Gt", "11.8"), where(ZONE, "In", "a")
    either = {"nodeSelectorTerms": odd["nodeSelectorTerms"] + fine["nodeSelectorTerms"]}
    pods = [
        pod(name, spec={"affinity": {"nodeAffinity": {REQUIRED: required}}})
        for name, required in {"odd": odd, "either": either}.items()
    ]

    result = provision(host("a"), *pods)

    [left_out] = result["unschedulable"]
    assert result["existingNodes"] == [{"name": "a", "pods": ["default/either"]}]
    assert "'cuda': Gt needs exactly one integer" in left_out["message"]


def test_the_answer_counts_the_nodes_that_each_filter_removes():
    nodes = [host("small", labels={"disk": "ssd"}), host("b"), host("c")]
    workload = app(1, {"nodeSelector": {"disk": "ssd"}}, **{"example.com/gpu": "1"})

    result = fit(workload, *nodes)

    why = (
        "0/3 nodes are available: 2 do not match its nodeSelector, "
        "1 have insufficient example.com/gpu"
    )
    assert result["unplaced"][0]["message"].endswith(why)
    assert result["whyPending"] == [
        {"pods": 1, "first": "default/deployment-web-0", "message": why}
    ]


def spare(name, on, of="spare", priority=-10):
    return labelled(name, of, on, spec={"priority": priority}, cpu="2")


def test_preemption_takes_only_pods_of_lower_priority_and_is_no_part_of_the_sum():
    result = fit(
        app(9, cpu="1"), host("a", cpu="5"), spare("low", "a"), spare("peer", "a", priority=0)
    )

    assert (result["onExistingNodes"], result["byPreemption"]) == (1, 2)
    assert result["unplaced"][0]["replicas"] == 8


def test_preemption_cannot_clear_a_zone_by_victims_on_two_nodes():
    workload = app(1, apart(term(ZONE, "spare")))

    assert fit(workload, *THREE[:2], spare("x", "a1"))["byPreemption"] == 1
    assert fit(workload, *THREE[:2], spare("x", "a1"), spare("y", "a2"))["byPreemption"] == 0

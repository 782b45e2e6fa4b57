import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fleetcrew
from fleetcrew.jobs.drill import adding
from tests.support import processes, random_clusters
from tests.support.placing import (
    apart,
    budget,
    host,
    labelled,
    named,
    replica,
    spread,
    term,
    zonal_claim,
)
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

GROUP = "eks.amazonaws.com/nodegroup"
ZONES = [host("a1", "a"), host("b1", "b"), host("c1", "c")]
ZONE_A = {"zone": "a"}


def drill(*objects, **request):
    return fleetcrew.run("drill", {"objects": list(objects), **request})


def scenario(*objects, lose=ZONE_A, **request):
    [only] = drill(*objects, lose=lose, **request)["scenarios"]
    return only


def stranded(found):
    return [
        (e["workload"].split("/")[2], e["pods"], e["left"], e["reason"]) for e in found["stranded"]
    ]


def one_in_each_zone(name="web", spec=None, **more):
    return [
        replica(f"{name}-{n}", f"{zone}1", spec, cpu="1", **more) for n, zone in enumerate("abc")
    ]


@pytest.mark.parametrize(
    ("how", "policy", "verdict"),
    [
        ("Failure", "Ignore", "Degraded"),
        ("Drain", "Ignore", "Degraded"),
        ("Removal", "Ignore", "Recovers"),
        ("Failure", "Honor", "Recovers"),
        ("Drain", "Honor", "Recovers"),
    ],
)
def test_a_lost_zone_holds_a_spread_back_while_its_nodes_count(how, policy, verdict):
    pods = one_in_each_zone(spec=spread(term(ZONE, nodeTaintsPolicy=policy)))

    assert scenario(*ZONES, *pods, how=how)["verdict"] == verdict


def test_a_terminating_pod_on_a_failed_node_still_repels_its_replacement():
    cluster = [host("a1"), host("a2"), replica("web-0", "a1", apart(term(ZONE)))]
    lose = {"nodes": ["a1"]}

    assert stranded(scenario(*cluster, lose=lose)) == [("web", 1, 0, "TopologyConflict")]
    assert scenario(*cluster, lose=lose, how="Removal")["verdict"] == "Recovers"


def test_some_pods_wait_for_a_failed_node_but_not_for_a_removed_one():
    volumes, mount = zonal_claim("solo", None, "ReadWriteOncePod")
    cluster = [
        *ZONES,
        *volumes,
        *one_in_each_zone("db", kind="StatefulSet"),
        replica("loyal-0", "a1", {"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}),
        replica("solo-0", "a1", mount),
    ]

    assert stranded(scenario(*cluster)) == [
        ("loyal", 1, 0, "WaitsForNode"),
        ("solo", 1, 0, "WaitsForNode"),
        ("db", 1, 2, "WaitsForNode"),
    ]
    assert scenario(*cluster, how="Removal")["rescheduled"] == 3


def test_an_ephemeral_volume_does_not_tie_its_pod_to_a_zone():
    volumes, _ = zonal_claim("web-0-scratch", "a")
    pod = replica("web-0", "a1", {"volumes": [{"name": "scratch", "ephemeral": {}}]})

    assert scenario(*ZONES, *volumes, pod)["verdict"] == "Recovers"


@pytest.mark.parametrize(("policy", "pods"), [("OrderedReady", 2), ("Parallel", 1)])
def test_an_ordered_stateful_set_makes_no_pod_after_a_stranded_one(policy, pods):
    volumes, mount = zonal_claim("data", "a")
    owner = named("StatefulSet", "db", spec={"podManagementPolicy": policy})
    members = [replica(f"db-{n}", "a1", spec, "StatefulSet") for n, spec in ((9, mount), (10, {}))]

    found = scenario(*ZONES, *volumes, owner | {"apiVersion": "apps/v1"}, *members, how="Removal")

    assert stranded(found) == [("db", pods, 2 - pods, "VolumeAffinityMismatch")]


def test_a_pod_of_higher_priority_preempts_the_fewest_and_says_whom():
    cluster = [
        *ZONES[:2],
        replica("api-0", "a1", {"priority": 100}, cpu="2"),
        replica("batch-0", "b1", {"priority": 1}, cpu="2"),
        replica("cache-0", "b1", {"priority": 5}, cpu="2"),
    ]

    found = scenario(*cluster)

    assert (found["verdict"], found["rescheduled"], found["onNewNodes"]) == ("NeedsNodes", 1, 0)
    assert found["preempted"] == [
        {"workload": "default/ReplicaSet/batch", "pods": 1, "by": ["default/ReplicaSet/api"]}
        | {"stranded": 0, "left": 1}
    ]


def test_a_preempted_pod_that_nothing_makes_again_is_an_outage():
    victim = labelled("tool", "tool", "b1", cpu="4")

    found = scenario(*ZONES[:2], replica("api-0", "a1", {"priority": 9}, cpu="2"), victim)

    assert (found["verdict"], found["stranded"]) == ("Outage", [])


def test_a_drain_names_the_budgets_and_pods_that_block_it():
    cluster = [
        *ZONES,
        *one_in_each_zone("fine"),
        budget("fine", maxUnavailable="1%"),
        replica("all-0", "a1"),
        budget("all", minAvailable="100%"),
        replica("twice-0", "a1"),
        *(budget("twice", name, maxUnavailable=1) for name in "xy"),
        replica("shy-0", "a1", annotations={"karpenter.sh/do-not-disrupt": "true"}),
    ]

    found = scenario(*cluster, how="Drain")

    assert found["verdict"] == "Degraded"
    assert [(each["name"], each["reason"]) for each in found["blockers"]] == [
        ("default/Pod/shy-0", "OptedOut"),
        ("default/Pod/twice-0", "DisruptionBudget"),
        ("default/PodDisruptionBudget/all", "DisruptionBudget"),
    ]
    assert scenario(*cluster, how="Removal")["blockers"] == []


@pytest.mark.parametrize("planned", [0, 1000])
@pytest.mark.parametrize(
    "lose", [{"nodeGroup": "cheap"}, {"nodeSelector": {GROUP: "cheap"}}, {"zone": "a"}]
)
def test_new_nodes_come_from_outside_what_is_lost(lose, planned, monkeypatch):
    monkeypatch.setattr(adding, "_PODS_PLANNED", planned)
    nodes = [host("a1", "a", {GROUP: "cheap"}), host("b1", "b", {GROUP: "dear"}, cpu="8")]
    pods = [replica("web-0", "a1", cpu="3"), replica("big-0", "b1", cpu="8")]

    found = scenario(*nodes, *pods, lose=lose)

    assert [(each["nodePool"], each["count"]) for each in found["newNodes"]] == [("dear", 1)]


@pytest.mark.parametrize("planned", [0, 1000])
def test_a_pools_limits_strand_what_they_cut_off(planned, monkeypatch):
    monkeypatch.setattr(adding, "_PODS_PLANNED", planned)
    pods = [replica(f"web-{n}", "a1", cpu="2") for n in range(2)]
    catalog = [instance_type("small", 2, 0.1, zones="ab")]

    found = scenario(host("a1"), pool(limits={"cpu": "2"}), *pods, instanceTypes=catalog)

    assert (found["onNewNodes"], stranded(found)) == (1, [("web", 1, 1, "LimitExceeded")])


def test_recovers_has_a_warning_only_where_the_order_could_matter():
    def warnings(cpu):
        nodes = [host("a1", cpu="6"), host("b1", "b", cpu=cpu), host("c1", "c", cpu=cpu)]
        pods = [replica(f"{n}-{i}", "a1", cpu=c) for n, c in (("x", "1"), ("y", "2")) for i in "01"]
        result = drill(*nodes, *pods, lose=ZONE_A)
        return result["verdict"], result["warnings"]

    assert "kube-scheduler could leave pods out after losing zone a" in warnings("3")[1][0]
    assert warnings("5") == ("Recovers", [])


def test_what_is_not_modelled_is_named():
    control = {"node-role.kubernetes.io/control-plane": ""}
    nodes = [host(f"a{n}", labels=control) for n in range(4)]
    quota = named("ResourceQuota", "team", spec={"hard": {"pods": "1"}})
    pods = [replica("web-0", "a0"), replica("odd-0", "a0", {"schedulerName": "volcano"})]

    said = " ".join(drill(*nodes, quota, *pods, lose={"nodes": ["a0", "a1", "a2"]})["warnings"])

    for sign in (
        "odd have constraints",
        "quota of the namespace",
        "evicts slowly",
        "control plane",
    ):
        assert sign in said


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"lose": {"nodes": ["a2"]}}, "lose.nodes: 'a2' names no node"),
        ({"lose": {"nodeSelector": {"x": "y"}}}, "matches no node"),
        ({"lose": {"zone": "a", "nodeGroup": "b"}}, "exactly one"),
        ({"lose": {}}, "exactly one"),
        ({"lose": ZONE_A, "each": "node"}, "only one of `lose` and `each`"),
        ({"lose": {"cluster": True}}, "a snapshot"),
        ({"into": ["west"]}, "into: goes only with"),
    ],
)
def test_a_question_without_a_meaning_is_refused(request_, cause):
    with pytest.raises(fleetcrew.JobError, match=cause) as refusal:
        drill(*ZONES, **request_)

    assert refusal.value.code == "InvalidRequest"


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from(["Failure", "Removal", "Drain"]))
def test_each_scenario_is_the_same_as_if_it_were_asked_alone(seed, how):
    objects = random_clusters.draw(random.Random(seed)).objects()

    for each in drill(*objects, each="node", how=how)["scenarios"]:
        alone = scenario(*objects, lose={"nodes": [each["name"].split()[1]]}, how=how)
        assert alone == each
        lost = sum(entry["pods"] for entry in each["stranded"])
        assert each["displaced"] == each["rescheduled"] + each["onNewNodes"] + lost


def test_the_command_leads_with_what_is_down_and_says_what_would_help(tmp_path):
    volumes, mount = zonal_claim("data", "a")
    pods = [replica("db-0", "a1", mount), *one_in_each_zone(spec=apart(term(HOSTNAME)))]
    (path := tmp_path / "cluster.json").write_text(json.dumps([*ZONES, *volumes, *pods]))

    def command(*arguments):
        return processes.fleetcrew("drill", "--snapshot", path, *arguments)

    done = command()

    assert done.returncode == 3
    first = "Outage in snapshot. Losing zone a takes down 1 workload: default/ReplicaSet/db.\n"
    assert done.stdout.startswith(first)
    assert "Use a volume that several zones reach" in done.stdout
    assert "Add 1 node of 4cpu-16Gi in zone a, for an estimated" in done.stdout
    assert command("--zone", "b").returncode == 0
    assert command("--zone", "b", "--fail-on", "needs-nodes").returncode == 3
    assert command("--zone", "b", "--each", "node").returncode == 2

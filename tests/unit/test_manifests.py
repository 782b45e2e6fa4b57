"""From a manifest to pods."""

import pytest

import fleetcrew
from tests.support.objects import pod
from tests.support.placing import apart, app, fit, host, provision, running, split
from tests.support.provision import HOSTNAME, instance_type, pool

NODES = host("a"), host("b")
TEMPLATE = app(1, cpu="1")["spec"]["template"]
HERD = app(3, cpu="1") | {"apiVersion": "example.com/v1alpha1", "kind": "Herd"}


def manifest(version, kind, **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}


@pytest.mark.parametrize(
    ("workload", "replicas"),
    [
        (pod("web", "elsewhere", cpu="1") | {"status": {"phase": "Succeeded"}}, 1),
        (manifest("v1", "ReplicationController", replicas=3, template=TEMPLATE), 3),
        (manifest("apps/v1", "ReplicaSet", template=TEMPLATE), 1),
        (manifest("apps/v1", "StatefulSet", replicas=3, template=TEMPLATE), 3),
        (
            manifest(
                "batch/v1",
                "CronJob",
                jobTemplate={"spec": {"parallelism": 2, "template": TEMPLATE}},
            ),
            2,
        ),
    ],
)
def test_every_job_makes_the_same_pods_of_a_manifest(workload, replicas):
    estimated = fleetcrew.run("estimate", {"objects": list(NODES), "workload": workload})

    assert split(fit(workload, *NODES)) == (replicas, 0, {})
    assert provision(*NODES, manifests=[workload])["summary"]["onExistingNodes"] == replicas
    assert estimated["maxReplicas"] == 8


@pytest.mark.parametrize(
    ("kind", "outer", "label"),
    [
        ("StatefulSet", {}, "apps.kubernetes.io/pod-index"),
        ("StatefulSet", {}, "statefulset.kubernetes.io/pod-name"),
        ("Job", {"parallelism": 3}, "batch.kubernetes.io/controller-uid"),
        (
            "Job",
            {"parallelism": 3, "completionMode": "Indexed"},
            "batch.kubernetes.io/job-completion-index",
        ),
    ],
)
def test_pods_carry_the_labels_of_their_controller(kind, outer, label):
    selector = {"matchExpressions": [{"key": label, "operator": "Exists"}]}
    workload = app(
        3, apart({"topologyKey": HOSTNAME, "labelSelector": selector}), kind, outer=outer
    )
    workload["apiVersion"] = "batch/v1" if kind == "Job" else "apps/v1"

    assert running(workload, *NODES) == 2


def test_objects_with_one_generate_name_are_as_many_pods():
    generated = pod("") | {"metadata": {"generateName": "run-"}}

    [existing] = provision(host("a"), manifests=[generated, generated])["existingNodes"]

    assert existing["pods"] == ["default/run-0", "default/run-1"]


def test_a_daemon_set_is_a_pod_for_each_node_that_it_selects_and_names_those_without_room():
    tainted = host("c", spec={"taints": [{"key": "gpu", "effect": "NoSchedule"}]})
    cordoned = host("d", spec={"unschedulable": True})
    cluster = *NODES, tainted, cordoned, pod("big", "b", cpu="4")
    agent = app(None, kind="DaemonSet", cpu="1")

    result = fit(agent, *cluster)

    assert (result["replicas"], result["onExistingNodes"]) == (3, 2)
    assert [(e["reason"], e["nodes"]) for e in result["unplaced"]] == [
        ("InsufficientResources", ["b"])
    ]
    assert "insufficient cpu: b" in provision(*cluster, manifests=[agent])["warnings"][0]


def test_a_daemon_set_that_runs_already_needs_no_second_pod():
    agent, own = app(None, kind="DaemonSet", cpu="3"), pod("web-x", "a", cpu="3")
    own["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "web"}]

    assert split(fit(agent, host("a"), agent, own)) == (1, 0, {})


def test_a_template_with_a_node_name_runs_only_there_and_past_any_cordon():
    nodes = host("a", spec={"unschedulable": True}), host("b")

    assert running(app(9, {"nodeName": "a"}, cpu="1"), *nodes) == 4


def test_a_workload_that_nothing_explains_is_named():
    priced = provision(pool(), types=[instance_type("four", 4, 1)], manifests=[HERD, app(1)])

    assert "Herd web" in priced["warnings"][0]
    assert "Herd web" in fit(app(1), *NODES, manifests=[HERD])["warnings"][0]
    with pytest.raises(fleetcrew.JobError, match="no customization explains Herd web"):
        provision(pool(), manifests=[HERD])


def test_a_version_that_is_no_longer_served_is_refused_by_name():
    old = app(3) | {"apiVersion": "extensions/v1beta1"}

    with pytest.raises(fleetcrew.JobError, match="'extensions/v1beta1' is not served; use apps/v1"):
        provision(pool(), manifests=[old, app(1, name="other")])


@pytest.mark.parametrize("kind", ["limitrange", "LimitRange.", "\uff2cimitRange"])
def test_a_misspelt_kind_is_refused_by_name(kind):
    misspelt = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "bounds"}}

    with pytest.raises(fleetcrew.JobError, match="did you mean 'LimitRange'"):
        provision(pool(), manifests=[misspelt, app(1)])

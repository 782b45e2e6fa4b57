"""What `check` makes of a release, and of what an earlier one has left in the cluster."""

import copy
import json

import pytest

import fleetcrew
from fleetcrew.kube import redaction
from tests.support.placing import app, host, labelled
from tests.support.provision import instance_type, pool


def check(manifests, *objects, **request):
    return fleetcrew.run("check", {"manifests": manifests, "objects": list(objects), **request})


def running(workload, count, on="a"):
    name, kind = workload["metadata"]["name"], workload["kind"]
    owner = {"kind": "ReplicaSet", "name": f"{name}-1"} if kind == "Deployment" else {}
    pods = [labelled(f"{name}-{n}", name, on) for n in range(count)]
    for pod in pods:
        pod["metadata"]["ownerReferences"] = [{"kind": kind, "name": name} | owner]
        pod["spec"]["containers"] = workload["spec"]["template"]["spec"]["containers"]
    return pods


def edited(workload, **of_container):
    changed = copy.deepcopy(workload)
    changed["spec"]["template"]["spec"]["containers"][0] |= of_container
    return changed


def annotated(workload, **annotations):
    return workload | {"metadata": workload["metadata"] | {"annotations": annotations}}


def autoscaler(least, most):
    spec = {"minReplicas": least, "maxReplicas": most}
    spec["scaleTargetRef"] = {"kind": "Deployment", "name": "web"}
    kind = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    return kind | {"metadata": {"name": "web"}, "spec": spec}


def counts(result):
    return {w["name"]: (w["replicas"], w["onExistingNodes"]) for w in result["workloads"]}


WEB = app(2, cpu="2")
FULL = [host("a"), WEB, *running(WEB, 2)]


def test_a_new_image_on_a_full_cluster_needs_a_node_for_its_surge():
    types = [instance_type("small", 2, 0.5)]

    result = check([edited(WEB, image="new")], pool(), *FULL, instanceTypes=types)

    assert (result["verdict"], result["workloads"][0]["rolloutStalls"]) == ("NeedsNodes", True)
    assert [each["count"] for each in result["newNodes"]] == [1]


def test_fields_that_others_added_count_only_if_kubectl_would_take_them_away():
    stored = edited(WEB, env=[{"name": "ADDED", "value": "1"}])
    last = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(WEB)}

    assert check([WEB], *FULL, annotated(stored, **last))["verdict"] == "Runs"
    assert check([WEB], *FULL, stored)["verdict"] == "NeedsNodes"


def test_a_snapshot_says_that_it_cannot_show_a_changed_variable():
    secret = edited(WEB, env=[{"name": "KEY", "value": "1"}], args=["serve"])

    result = check([secret], *FULL, redaction.redacted(secret))

    assert (result["verdict"], "variables" in result["warnings"][0]) == ("Runs", True)


def test_a_snapshot_keeps_no_variable_of_a_cron_job():
    job = {"spec": edited(WEB, env=[{"name": "KEY", "value": "hidden"}])["spec"]}

    assert "hidden" not in str(redaction.redacted({"spec": {"jobTemplate": job}}))


@pytest.mark.parametrize(
    ("written", "scaler", "expected"),
    [
        (None, None, 3),
        (1, None, 1),
        (1, autoscaler(1, 9), 3),
        (None, autoscaler(4, 9), 4),
        (None, autoscaler(1, 2), 2),
        (0, autoscaler(1, 2), 0),
    ],
)
def test_the_replicas_are_those_that_the_cluster_would_settle_on(written, scaler, expected):
    three = app(3, cpu="1")

    result = check(
        [app(written, cpu="1")], host("a"), three, *running(three, 3), *[scaler] * bool(scaler)
    )

    assert counts(result) == {"default/Deployment/web": (expected, expected)}


@pytest.mark.parametrize(("most", "warnings"), [(4, 0), (6, 1)])
def test_a_warning_says_if_an_autoscalers_maximum_would_not_fit(most, warnings):
    result = check([app(None, cpu="1"), autoscaler(2, most)], host("a"))

    assert result["verdict"] == "Runs"
    assert sum("2 of 6 would not run" in each for each in result["warnings"]) == warnings
    assert len(result["warnings"]) == warnings


def test_only_hooks_of_an_install_or_upgrade_count():
    hooks = [
        annotated(app(1, None, "Job", name, cpu="1"), **{"helm.sh/hook": events})
        | {"apiVersion": "batch/v1"}
        for name, events in (("t", "test"), ("d", "pre-delete"), ("m", "test, pre-upgrade"))
    ]

    assert counts(check(hooks, host("a"), namespace="shop")) == {"shop/Job/m": (1, 1)}


def test_a_job_that_has_finished_does_not_run_again():
    job = app(1, None, "Job", cpu="9") | {"apiVersion": "batch/v1"}

    assert check([job], host("a"), job)["verdict"] == "Runs"
    assert check([job], host("a"))["verdict"] == "DoesNotRun"


def test_the_releases_quota_is_shared_and_its_classes_have_no_namespace():
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}}
    quota["spec"] = {"hard": {"pods": "3"}}
    high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 9}
    high["metadata"] = {"name": "high"}
    daemon = app(1, {"priorityClassName": "high"}, "DaemonSet", "agent", cpu="100m")

    result = check([quota, high, app(3, cpu="100m"), daemon], host("a"), namespace="shop")

    assert counts(result) == {"shop/DaemonSet/agent": (1, 1), "shop/Deployment/web": (3, 2)}
    assert (result["verdict"], result["workloads"][1]["unplaced"][0]["reason"]) == (
        "DoesNotRun",
        "Quota",
    )


@pytest.mark.parametrize(("cpus", "is_tight"), [("4", True), ("16", False)])
def test_a_fit_that_depends_on_the_schedulers_order_warns(cpus, is_tight):
    release = [app(1, name="big", cpu="4"), app(2, name="small", cpu="1")]

    result = check(release, host("a", cpu=cpus), host("b", cpu=cpus))

    assert result["verdict"] == "Runs"
    assert any("tight" in each and "big" in each for each in result["warnings"]) == is_tight


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


@pytest.mark.parametrize(
    ("strategy", "stalls"),
    [
        ({}, True),
        ({"type": "Recreate"}, False),
        (rolling(0, 1), False),
        (rolling(0, "10%"), False),
        (rolling(1, "49%"), True),
        (rolling(1, "50%"), False),
    ],
)
def test_on_a_full_node_a_rollout_stalls_unless_an_old_pod_may_go_first(strategy, stalls):
    new = edited(WEB, image="new")
    new["spec"]["strategy"] = strategy

    assert check([new], *FULL)["workloads"][0]["rolloutStalls"] == stalls


def test_a_daemon_set_that_surges_stalls_for_good_on_a_full_node():
    old = app(1, None, "DaemonSet", "agent", {"updateStrategy": rolling(1, 0)}, cpu="3")

    result = check([edited(old, image="new")], host("a"), old, *running(old, 1))

    assert (result["verdict"], result["workloads"][0]["rolloutStalls"]) == ("DoesNotRun", True)


def test_room_that_another_workload_frees_lets_a_rollout_through():
    old, other = app(1, cpu="2"), app(1, name="other", cpu="2")
    cluster = [host("a"), old, other, *running(old, 1), *running(other, 1)]
    new = edited(old, image="new")

    assert check([new], *cluster)["verdict"] == "NeedsNodes"
    assert check([new, app(0, name="other", cpu="2")], *cluster)["verdict"] == "Runs"


def test_a_stateful_set_keeps_the_pods_below_its_partition():
    partition = {"updateStrategy": {"rollingUpdate": {"partition": 1}}}
    old, new = (app(2, None, "StatefulSet", "db", partition, cpu=cpu) for cpu in "13")

    result = check([new], host("a"), old, *running(old, 2))

    assert (result["verdict"], counts(result)) == ("Runs", {"default/StatefulSet/db": (2, 2)})
    assert any("keeps 1 pods" in each for each in result["warnings"])

import copy
import json

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fleetcrew
from fleetcrew.gateway import json_patch
from tests.support import scripts
from tests.support.objects import container, deployment
from tests.support.scripts import TYPE, ask, customization

VERSIONS = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps/v1"),
    **dict.fromkeys(("Job", "CronJob"), "batch/v1"),
    "Ingress": "networking.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    "HorizontalPodAutoscaler": "autoscaling/v2",
    "ServiceImport": "multicluster.x-k8s.io/v1alpha1",
}
BALANCED = {"type": "LoadBalancer"}
COMPLETE = {"type": "Complete", "status": "True"}
NOW = "2026-01-05T09:30:00Z"


def built_in(operation, kind, fields, **more):
    request = {
        "operation": operation,
        "object": {"apiVersion": VERSIONS.get(kind, "v1"), "kind": kind, **fields},
        **more,
    }
    untouched = copy.deepcopy(request)
    result = fleetcrew.run("interpret", request)
    assert (result["interpreter"], request) == ("builtin", untouched)
    return result


def test_replicas_come_with_the_pods_request_and_placement():
    placed = {
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [{"key": "a", "operator": "Exists", "value": ""}],
    }
    init = {"initContainers": [container("mesh", sidecar=True, cpu="50m")]}

    result = built_in(
        "InterpretReplica",
        "Deployment",
        deployment(replicas=4, spec=placed | init, cpu="1", memory=0),
    )

    assert (result["replicas"], result["replicaRequirements"]) == (
        4,
        {
            "resourceRequest": {"cpu": "1050m"},
            "nodeClaim": placed | {"tolerations": [{"key": "a", "operator": "Exists"}]},
        },
    )


@pytest.mark.parametrize(
    ("kind", "fields", "healthy"),
    [
        ("ReplicaSet", {"spec": {"replicas": 2}, "status": {"availableReplicas": 2}}, True),
        (
            "Deployment",
            {"spec": {"replicas": 2}, "status": {"availableReplicas": 2, "updatedReplicas": 1}},
            False,
        ),
        ("DaemonSet", {"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}, False),
        ("Service", {}, True),
        ("Ingress", {"status": {"loadBalancer": {"ingress": [{}, {"hostname": "a"}]}}}, True),
        ("PersistentVolumeClaim", {"status": {"phase": "Pending"}}, False),
        ("PodDisruptionBudget", {"status": {"currentHealthy": 1, "desiredHealthy": 1}}, True),
    ],
)
def test_health(kind, fields, healthy):
    assert built_in("InterpretHealth", kind, fields)["healthy"] is healthy


@pytest.mark.parametrize(
    ("kind", "fields", "reflected"),
    [
        ("Deployment", {"status": {"conditions": []}}, None),
        (
            "ReplicaSet",
            {"metadata": {"generation": 3}, "status": {}},
            {"replicas": 0, "generation": 3},
        ),
        ("Job", {"status": {"active": 0, "ready": 1, "startTime": NOW}}, {"startTime": NOW}),
        (
            "HorizontalPodAutoscaler",
            {"status": {"currentReplicas": 2}},
            {"currentReplicas": 2, "desiredReplicas": 0},
        ),
        ("Service", {"spec": BALANCED, "status": {}}, {"loadBalancer": {}}),
        ("Pod", {"status": {"anything": []}}, {"anything": []}),
    ],
)
def test_reflected_status(kind, fields, reflected):
    assert built_in("InterpretStatus", kind, fields)["rawStatus"] == reflected


@pytest.mark.parametrize(
    ("kind", "desired", "observed", "retained"),
    [
        (
            "Deployment",
            {"spec": {"replicas": 1}},
            {"spec": {"replicas": 5}},
            {"spec": {"replicas": 1}},
        ),
        ("PersistentVolumeClaim", {}, {"spec": {"volumeName": "v"}}, {"spec": {"volumeName": "v"}}),
        (
            "PersistentVolume",
            {},
            {"spec": {"claimRef": {"uid": "u"}}},
            {"spec": {"claimRef": {"uid": "u"}}},
        ),
        ("Secret", {"type": "Opaque"}, {"data": {"a": "b"}}, {"type": "Opaque"}),
        (
            "Job",
            {"spec": {"selector": {"matchLabels": {"a": "1"}}}},
            {"spec": {"selector": {"matchLabels": {"b": "2"}}}},
            {"spec": {"selector": {"matchLabels": {"b": "2"}}}},
        ),
        (
            "ServiceAccount",
            {"secrets": [{"name": "b"}]},
            {"secrets": [{"name": "a"}, {"name": "b", "uid": "u"}]},
            {"secrets": [{"name": "b"}, {"name": "a"}]},
        ),
        (
            "Pod",
            {"spec": {"nodeName": "n", "containers": [{"name": "a", "volumeMounts": [{}]}]}},
            {"spec": {"volumes": [{"name": "v"}], "containers": [{"name": "a"}]}},
            {"spec": {"volumes": [{"name": "v"}], "containers": [{"name": "a"}]}},
        ),
    ],
)
def test_retention(kind, desired, observed, retained):
    result = built_in("Retain", kind, desired, observedObject=observed)["object"]

    assert result == {"apiVersion": result["apiVersion"], "kind": kind, **retained}


@pytest.mark.parametrize(
    ("kind", "fields", "members", "status"),
    [
        (
            "Deployment",
            {"metadata": {"generation": 2}, "status": {"readyReplicas": 9, "collisionCount": 1}},
            [{"replicas": n, "resourceTemplateGeneration": 2} for n in (1, 2)],
            {"replicas": 3, "collisionCount": 1, "observedGeneration": 2},
        ),
        ("Job", {}, [], {}),
        (
            "Job",
            {},
            [{"succeeded": 1, "conditions": [COMPLETE], "startTime": NOW}, None],
            {"succeeded": 1},
        ),
        (
            "Job",
            {"status": {"conditions": [COMPLETE]}},
            [{"active": 1}],
            {"conditions": [COMPLETE]},
        ),
        (
            "CronJob",
            {},
            [{"lastScheduleTime": t} for t in ("2026-01-05T10:00:00+02:00", NOW)],
            {"lastScheduleTime": NOW},
        ),
        ("PersistentVolume", {}, [{"phase": "Bound"}, None], {"phase": "Pending"}),
        (
            "PersistentVolumeClaim",
            {},
            [{"phase": "Pending"}, {"phase": "Bound"}],
            {"phase": "Pending"},
        ),
        (
            "HorizontalPodAutoscaler",
            {},
            [{"currentReplicas": 1}] * 2,
            {"currentReplicas": 2, "desiredReplicas": 0},
        ),
        (
            "Ingress",
            {},
            [{"loadBalancer": {"ingress": [{"ip": "a"}, {"hostname": "z"}]}}] * 2,
            {"loadBalancer": {"ingress": [{"hostname": "z"}, {"ip": "a"}]}},
        ),
    ],
)
def test_aggregation(kind, fields, members, status):
    items = [{"clusterName": f"m{n}", "status": member} for n, member in enumerate(members)]

    assert (
        built_in("AggregateStatus", kind, fields, aggregatedStatus=items)["object"]["status"]
        == status
    )


def test_a_cron_jobs_dependencies_are_sorted_and_without_duplicates():
    volumes = [{"secret": {"secretName": "b"}}, {"csi": {"nodePublishSecretRef": {"name": "a"}}}]
    volumes.append(
        {"projected": {"sources": [{"configMap": {"name": "c"}}, {"secret": {"name": "b"}}]}}
    )
    pod = {"serviceAccountName": "default", "volumes": volumes}

    result = built_in(
        "InterpretDependency",
        "CronJob",
        {"spec": {"jobTemplate": {"spec": {"template": {"spec": pod}}}}},
    )

    assert [(d["kind"], d["name"]) for d in result["dependencies"]] == [
        ("ConfigMap", "c"),
        ("Secret", "a"),
        ("Secret", "b"),
    ]


def test_a_service_import_depends_on_its_derived_service_and_slices():
    service, slices = built_in(
        "InterpretDependency", "ServiceImport", {"metadata": {"name": "db"}}
    )["dependencies"][::-1]

    assert service == {"apiVersion": "v1", "kind": "Service", "name": "derived-db"}
    assert slices["labelSelector"] == {"matchLabels": {"kubernetes.io/service-name": "derived-db"}}


def test_typed_results_match_names_in_any_case_and_drop_what_is_empty_or_unknown():
    body = """return 2.9, {
        ResourceRequest = {cpu = 0.25}, NAMESPACE = '', colour = 1, nodeClaim = {tolerations = {}}
    }"""

    result = ask("InterpretReplica", body)

    assert (result["replicas"], result["replicaRequirements"]) == (
        2,
        {"resourceRequest": {"cpu": "250m"}, "nodeClaim": {}},
    )


@pytest.mark.parametrize(
    ("operation", "body", "message"),
    [
        ("InterpretReplica", "return '3'", "expected a number, got string"),
        ("InterpretReplica", "return 2 ^ 31", "not within"),
        ("InterpretReplica", "return 0 / 0", "not finite"),
        (
            "InterpretReplica",
            "return 1, {nodeClaim = {nodeSelector = {a = 1}}}",
            "nodeSelector: a: expected a string",
        ),
        (
            "InterpretComponent",
            "return {{replicas = 1.5}}",
            "item 1: replicas: expected a whole number",
        ),
        ("InterpretStatus", "return {a = {print}}", "a function under 'a'"),
        ("InterpretStatus", "return {1, a = 2}", "neither 1 to n nor all strings"),
        (
            "InterpretDependency",
            "return {{apiVersion = 'v1', kind = 'A', labelSelector = {matchLabels = {a = '?'}}}}",
            "label",
        ),
    ],
)
def test_a_result_of_the_wrong_shape_is_a_script_error(operation, body, message):
    with pytest.raises(fleetcrew.JobError, match=message) as failure:
        ask(operation, body)

    assert failure.value.code == "ScriptError"


@pytest.mark.parametrize(
    ("changes", "code", "message"),
    [
        ({"operation": "Prune"}, "Unsupported", "never calls"),
        ({"operation": "InterpretReplica"}, "Unsupported", "no rule covers"),
        ({"operation": "ReviseReplica", "replicas": True}, "InvalidRequest", "replicas"),
        ({"object": {"kind": "Thing"}}, "InvalidRequest", "object: needs `apiVersion`"),
        (
            {"object": deployment(replicas="2")},
            "InvalidRequest",
            "object.spec.replicas: expected an integer",
        ),
        (
            {"object": None, "objectRef": TYPE | {"name": "a"}, "objects": []},
            "InvalidRequest",
            "there is no",
        ),
        ({"customizations": [{"spec": {}}]}, "InvalidRequest", "spec.target"),
        ({"now": "2026-01-05 09:30"}, "InvalidRequest", "RFC 3339"),
    ],
)
def test_refusals(changes, code, message):
    with pytest.raises(fleetcrew.JobError, match=message) as failure:
        fleetcrew.run("interpret", scripts.request("InterpretHealth", "return true") | changes)

    assert failure.value.code == code


def test_configured_customizations_follow_their_files_and_yield_to_one_of_the_same_name(
    tmp_path, monkeypatch
):
    def counting(replicas, name):
        return customization(
            "InterpretReplica", f"function GetReplicas() return {replicas} end", name
        )

    def replicas(*given):
        request = {"operation": "InterpretReplica", "object": TYPE, "customizations": list(given)}
        return fleetcrew.run("interpret", request)["replicas"]

    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/b.json").write_text(json.dumps(counting(1, "b")))
    (tmp_path / "settings.yaml").write_text("customizations: [scripts]")
    monkeypatch.setenv("FLEETCREW_CONFIG", str(tmp_path / "settings.yaml"))

    assert (replicas(), replicas(counting(2, "c")), replicas(counting(3, "b"))) == (1, 1, 3)
    (tmp_path / "scripts/b.json").write_text(json.dumps(counting(44, "b")))
    assert replicas() == 44
    (tmp_path / "scripts/b.json").write_text("a: [")
    assert replicas() == 44
    (tmp_path / "scripts/b.json").unlink()
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/c.json").write_text(json.dumps(counting(5, "c")))
    (tmp_path / "scripts/team").symlink_to(tmp_path / "linked")
    assert replicas() == 5


small_json = st.recursive(
    st.sampled_from([None, True, 1, 0, False, "a"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("a/~01", max_size=2), inner)
    ),
)


@given(small_json, small_json)
def test_a_patch_turns_the_old_object_into_the_new(old, new):
    patch = list(json_patch.between({"spec": old}, {"spec": new}))

    patched = jsonpatch.apply_patch({"spec": old}, patch)

    assert json.dumps(patched, sort_keys=True) == json.dumps({"spec": new}, sort_keys=True)

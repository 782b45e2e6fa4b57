import pytest

import fleetcrew
from tests.support.objects import container, pod
from tests.support.placing import app, fit, host, named, provision, running, split
from tests.support.provision import instance_type, pool

NODE = host("a", cpu="40", memory="400Gi")


def limit_range(kind="Container", **item):
    return named("LimitRange", "bounds", spec={"limits": [{"type": kind, **item}]})


def quota(hard, used=None, **spec):
    return named("ResourceQuota", "team", spec={"hard": hard, **spec}, status={"used": used})


def sized(limit=None, **requests):
    return {"containers": [container(limits=limit and {"cpu": limit}, **requests)]}


@pytest.mark.parametrize(
    ("item", "spec", "count"),
    [
        ({"defaultRequest": {"cpu": "2"}}, sized(), 20),
        ({"default": {"cpu": "4"}}, sized(), 10),
        ({"max": {"cpu": "8"}}, sized(), 5),
        ({"defaultRequest": {"cpu": "2"}}, sized(limit="5"), 8),
        ({"defaultRequest": {"cpu": "2"}}, sized(cpu="1"), 40),
    ],
)
def test_a_limit_range_fills_in_what_a_container_leaves_out(item, spec, count):
    assert running(app(99, spec), NODE, limit_range(**item)) == count


@pytest.mark.parametrize(
    ("bounds", "spec", "words"),
    [
        (limit_range(min={"cpu": "2"}), sized(cpu="1"), "at least 2 cpu"),
        (limit_range(max={"cpu": "2"}), sized(limit="3"), "at most 2 cpu"),
        (limit_range(default={"cpu": "1"}), sized(cpu="2"), "above its limit 1"),
        (limit_range(maxLimitRequestRatio={"cpu": "1.5"}), sized("2", cpu="1"), "1.5 times"),
        (limit_range("Pod", max={"cpu": "2"}), sized(cpu="1"), "the pod a limit of at most 2"),
    ],
)
def test_a_pod_outside_a_limit_range_is_refused(bounds, spec, words):
    [entry] = fit(app(3, spec), NODE, bounds)["unplaced"]

    assert (entry["reason"], entry["replicas"]) == ("AdmissionRefused", 3)
    assert words in entry["message"]


def test_a_default_limit_counts_against_a_quota_through_every_job():
    objects = [NODE, limit_range(default={"cpu": "2"}), quota({"limits.cpu": "20"})]
    workload = app(20, cpu="1")

    estimated = fleetcrew.run("estimate", {"objects": objects, "workload": workload})
    planned = provision(*objects, manifests=[workload])["summary"]

    assert split(fit(workload, *objects)) == (10, 0, {"Quota": 10})
    assert (estimated["maxReplicas"], planned["onExistingNodes"], planned["pending"]) == (
        10,
        10,
        20,
    )


@pytest.mark.parametrize(
    ("limit", "spec", "count"),
    [
        (quota({"requests.memory": "9Gi"}), sized(cpu="1"), 0),
        (quota({"requests.memory": "9Gi"}), {"resources": {"requests": {"cpu": "1"}}}, 9),
        (quota({"pods": "5"}, {"pods": "3"}), {}, 2),
        (quota({"pods": "5"}), {}, 4),
        (quota({"pods": "2"}, scopes=["Terminating"]), {}, 9),
        (quota({"pods": "2"}, scopes=["Terminating"]), {"activeDeadlineSeconds": 9}, 2),
        (quota({"pods": "2"}, scopes=["BestEffort"]), sized(cpu="1"), 9),
        (quota({"count/deployments.apps": "1"}, {"count/deployments.apps": "1"}), {}, 0),
        (quota({"count/deployments.apps": "2"}, {"count/deployments.apps": "1"}), {}, 9),
    ],
)
def test_quotas_admit_what_the_api_server_would(limit, spec, count):
    assert running(app(9, spec), NODE, limit, pod("old", "a")) == count


def test_a_quota_on_storage_stops_a_stateful_set():
    late = named("StorageClass", "disk", volumeBindingMode="WaitForFirstConsumer")
    claim = {"storageClassName": "disk", "resources": {"requests": {"storage": "4Gi"}}}
    outer = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}
    limit = quota({"disk.storageclass.storage.k8s.io/requests.storage": "10Gi"})

    assert split(fit(app(5, None, "StatefulSet", outer=outer), NODE, late, limit)) == (
        2,
        0,
        {"Quota": 3},
    )


def test_workloads_of_one_namespace_share_its_quota():
    result = provision(NODE, quota({"pods": "5"}), manifests=[app(3), app(3, name="api")])

    assert [(e["pod"], e["reason"]) for e in result["unschedulable"]] == [
        ("default/deployment-api-2", "Quota")
    ]


def test_a_runtime_class_adds_overhead_and_chooses_nodes():
    nodes = (
        NODE,
        host("b", labels={"vm": "yes"}, spec={"taints": [{"key": "vm", "effect": "NoSchedule"}]}),
    )
    scheduling = {
        "nodeSelector": {"vm": "yes"},
        "tolerations": [{"key": "vm", "operator": "Exists"}],
    }
    runtime = named(
        "RuntimeClass", "vm", overhead={"podFixed": {"cpu": "1"}}, scheduling=scheduling
    )

    assert running(app(9, {"runtimeClassName": "vm"}, cpu="1"), *nodes, runtime) == 2


@pytest.mark.parametrize(
    ("kind", "field"),
    [("RuntimeClass", "runtimeClassName"), ("PriorityClass", "priorityClassName")],
)
def test_a_missing_class_refuses_the_pod_unless_none_of_its_type_was_read(kind, field):
    workload = app(1, {field: "special"})

    assert split(fit(workload, NODE, named(kind, "other"))) == (0, 0, {"AdmissionRefused": 1})
    unknown = fit(workload, NODE)
    assert (unknown["onExistingNodes"], f"{kind} special" in unknown["warnings"][0]) == (1, True)


def test_the_default_priority_class_lets_a_pod_preempt():
    full = host("a"), pod("old", "a", cpu="4")
    default = named("PriorityClass", "usual", value=10, globalDefault=True)

    assert fit(app(2, cpu="1"), *full)["byPreemption"] == 0
    assert fit(app(2, cpu="1"), *full, default)["byPreemption"] == 2
    assert fit(app(2, cpu="1"), *full, default | {"preemptionPolicy": "Never"})["byPreemption"] == 0


@pytest.mark.parametrize(
    ("namespace", "words"),
    [
        (named("Namespace", "defaults"), "does not exist; did you mean 'defaults'?"),
        (named("Namespace", "default", {"istio-injection": "enabled"}), "Istio may add a sidecar"),
        (
            named("Namespace", "default", {"pod-security.kubernetes.io/enforce": "restricted"}),
            "Pod Security",
        ),
    ],
)
def test_what_a_namespace_may_do_to_a_pod_is_warned_of(namespace, words):
    [warning] = fit(app(1), NODE, namespace)["warnings"]

    assert words in warning


def test_a_pod_that_opts_out_of_injection_is_not_warned_of():
    workload = app(1)
    workload["spec"]["template"]["metadata"]["labels"]["sidecar.istio.io/inject"] = "false"

    assert (
        fit(workload, NODE, named("Namespace", "default", {"istio-injection": "enabled"}))[
            "warnings"
        ]
        == []
    )


def test_a_daemon_set_on_a_new_node_is_as_large_as_its_running_pods():
    agent = app(None, kind="DaemonSet", name="agent", cpu="100m")
    injected = pod("agent-x", "full", cpu="2")
    injected["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "agent"}]
    types = instance_type("small", 4, 1), instance_type("large", 8, 2)

    def bought(*objects):
        [new] = provision(
            pool(), host("full", cpu="2"), pod("web", cpu="3"), *objects, types=types
        )["nodes"]
        return new["instanceType"]

    assert [bought(agent), bought(agent, injected), bought(injected)] == ["small", "large", "large"]


def test_a_limit_range_can_make_a_pod_one_whose_cpus_are_pinned():
    cpus = {"cpu": {"capacity": "8", "allocatable": "8", "available": "8"}}
    machine = {"name": "a", "provider": "kubelet", "topologyManagerPolicy": "single-numa-node"}
    request = {
        "pod": pod("db"),
        "machines": [machine | {"numaNodes": [{"id": 0, "resources": cpus}]}],
    }

    def allocations(*objects):
        return fleetcrew.run("hints", request | {"objects": list(objects)})["nodes"][0][
            "allocations"
        ]

    assert allocations() == []
    assert allocations(limit_range(default={"cpu": "2", "memory": "1Gi"})) == [
        {"id": 0, "resources": {"cpu": "2"}}
    ]

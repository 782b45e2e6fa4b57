"""The customizations that ship in the package, each on an example of its own."""

import json

import pytest
from click.testing import CliRunner

import fleetcrew
from fleetcrew import cli, settings
from fleetcrew.jobs.request import Request
from fleetcrew.kube import resources
from fleetcrew.kube.fields import Fields
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.runs.context import Context
from fleetcrew.runs.manifests import Reader
from tests.support.objects import container, pod
from tests.support.placing import apart, app, host, term
from tests.support.provision import HOSTNAME


def template(cpu="1", **spec):
    return {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [container(cpu=cpu)], **spec},
    }


def custom(version, kind, **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}


def pods_of(manifest, *beside):
    """By component: the replicas, and what each asks for."""
    request = Request(objects=[])
    reader = Reader(request, None, Snapshot([]), Context(settings.load(None)))
    found = reader.components(Fields(manifest), 0, list(map(Fields, beside)))
    sizes = (resources.written(each.template.request | {"pods": 0}) for each in found)
    return {e.component: (e.replicas, *size.values()) for e, size in zip(found, sizes, strict=True)}


def check(manifests, *objects):
    return fleetcrew.run("check", {"manifests": manifests, "objects": list(objects)})


ROLLOUT = custom("argoproj.io/v1alpha1", "Rollout", replicas=3, template=template())
GROUP = {"groupName": "g", "minReplicas": 2, "maxReplicas": 9, "numOfHosts": 2}
RAY = {
    "headGroupSpec": {"template": template("2")},
    "workerGroupSpecs": [GROUP | {"replicas": 1, "template": template()}],
}
OF_RAY = {"head": (1, "2"), "worker-g": (4, "1", "256Mi")}
SCALED = template() | {"metadata": {"annotations": {"autoscaling.knative.dev/min-scale": "4"}}}
EXAMPLES = {
    "Rollout": (ROLLOUT, {"pods": (3, "1")}),
    "RayCluster": (custom("ray.io/v1", "RayCluster", **RAY), OF_RAY),
    "RayService": (custom("ray.io/v1", "RayService", rayClusterConfig=RAY), OF_RAY),
    "RayJob": (
        custom("ray.io/v1", "RayJob", rayClusterSpec=RAY),
        OF_RAY | {"submitter": (1, "500m", "200Mi")},
    ),
    "LeaderWorkerSet": (
        custom(
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            replicas=2,
            leaderWorkerTemplate={
                "size": 4,
                "leaderTemplate": template("2"),
                "workerTemplate": template(),
            },
        ),
        {"leader": (2, "2"), "worker": (6, "1")},
    ),
    "JobSet": (
        custom(
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            replicatedJobs=[
                {
                    "name": "a",
                    "replicas": 2,
                    "template": {
                        "spec": {"parallelism": 5, "completions": 3, "template": template()}
                    },
                }
            ],
        ),
        {"a": (6, "1")},
    ),
    "Volcano": (
        custom(
            "batch.volcano.sh/v1alpha1",
            "Job",
            tasks=[
                {"name": "a", "replicas": 1, "template": template("2")},
                {"name": "b", "replicas": 2, "template": template()},
            ],
        ),
        {"a": (1, "2"), "b": (2, "1")},
    ),
    "PyTorchJob": (
        custom(
            "kubeflow.org/v1",
            "PyTorchJob",
            pytorchReplicaSpecs={
                "Master": {"template": template()},
                "Worker": {"replicas": 3, "template": template("2")},
            },
        ),
        {"master": (1, "1"), "worker": (3, "2", "10Mi")},
    ),
    # The overhead is a tenth of the heap, and at least 384 MiB.
    "SparkApplication": (
        custom(
            "sparkoperator.k8s.io/v1beta2",
            "SparkApplication",
            type="Scala",
            driver={"cores": 1, "memory": "512m"},
            executor={"cores": 2, "coreRequest": "1500m", "instances": 3, "memory": "10g"},
        ),
        {"driver": (1, "1", "896Mi"), "executor": (3, "1500m", "11Gi")},
    ),
    "FlinkDeployment": (
        custom(
            "flink.apache.org/v1beta1",
            "FlinkDeployment",
            flinkConfiguration={"taskmanager.numberOfTaskSlots": "2"},
            jobManager={"resource": {"cpu": 0.5, "memory": "2048m"}},
            taskManager={"resource": {"cpu": 1, "memory": "4Gi"}},
            job={"parallelism": 5},
        ),
        {"jobmanager": (1, "500m", "2Gi"), "taskmanager": (3, "1", "4Gi")},
    ),
    "Knative": (
        custom("serving.knative.dev/v1", "Service", template=SCALED),
        {"pods": (4, "1025m")},
    ),
}


@pytest.mark.parametrize(("manifest", "expected"), EXAMPLES.values(), ids=list(EXAMPLES))
def test_each_kind_gives_its_pods_to_every_job(manifest, expected):
    node, count = host("a", cpu="64", memory="256Gi"), sum(each[0] for each in expected.values())

    def run(kind, **request):
        return fleetcrew.run(kind, {"objects": [node], **request})

    assert pods_of(manifest) == expected
    assert [each["onExistingNodes"] for each in check([manifest], node)["workloads"]] == [count]
    assert run("fit", workload=manifest)["onExistingNodes"] == count
    assert run("provision", manifests=[manifest], instanceTypes=[])["summary"]["pending"] == count
    assert run("estimate", workload=manifest)["maxReplicas"] > 0
    components = run("interpret", operation="InterpretComponent", object=manifest)["components"]
    assert sum(each["replicas"] for each in components) == count


@pytest.mark.parametrize("command", ["estimate", "fit", "provision", "hints", "check"])
def test_every_command_takes_a_shipped_kind(command, tmp_path):
    (tmp_path / "cluster").write_text(json.dumps(host("a")))
    arguments = [command, "-f", "-", "--snapshot", str(tmp_path / "cluster"), "-o", "json"]

    done = CliRunner().invoke(cli.main, arguments, input=json.dumps(ROLLOUT))

    assert (done.exit_code, "left out" in done.output) == (0, False), done.output


def test_a_component_keeps_the_rules_of_its_template():
    rollout = ROLLOUT | {"spec": {"replicas": 3, "template": template(**apart(term(HOSTNAME)))}}

    assert check([rollout], host("a"), host("b"))["workloads"][0]["onExistingNodes"] == 2


def test_a_rollout_takes_the_template_that_it_refers_to_or_is_not_understood():
    named = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "base"}
    rollout = ROLLOUT | {"spec": {"replicas": 2, "workloadRef": named}}

    assert pods_of(rollout, app(0, name="base", cpu="3")) == {"pods": (2, "3")}
    assert "base" in check([rollout], host("a"))["notUnderstood"][0]["message"]


def test_pods_that_run_already_are_not_counted_twice():
    spec = {"tasks": [{"name": "a.b", "replicas": 1, "template": template("4")}]}
    running = pod("web-a-0", "a", cpu="4")
    running["metadata"]["labels"] = {"volcano.sh/job-name": "web", "volcano.sh/task-spec": "a.b"}
    job = custom("batch.volcano.sh/v1alpha1", "Job", **spec)

    result = check([job], host("a"), running)

    assert result["verdict"] == "Runs"
    assert any("gang scheduling" in each for each in result["warnings"])


def test_a_users_script_comes_first():
    script = "function GetComponents() return {{name='a', replicas=1}, {name='b', replicas=6}} end"
    own = custom(
        "config.karmada.io/v1alpha1",
        "ResourceInterpreterCustomization",
        target={"apiVersion": ROLLOUT["apiVersion"], "kind": "Rollout"},
        customizations={"componentResource": {"luaScript": script}},
    )

    assert check([ROLLOUT], host("a"), own)["workloads"][0]["replicas"] == 7


def test_a_mistake_in_a_shipped_kind_is_refused_by_its_key():
    with pytest.raises(fleetcrew.JobError, match="replicas: expected a number"):
        check([ROLLOUT | {"spec": ROLLOUT["spec"] | {"replicas": "many"}}], host("a"))


@pytest.mark.parametrize(
    ("manifest", "verdict"),
    [
        (custom("monitoring.coreos.com/v1", "Prometheus"), "Unknown"),
        (custom("postgresql.cnpg.io/v1", "Cluster", instances=3), "Unknown"),
        (custom("monitoring.coreos.com/v1", "ServiceMonitor", endpoints=[{}]), "Runs"),
        (custom("kyverno.io/v1", "ClusterPolicy", rules=[template()]), "Runs"),
    ],
)
def test_only_what_may_make_pods_is_not_understood(manifest, verdict):
    assert check([manifest], host("a"))["verdict"] == verdict


def test_the_running_pods_of_a_users_components_are_each_counted_once():
    script = """function GetComponents()
        local function sized(cpu) return {resourceRequest = {cpu = cpu}} end
        return {{name = 'a', replicas = 1, replicaRequirements = sized('1')},
                {name = 'b', replicas = 1, replicaRequirements = sized('3')}} end"""
    herd = custom("example.com/v1", "Herd", strategy="swap", updateStrategy="swap")
    own = custom(
        "config.karmada.io/v1alpha1",
        "ResourceInterpreterCustomization",
        target={"apiVersion": "example.com/v1", "kind": "Herd"},
        customizations={"componentResource": {"luaScript": script}},
    )
    running = [pod(f"web-{cpu}", "a", cpu=cpu) for cpu in "13"]
    for each in running:
        each["metadata"]["ownerReferences"] = [{"kind": "Herd", "name": "web"}]

    result = check([herd], host("a"), own, *running)

    assert (result["verdict"], result["workloads"][0]["onExistingNodes"]) == ("Runs", 2)
    assert "counts as unchanged" in result["warnings"][0]


def test_a_deployment_does_not_free_the_pods_of_a_rollout_of_its_name():
    running = pod("web-1-a", "a", cpu="4")
    running["metadata"]["labels"] = {"rollouts-pod-template-hash": "1"}
    running["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "web-1"}]

    result = check([app(0), app(1, name="other", cpu="1")], host("a"), running)

    assert result["verdict"] == "NeedsNodes"

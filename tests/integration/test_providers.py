"""Cluster API on a real API server, and EC2 on moto and botocore's Stubber."""

import boto3
import pytest
from botocore.stub import Stubber
from moto.server import ThreadedMotoServer

from fleetcrew import validation
from fleetcrew.errors import JobError
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.providers import base, ec2
from fleetcrew.settings.schema import Provider
from fleetcrew.stack.supervisor import free_port
from tests.support import cluster_api, objects
from tests.support.kube import KubeApi, write_kubeconfig
from tests.support.provision import ZONE, instance_type
from tests.support.stepping import Stepper
from tests.support.waiting import until
from tests.support.web import Answer, FaultyProxy

EC2 = {"kind": "ec2", "region": "us-east-1", "launchTemplate": "nodes"}


@pytest.fixture(autouse=True)
def _no_real_account(monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def moto():
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    yield f"http://127.0.0.1:{port}"
    server.stop()


def joins(kube, name, provider_id, *taint_keys):
    keys = ("karpenter.sh/unregistered", *taint_keys)
    taints = [{"key": key, "effect": "NoExecute"} for key in keys]
    kube.create(objects.node(name, spec={"providerID": provider_id, "taints": taints}))


def test_ec2_replans_a_sold_out_zone_and_ends_what_never_registers(scene, kube, moto):
    aws = boto3.client("ec2", "us-east-1", endpoint_url=moto)
    aws.create_launch_template(LaunchTemplateName="nodes", LaunchTemplateData={"ImageId": "ami-1"})
    subnet = aws.describe_subnets()["Subnets"][0]
    zones = ["absent", subnet["AvailabilityZone"]]
    scene.pool()
    scene.stuck_pods("x", "y")
    where = {"subnets": {zones[1]: subnet["SubnetId"]}, "endpointUrl": moto}
    types = [instance_type("m5.xlarge", 4, 1, zones=zones)]
    scene.serve(types, registrationTimeoutSeconds=20, **EC2, **where)

    def instances():
        found = aws.describe_instances()["Reservations"]
        return {i["InstanceId"]: i["State"]["Name"] for r in found for i in r["Instances"]}

    assert {e["error"]["code"] for e in scene.launch()["launches"]} == {"InsufficientCapacity"}
    good, silent = until(lambda: len(found := instances()) == 2 and found)
    joins(kube, "good", f"aws:///{zones[1]}/{good}")

    until(lambda: instances()[silent] == "terminated", interval=0.5)
    assert instances() == {good: "running", silent: "terminated"}
    [node] = scene.nodes()
    assert (node["metadata"]["labels"][ZONE], node["spec"].get("taints")) == (zones[1], None)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("InsufficientInstanceCapacity", base.InsufficientCapacityError),
        ("RequestLimitExceeded", base.RetryableError),
        ("InvalidAMIID.NotFound", base.FatalError),
    ],
)
def test_ec2_repeats_the_same_request_and_reads_errors_in_a_success(code, error):
    where = {"subnets": {"a": "subnet-1"}, "endpointUrl": f"http://127.0.0.1:{free_port()}"}
    provider, sent = ec2.Ec2("east", validation.parse(Provider, EC2 | where)), []
    provider.client.meta.events.register(
        "provide-client-params.ec2.CreateFleet", lambda params, **_: sent.append(params)
    )
    labels = {ZONE: "a", "karpenter.sh/capacity-type": "spot"}
    empty = dict.fromkeys(("taints", "startup_taints", "capacity", "allocatable", "limits"), ())
    launch = Launch(
        id="1a", state="Planned", pool="p", instance_type="m", labels=labels, planned_at=0, **empty
    )
    with Stubber(provider.client) as stubber:
        stubber.add_response("describe_instances", {"Reservations": []})
        stubber.add_client_error("create_fleet", "Oops", http_status_code=503)
        stubber.add_response("describe_instances", {"Reservations": []})
        stubber.add_response("create_fleet", {"Errors": [{"ErrorCode": code}]})
        with pytest.raises(base.RetryableError):
            provider.create(launch)
        with pytest.raises(error, match=code):
            provider.create(launch)
    assert (sent[0]["ClientToken"], sent[1]) == ("1a", sent[0])


def test_a_wrong_aws_profile_is_named(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "mistyped")
    where = {"subnets": {"a": "subnet-1"}, "endpointUrl": f"http://127.0.0.1:{free_port()}"}
    with pytest.raises(JobError, match="mistyped"):
        ec2.Ec2("east", validation.parse(Provider, EC2 | where))


def test_cluster_api_grows_to_its_maximum_and_removes_the_right_machine(scene, kube):
    cluster_api.define(kube)
    group = cluster_api.Group(kube, most=2, cpu="4", memory="16Gi")
    scene.pool(disruption={"consolidateAfter": "1s"})
    scene.stuck_pods("x", "y")
    scene.serve(cluster={"instanceTypes": None}, **group.provider)

    done = scene.service.cli("provision", "--cluster", "east", "--mode", "launch")
    assert (done.returncode, done.stdout.count("InsufficientCapacity")) == (1, 1), done.stderr
    assert "LAUNCH" in done.stdout
    assert group.replicas() == 2
    joins(kube, "old", group.first)
    joins(kube, "new", group.add_machine("new"))

    until(lambda: "Deleted" in scene.actions(), interval=0.5)
    assert (group.doomed(), group.replicas(), scene.nodes()) == (["new"], 1, [])


@pytest.fixture(scope="module")
def management(tmp_path_factory):
    with KubeApi(tmp_path_factory.mktemp("management")) as api:
        cluster_api.define(api)
        cluster_api.permit_the_worker(api)
        yield api


@pytest.fixture
def managed(scene, management, cleanup):
    """A group in a separate cluster, sized by its template alone, and one pod that needs it."""
    group = cluster_api.Group(management, most=5)
    group.proxy = cleanup(FaultyProxy(management))
    login = {"token": management.tokens["worker"]}
    write_kubeconfig(scene.folder / "management", group.proxy.url, login)
    scene.pool()
    scene.stuck_pods("x")
    scene.configure(cluster={"instanceTypes": None}, kubeconfig="management", **group.provider)
    return group


@pytest.mark.parametrize("taint", ["readiness.k8s.io/cni", "node.cluster.x-k8s.io/uninitialized"])
def test_a_node_that_is_still_held_back_buys_no_second_machine(scene, kube, managed, taint):
    steps = Stepper(scene)
    launch = steps.launch()
    assert (launch.status["capacity"]["cpu"], launch.labels["kubernetes.io/arch"]) == ("4", "arm64")
    joins(kube, scene.name, managed.add_machine("new"), taint)
    steps.sweep()

    assert (steps.launch(), managed.replicas()) == (None, 2)
    kube.patch(f"/api/v1/nodes/{scene.name}", {"spec": {"taints": None}})
    steps.sweep()
    steps.sweep()
    assert scene.nodes()[0]["metadata"]["labels"]["karpenter.sh/initialized"] == "true"


def test_a_create_that_arrives_after_a_late_time_out_is_undone(scene, managed):
    steps = Stepper(scene)

    def time_out_first(asked):
        if asked.method == "PATCH":
            managed.proxy.fault = lambda asked: False
            steps.age_launches()
            steps.sweep()
        return False

    managed.proxy.fault = time_out_first
    steps.launch()
    assert managed.replicas() == 2
    steps.sweep()
    assert managed.replicas() == 1

    steps.sweep()
    assert len(steps.launches.all()) == 1
    steps.age_launches()
    steps.sweep()
    assert steps.launches.all() == []


@pytest.mark.parametrize("holds_a_pod", [False, True])
def test_pods_do_not_wait_for_ever_for_a_node_that_cannot_be_labelled(
    scene, kube, managed, cleanup, holds_a_pod
):
    proxy, steps = scene.behind_a_proxy(cleanup), Stepper(scene)
    proxy.fault = lambda asked: asked.method == "PATCH" and Answer(422, {"message": "by policy"})
    steps.launch()
    joins(kube, scene.name, managed.add_machine("new"))
    if holds_a_pod:
        scene.pod("tolerant", on=scene.name)
    steps.sweep()
    assert steps.launch() is None

    steps.age_launches()
    steps.sweep()

    assert managed.doomed() == ([] if holds_a_pod else ["new"])
    assert steps.launch()


def test_a_time_out_takes_no_working_machine_after_someone_has_reset_the_replicas(scene, managed):
    steps = Stepper(scene)
    steps.launch()
    managed.change({"spec": {"replicas": 1}})

    steps.age_launches()
    steps.sweep()
    steps.sweep()

    assert (managed.replicas(), steps.launches.all()) == (1, [])


def test_a_machine_whose_removal_was_cut_short_does_not_go_in_anothers_place(scene, managed):
    steps = Stepper(scene)
    kept = steps.launch()
    managed.add_machine("kept")
    scene.stuck_pods("y")
    removed = steps.launch()
    managed.add_machine("removed")
    provider = steps.launcher().provider
    managed.proxy.fault = lambda asked: "machinedeployments/" in asked.path and Answer(503)
    with pytest.raises(base.RetryableError):
        provider.delete(kept.id)
    managed.proxy.fault = lambda asked: False

    provider.delete(removed.id)

    assert (managed.doomed(), managed.replicas()) == (["removed"], 2)


def test_a_broken_machine_deployment_spoils_no_other(scene, management, managed):
    cluster_api.Group(management, most="many", cluster=managed.cluster)
    garbled = cluster_api.Group(management, most=5, cluster=managed.cluster)
    garbled.change({"metadata": {"annotations": {"launch.fleetcrew.io/1a": "by hand"}}})

    assert Stepper(scene).launch().instance_type == managed.name
    assert managed.replicas() == 2

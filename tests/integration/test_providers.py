"""EC2 on moto and botocore's Stubber."""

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
from tests.support import objects
from tests.support.provision import ZONE, instance_type
from tests.support.waiting import until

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

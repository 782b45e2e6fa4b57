"""An AWS account on moto, in which each scene has a launch template of its own."""

import boto3
import pytest
import urllib3
from moto.server import ThreadedMotoServer

from fleetcrew.stack.supervisor import free_port
from tests.support import objects
from tests.support.provision import instance_type
from tests.support.stepping import Stepper

LAUNCH_ID = "fleetcrew.io/launch-id"
UNREGISTERED = {"key": "karpenter.sh/unregistered", "effect": "NoExecute"}


@pytest.fixture(scope="module")
def moto_url(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
            patch.delenv(name, raising=False)
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "dummy")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, str(tmp_path_factory.getbasetemp() / "none"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        # Each session reads EC2's model anew, which would take most of a test's time.
        session = boto3.Session()
        patch.setattr(boto3, "Session", lambda **_: session)
        server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
        server.start()
        yield (url := f"http://127.0.0.1:{port}")
        reset = urllib3.request("POST", f"{url}/moto-api/reset")  # its state outlives the server
        server.stop()
        assert reset.status == 200


@pytest.fixture
def account(scene, moto_url):
    return Account(scene, moto_url)


class Account:
    def __init__(self, scene, url):
        self._scene, self._url = scene, url
        self.client = boto3.Session().client("ec2", "us-east-1", endpoint_url=url)
        self.client.create_launch_template(
            LaunchTemplateName=scene.name, LaunchTemplateData={"ImageId": "ami-1"}
        )
        subnet = self.client.describe_subnets()["Subnets"][0]
        self.zone, self._subnet = subnet["AvailabilityZone"], subnet["SubnetId"]
        self._earlier = set()
        self._earlier = set(self.running())

    def type(self, name="m5.xlarge", cpu=4, price=1):
        return instance_type(name, cpu, price, gibibytes=16, zones=[self.zone])

    def stepper(self, types=None, **options):
        where = {"subnets": {self.zone: self._subnet}, "endpointUrl": self._url}
        provider = {"kind": "ec2", "region": "us-east-1", "launchTemplate": self._scene.name}
        self._scene.configure(types or [self.type()], **provider, **where, **options)
        return Stepper(self._scene)

    def running(self):
        """The instances of this test, by id."""
        return {
            each["InstanceId"]: each
            for reservation in self.client.describe_instances()["Reservations"]
            for each in reservation["Instances"]
            if each["State"]["Name"] == "running" and each["InstanceId"] not in self._earlier
        }

    def start(self, tags):
        """An instance that fleetcrew's present code has not made."""
        listed = [{"Key": key, "Value": value} for key, value in tags.items()]
        started = self.client.run_instances(
            ImageId="ami-1",
            InstanceType="m5.xlarge",
            SubnetId=self._subnet,
            MinCount=1,
            MaxCount=1,
            TagSpecifications=[{"ResourceType": "instance", "Tags": listed}],
        )
        return started["Instances"][0]["InstanceId"]

    def join(self, instance, name=None, taints=(UNREGISTERED,), **size):
        """As its kubelet would. Gives the Node's path."""
        spec = {"providerID": f"aws:///{self.zone}/{instance}", "taints": list(taints)}
        self._scene.kube.create(objects.node(name or instance, spec=spec, **size))
        return f"/api/v1/nodes/{name or instance}"

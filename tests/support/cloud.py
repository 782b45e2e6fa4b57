"""A stand-in for the EC2 calls that fleetcrew makes. Its instances boot, and join as Nodes."""

import random
import threading
import time
import uuid
from dataclasses import dataclass
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from fleetcrew.kube import times
from tests.support import objects
from tests.support.provision import HOSTNAME, ZONE
from tests.support.web import Answer, WebServer

LOGIN = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_EC2_METADATA_DISABLED": "true",
}
_OVERRIDE = "LaunchTemplateConfigs.1.Overrides.1"


@dataclass
class Instance:
    id: str
    type: dict
    zone: str
    tags: dict
    launched_at: float
    joins_at: float
    has_joined: bool = False
    state: str = "running"

    @property
    def price(self):
        return self.type["offerings"][0]["Price"]


class Cloud(WebServer):
    """A machine takes up to a tenth more than `boot_seconds` to join."""

    def __init__(self, kube, types, boot_seconds):
        self._kube, self._boot_seconds = kube, boot_seconds
        self._types = {each["name"]: each for each in types}
        self._by_token, self._lock, self._dice = {}, threading.Lock(), random.Random(0)
        self.most_cpus = 0
        super().__init__()

    def provider(self, zones="abc"):
        where = {"region": "us-east-1", "endpointUrl": self.url, "subnets": {z: z for z in zones}}
        return {"kind": "ec2", "launchTemplate": "nodes", **where}

    @property
    def instances(self):
        return list(self._by_token.values())

    def running(self):
        return [each for each in self.instances if each.state == "running"]

    def boot(self):
        """Play the kubelets of the machines that are due."""
        for each in self.running():
            if not each.has_joined and time.time() >= each.joins_at:
                spec = {
                    "providerID": f"aws:///{each.zone}/{each.id}",
                    "taints": [{"key": "karpenter.sh/unregistered", "effect": "NoExecute"}],
                }
                labels = {HOSTNAME: each.id, ZONE: each.zone}
                size = each.type["resources"]
                self._kube.create(objects.node(each.id, labels=labels, spec=spec, **size))
                each.has_joined = True

    def answer(self, asked):
        given = dict(parse_qsl(asked.body.decode()))
        calls = {
            "CreateFleet": self._create,
            "DescribeInstances": self._describe,
            "TerminateInstances": self._terminate,
        }
        with self._lock:
            return Answer(200, _xml({"Response": calls[given["Action"]](given)}).encode())

    def _create(self, given):
        if (token := given["ClientToken"]) not in self._by_token:
            keys = (key.removesuffix("Key") for key in given if key.endswith(".Key"))
            self._by_token[token] = Instance(
                id=f"i-{uuid.uuid4().hex[:17]}",
                type=self._types[given[f"{_OVERRIDE}.InstanceType"]],
                zone=given[f"{_OVERRIDE}.SubnetId"],
                tags={given[f"{key}Key"]: given[f"{key}Value"] for key in keys},
                launched_at=time.time(),
                joins_at=time.time() + self._boot_seconds * self._dice.uniform(1, 1.1),
            )
            cpus = sum(int(each.type["resources"]["cpu"]) for each in self.running())
            self.most_cpus = max(self.most_cpus, cpus)
        return {"fleetInstanceSet": [{"instanceIds": [self._by_token[token].id]}]}

    def _describe(self, given):
        name, value = given["Filter.1.Name"], given["Filter.1.Value.1"]

        def matches(tags):
            return value in tags if name == "tag-key" else tags[name.removeprefix("tag:")] == value

        found = [
            {
                "instanceId": each.id,
                "instanceType": each.type["name"],
                "instanceState": {"name": each.state},
                "placement": {"availabilityZone": each.zone},
                "launchTime": times.rfc3339(each.launched_at),
                "tagSet": [{"key": key, "value": value} for key, value in each.tags.items()],
            }
            for each in self.instances
            if matches(each.tags)
        ]
        return {"reservationSet": [{"instancesSet": found}]}

    def _terminate(self, given):
        [found] = (each for each in self.instances if each.id == given["InstanceId.1"])
        found.state = "terminated"
        return {}


def _xml(value):
    if isinstance(value, dict):
        return "".join(f"<{key}>{_xml(inner)}</{key}>" for key, inner in value.items())
    if isinstance(value, list):
        return "".join(_xml({"item": item}) for item in value)
    return escape(value)

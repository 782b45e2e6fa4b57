"""EC2 instances, each from an instant fleet of one."""

from collections.abc import Iterator
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from fleetcrew.errors import JobError
from fleetcrew.jobs.launching.launch import LAUNCH_ID, Launch, digest
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.kube.labels import CAPACITY_TYPE, ZONE
from fleetcrew.providers.base import (
    FatalError,
    InsufficientCapacityError,
    Provider,
    ProviderError,
    RetryableError,
)
from fleetcrew.settings import schema

_NO_CAPACITY = {
    "InsufficientInstanceCapacity",
    "UnfulfillableCapacity",
    "MaxSpotInstanceCountExceeded",
    "VcpuLimitExceeded",
    "MaxFleetCountExceeded",
    "InsufficientFreeAddressesInSubnet",
    "Unsupported",
}
_PASSING = {
    "RequestLimitExceeded",
    "InternalError",
    "ServiceUnavailable",
    "Unavailable",
    "IdempotentParameterMismatch",  # an earlier try, by a release with other tags, has a machine
}
_CLUSTER, _POOL, _DIGEST = (f"fleetcrew.io/{name}" for name in ("cluster", "node-pool", "labels"))
# A repeat must pass the write gate, so botocore makes none.
_CONFIG = Config(
    connect_timeout=10, read_timeout=30, retries={"total_max_attempts": 1}, max_pool_connections=32
)


class Ec2(Provider):
    def __init__(self, cluster: str, settings: schema.Provider) -> None:
        self._settings = settings
        # Two fleets in one account may share a cluster's name, but not the template that joins it.
        self._owner = f"{cluster}/{settings.launch_template}"
        where = {"region_name": settings.region, "endpoint_url": settings.endpoint_url}
        try:
            self.client = boto3.Session().client("ec2", config=_CONFIG, **where)
        except (BotoCoreError, ValueError) as error:
            raise JobError(
                f"the provider ec2 cannot start: {error}", "ClusterUnavailable"
            ) from None

    def create(self, launch: Launch) -> str:
        if machine := self._running(launch.id):
            return machine.provider_id
        zone = launch.labels[ZONE]
        if (subnet := self._settings.subnets.get(zone)) is None:
            raise InsufficientCapacityError(f"the provider's `subnets` has none for {zone}")
        template = {"LaunchTemplateName": self._settings.launch_template, "Version": "$Default"}
        fleet = self._call(
            "create_fleet",
            Type="instant",
            ClientToken=launch.id,
            TargetCapacitySpecification={
                "TotalTargetCapacity": 1,
                "DefaultTargetCapacityType": launch.labels[CAPACITY_TYPE],
            },
            LaunchTemplateConfigs=[
                {
                    "LaunchTemplateSpecification": template,
                    "Overrides": [{"InstanceType": launch.instance_type, "SubnetId": subnet}],
                }
            ],
            TagSpecifications=[{"ResourceType": "instance", "Tags": self._tags(launch)}],
        )
        for group in fleet.get("Instances", ()):
            for instance_id in group["InstanceIds"]:
                return _provider_id(zone, instance_id)
        for error in fleet.get("Errors", ()):
            raise _failure(error.get("ErrorCode", ""), error.get("ErrorMessage", ""))
        raise RetryableError("CreateFleet gave neither an instance nor an error")

    def machines(self) -> list[Machine]:
        return [self._machine(each) for each in self._instances("tag-key", LAUNCH_ID)]

    def delete(self, launch_id: str) -> None:
        if machine := self._running(launch_id):
            self._call("terminate_instances", InstanceIds=[machine.provider_id.rpartition("/")[2]])

    def _tags(self, launch: Launch) -> list[dict[str, str]]:
        tags = {
            LAUNCH_ID: launch.id,
            _CLUSTER: self._owner,
            _POOL: launch.pool,
            _DIGEST: digest(launch.labels),
        }
        return [{"Key": key, "Value": value} for key, value in tags.items()]

    def _machine(self, instance: dict[str, Any]) -> Machine:
        tags, state = {t["Key"]: t["Value"] for t in instance["Tags"]}, instance["State"]["Name"]
        return Machine(
            launch_id=tags[LAUNCH_ID],
            provider_id=_provider_id(
                zone := instance["Placement"]["AvailabilityZone"], instance["InstanceId"]
            ),
            instance_type=instance["InstanceType"],
            zone=zone,
            capacity_type="spot" if instance.get("InstanceLifecycle") == "spot" else "on-demand",
            pool=tags.get(_POOL, ""),
            digest=tags.get(_DIGEST, ""),
            created_at=instance["LaunchTime"].timestamp(),
            is_of_this_cluster=tags.get(_CLUSTER) == self._owner,
            is_leaving=state == "shutting-down",
            is_gone=state == "terminated",
        )

    def _running(self, launch_id: str) -> Machine | None:
        """Only one, since an instance that someone has copied passes its tags on."""
        found = map(self._machine, self._instances(f"tag:{LAUNCH_ID}", launch_id))
        return min((m for m in found if not m.is_gone), key=lambda m: m.rank, default=None)

    def _instances(self, name: str, value: str) -> Iterator[dict[str, Any]]:
        asked: dict[str, Any] = {"Filters": [{"Name": name, "Values": [value]}], "MaxResults": 1000}
        while True:
            page = self._call("describe_instances", **asked)
            for reservation in page["Reservations"]:
                yield from reservation["Instances"]
            if not page.get("NextToken"):
                return
            asked["NextToken"] = page["NextToken"]

    def _call(self, operation: str, **parameters: Any) -> Any:
        try:
            return getattr(self.client, operation)(**parameters)
        except ClientError as error:
            said, status = error.response["Error"], error.response["ResponseMetadata"]
            is_definite = status["HTTPStatusCode"] < 500
            raise _failure(said.get("Code", ""), said.get("Message", ""), is_definite) from error
        except BotoCoreError as error:
            raise RetryableError(str(error)) from error


def _provider_id(zone: str, instance_id: str) -> str:
    return f"aws:///{zone}/{instance_id}"


def _failure(code: str, message: str, is_definite: bool = True) -> ProviderError:
    if code in _NO_CAPACITY:
        return InsufficientCapacityError(f"{code}: {message}")
    if is_definite and code not in _PASSING:
        return FatalError(f"{code}: {message}")
    return RetryableError(f"{code}: {message}")

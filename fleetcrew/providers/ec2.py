"""EC2 instances, each from an instant fleet of one."""

from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from fleetcrew.errors import JobError
from fleetcrew.jobs.provision.launches import LAUNCH_ID, Launch
from fleetcrew.kube.labels import CAPACITY_TYPE, ZONE
from fleetcrew.providers.base import (
    FatalError,
    InsufficientCapacityError,
    Machine,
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
_PASSING = {"RequestLimitExceeded", "InternalError", "ServiceUnavailable", "Unavailable"}
# A repeat must pass the write gate, so botocore makes none.
_CONFIG = Config(
    connect_timeout=10, read_timeout=30, retries={"total_max_attempts": 1}, max_pool_connections=32
)


class Ec2(Provider):
    def __init__(self, settings: schema.Provider) -> None:
        self._settings = settings
        where = {"region_name": settings.region, "endpoint_url": settings.endpoint_url}
        try:
            self.client = boto3.Session().client("ec2", config=_CONFIG, **where)
        except (BotoCoreError, ValueError) as error:
            raise JobError(
                f"the provider ec2 cannot start: {error}", "ClusterUnavailable"
            ) from None

    def create(self, launch: Launch) -> Machine:
        if machine := self.find(launch.id):
            return machine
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
            TagSpecifications=[
                {"ResourceType": "instance", "Tags": [{"Key": LAUNCH_ID, "Value": launch.id}]}
            ],
        )
        for group in fleet.get("Instances", ()):
            for instance_id in group["InstanceIds"]:
                return _machine(zone, instance_id)
        for error in fleet.get("Errors", ()):
            raise _failure(error.get("ErrorCode", ""), error.get("ErrorMessage", ""))
        raise RetryableError("CreateFleet gave neither an instance nor an error")

    def find(self, launch_id: str) -> Machine | None:
        for instance in self._instances(launch_id):
            return _machine(instance["Placement"]["AvailabilityZone"], instance["InstanceId"])
        return None

    def delete(self, launch_id: str) -> None:
        if ids := [instance["InstanceId"] for instance in self._instances(launch_id)]:
            self._call("terminate_instances", InstanceIds=ids)

    def _instances(self, launch_id: str) -> list[dict[str, Any]]:
        tagged = [{"Name": f"tag:{LAUNCH_ID}", "Values": [launch_id]}]
        return [
            instance
            for reservation in self._call("describe_instances", Filters=tagged)["Reservations"]
            for instance in reservation["Instances"]
            if instance["State"]["Name"] != "terminated"
        ]

    def _call(self, operation: str, **parameters: Any) -> Any:
        try:
            return getattr(self.client, operation)(**parameters)
        except ClientError as error:
            said, status = error.response["Error"], error.response["ResponseMetadata"]
            is_definite = status["HTTPStatusCode"] < 500
            raise _failure(said.get("Code", ""), said.get("Message", ""), is_definite) from error
        except BotoCoreError as error:
            raise RetryableError(str(error)) from error


def _machine(zone: str, instance_id: str) -> Machine:
    return Machine(f"aws:///{zone}/{instance_id}")


def _failure(code: str, message: str, is_definite: bool = True) -> ProviderError:
    if code in _NO_CAPACITY:
        return InsufficientCapacityError(f"{code}: {message}")
    if is_definite and code not in _PASSING:
        return FatalError(f"{code}: {message}")
    return RetryableError(f"{code}: {message}")

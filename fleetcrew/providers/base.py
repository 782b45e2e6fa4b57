"""What every provider offers. Each operation may be repeated with the same launch id."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from fleetcrew.clusters.exchange import Reply
from fleetcrew.clusters.failures import ClusterError
from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.provision.launches import Launch
from fleetcrew.planning.catalog import InstanceType


class ProviderError(Exception):
    code: str


class InsufficientCapacityError(ProviderError):
    code = "InsufficientCapacity"


class RetryableError(ProviderError):
    """The outcome is not known."""

    code = "Retryable"


class FatalError(ProviderError):
    code = "Fatal"


class Machine(NamedTuple):
    provider_id: str
    """Empty until the provider knows it."""
    is_removable: bool = True


class Provider(ABC):
    def instance_types(self) -> list[InstanceType]:
        raise invalid("instanceTypes: give a catalog in the request, or in the cluster's settings")

    @abstractmethod
    def create(self, launch: Launch) -> Machine:
        """Called from many threads at once."""

    @abstractmethod
    def find(self, launch_id: str) -> Machine | None: ...

    @abstractmethod
    def delete(self, launch_id: str) -> None: ...

    def confirm(self, launch_id: str) -> None:  # noqa: B027
        """The machine that `find` gives has registered as this launch's."""


@contextlib.contextmanager
def api_errors() -> Iterator[None]:
    try:
        yield
    except (ClusterError, JobError) as error:
        raise RetryableError(str(error)) from error


def require(reply: Reply, *tolerated: int) -> None:
    if reply.status not in (200, 201, 202, *tolerated):
        is_definite = 400 <= reply.status < 500 and reply.status not in (401, 408, 409, 429)
        raise (FatalError if is_definite else RetryableError)(str(reply.refusal()))

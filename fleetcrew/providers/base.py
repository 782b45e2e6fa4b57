"""What every provider offers. Each operation may be repeated with the same launch id."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator

from fleetcrew.clusters.exchange import Reply
from fleetcrew.clusters.failures import ClusterError
from fleetcrew.errors import JobError
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.machine import Machine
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


class Provider(ABC):
    deletes_nodes = False
    """Whether it deletes a machine's Node itself, after a drain of its own."""

    def instance_types(self) -> list[InstanceType] | None:
        """None if it has no catalog of its own."""
        return None

    @abstractmethod
    def create(self, launch: Launch) -> str:
        """Gives the provider id, if that is known yet. Called from many threads at once."""

    @abstractmethod
    def machines(self) -> list[Machine]:
        """All that bear a launch's id, and the strays, from one listing."""

    @abstractmethod
    def delete(self, launch_id: str) -> None: ...

    def require_removable(self, launch_id: str) -> None:  # noqa: B027
        """Raises ProviderError if `delete` would now refuse the machine that `machines` gave."""

    def confirm(self, launch_id: str) -> None:  # noqa: B027
        """The machine that `machines` gave is about to register as this launch's."""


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

"""Whether a status result says that its cluster is ready. Terminal and page share this."""

from fleetcrew.jobs.request import Result
from fleetcrew.kube import values
from fleetcrew.kube.values import Value


class Remark(Value, frozen=True):
    """A condition, or the fault that the latest probe found."""

    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class Readiness(Value, frozen=True):
    observed_ready: bool | None = None
    observed_fault: Remark | None = None
    conditions: list[Remark] = []

    @property
    def unmet(self) -> list[Remark]:
        return [condition for condition in self.conditions if condition.status != "True"]

    @property
    def faults(self) -> list[Remark]:
        """The latest probe's comes first, and stands in for that of `Ready`, which lags."""
        if self.observed_fault is None:
            return self.unmet
        return [self.observed_fault, *(each for each in self.unmet if each.type != "Ready")]

    @property
    def is_ready(self) -> bool | None:
        """By the latest probe and by `Ready` alike. None for a snapshot, which has no server."""
        if self.observed_ready is None:
            return None
        return self.observed_ready and all(condition.type != "Ready" for condition in self.unmet)


def of(result: Result) -> Readiness:
    return values.convert(result, Readiness)


def is_ready(result: Result) -> bool | None:
    return of(result).is_ready

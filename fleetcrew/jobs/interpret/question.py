from typing import Any

import msgspec

from fleetcrew.jobs.interpret.request import MemberStatus


class Question(msgspec.Struct, frozen=True, gc=False):
    """A request whose object has been found and whose time is fixed."""

    operation: str
    object: dict[str, Any]
    observed: dict[str, Any]
    replicas: int
    members: list[MemberStatus] | None
    now: float
    object_key: str = "object"
    """What the request calls the object, for errors."""

    @property
    def type(self) -> tuple[str, str]:
        return self.object["apiVersion"], self.object["kind"]

"""Tasks that only fleetcrew itself sends, and that nothing runs in a caller's process."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

from fleetcrew.errors import JobError
from fleetcrew.jobs.request import Request
from fleetcrew.jobs.result import Record
from fleetcrew.runs.kinds import Kind

from . import base

R = TypeVar("R", bound=Request)


def register(name: str, request: type[R], work: Callable[[R, base.RunningJob], Record]) -> None:
    def refuse(*_: object) -> NoReturn:
        raise JobError(f"{name} is served by workers only", "Unsupported")

    base.register(Kind(name, request, Record, refuse), work)

from typing import NamedTuple


class Obstacle(NamedTuple):
    """Why a pod does not run: on one node, or anywhere."""

    reason: str
    message: str
    names: tuple[str, ...] = ()
    """The taint, or the resources, that it is about."""

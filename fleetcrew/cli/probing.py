"""`--probe` of the commands that run for long."""

from fleetcrew.cli import options
from fleetcrew.errors import JobError
from fleetcrew.queue import liveness
from fleetcrew.runs import configured


def require_alive(role: liveness.Role) -> None:
    """A process outlives a broken file. Its probe must too, or the restart would be its end."""
    try:
        settings = options.load_settings()
    except JobError:
        settings = configured.load(None)
    if complaint := liveness.complaint(settings, role):
        raise JobError(complaint, "Unavailable")

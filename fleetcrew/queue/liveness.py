"""A sign of life: a file that a worker or a watcher touches for as long as it does its work."""

import contextlib
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from fleetcrew.settings import Settings

_FRESH_SECONDS = 10


class Role(NamedTuple):
    name: str
    work: str


WORKER = Role("worker", "asked for a job")
WATCHER = Role("watcher", "renewed its leases")


def _path(settings: Settings, role: Role) -> Path:
    default = Path(tempfile.gettempdir(), f"fleetcrew-{role.name}-{os.getuid()}.alive")
    return settings.worker_probe_file or default


def show(settings: Settings, role: Role = WORKER) -> None:
    with contextlib.suppress(OSError):  # the probe then fails, and names the file
        _path(settings, role).touch()


def complaint(settings: Settings, role: Role = WORKER) -> str | None:
    """Why the process does not look alive, if it does not."""
    path = _path(settings, role)
    try:
        age = time.time() - path.stat().st_mtime
    except OSError as error:
        return f"no {role.name} has {role.work} here: {path}: {error.strerror}"
    return f"the {role.name} has not {role.work} in {age:.0f} s" if age > _FRESH_SECONDS else None

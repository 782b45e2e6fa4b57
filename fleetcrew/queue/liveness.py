"""A worker's sign of life: a file that it touches for as long as it takes jobs."""

import contextlib
import os
import tempfile
import time
from pathlib import Path

from fleetcrew.settings import Settings

_FRESH_SECONDS = 10


def _path(settings: Settings) -> Path:
    default = Path(tempfile.gettempdir(), f"fleetcrew-worker-{os.getuid()}.alive")
    return settings.worker_probe_file or default


def show(settings: Settings) -> None:
    with contextlib.suppress(OSError):  # the probe then fails, and names the file
        _path(settings).touch()


def complaint(settings: Settings) -> str | None:
    """Why the worker does not look alive, if it does not."""
    path = _path(settings)
    try:
        age = time.time() - path.stat().st_mtime
    except OSError as error:
        return f"no worker has taken jobs here: {path}: {error.strerror}"
    return f"the worker has not asked for a job in {age:.0f} s" if age > _FRESH_SECONDS else None

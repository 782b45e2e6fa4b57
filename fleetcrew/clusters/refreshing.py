"""Saves a refreshed OIDC login to its kubeconfig, as kubectl does, without losing another's.

A refresh spends the old refresh token. Were two threads or workers each to read the file, refresh
their own user and write it back, the first one's new token would be gone.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from fleetcrew.clusters.failures import LoginError
from fleetcrew.documents import yaml_text

_RETRY_SECONDS = 0.02


@contextlib.contextmanager
def turn_at(kubeconfig: Path, timeout_seconds: float) -> Iterator[None]:
    """The lock is on the folder, since saving replaces the file."""
    gives_up_at = time.monotonic() + timeout_seconds
    folder = os.open(kubeconfig.resolve().parent, os.O_RDONLY)
    try:
        while not _lock(folder):
            if time.monotonic() > gives_up_at:
                raise LoginError(f"another login of {kubeconfig} is still being refreshed")
            time.sleep(_RETRY_SECONDS)
        yield
    finally:
        os.close(folder)


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def save(kubeconfig: Path, document: object) -> None:
    """In one step, so that no reader sees half a file."""
    target, text = kubeconfig.resolve(), yaml_text.encode(document)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as private:
            (written := Path(private, target.name)).write_text(text, "utf-8")
            shutil.copymode(target, written)
            written.replace(target)
    except OSError:  # a file that is mounted by itself can be written, but not replaced
        target.write_text(text, "utf-8")

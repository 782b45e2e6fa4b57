"""Values that are read again when their files change.

Files are polled with `stat`, which follows links. That sees an edit in place, a rename, and the
swap of a link by which Kubernetes updates a mounted ConfigMap or Secret, on any file system.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from fleetcrew.errors import JobError

T = TypeVar("T")

# The first half of a YAML file is often valid, so a file is read only once it has stood still.
SETTLE_SECONDS = 1
# A read can fail for a reason that no stamp shows, such as a lack of file descriptors.
_RETRY_SECONDS = 5


class _Stamp(NamedTuple):
    inode: int
    size: int
    changed_at_ns: int


_Stamps = tuple[_Stamp | None, ...]


def _stamp(path: Path) -> _Stamp | None:
    try:
        found = os.stat(path)  # noqa: PTH116 - for every job, and pathlib is slow
    except (OSError, ValueError):
        return None
    return _Stamp(found.st_ino, found.st_size, found.st_ctime_ns)


class Watched(Generic[T]):
    """One thread at a time may refresh it, and any may read its attributes."""

    def __init__(self, paths: Sequence[Path], read: Callable[[], T]) -> None:
        self._paths, self._read = paths, read
        self.value: T | None = None
        """From the last read that succeeded."""
        self.problem: str | None = None
        """Why the last read failed."""
        self._seen, self._seen_at = self._stamps(), time.monotonic()
        self._take(self._seen)

    @property
    def has_changed(self) -> bool:
        return self._stamps() != self._taken

    def refresh(self) -> None:
        stamps, now = self._stamps(), time.monotonic()
        if stamps != self._seen:
            self._seen, self._seen_at = stamps, now
        if stamps == self._taken and (self.problem is None or now < self._retry_at):
            return
        if now - self._seen_at >= SETTLE_SECONDS or all(map(_is_old, stamps)):
            self._take(stamps)

    def _stamps(self) -> _Stamps:
        return tuple(map(_stamp, self._paths))

    def _take(self, stamps: _Stamps) -> None:
        try:
            value = self._read()
        except JobError as error:
            self.problem = error.message
        except Exception as error:  # no content of a file may end a process, or fail its jobs
            self.problem = f"cannot read {', '.join(map(str, self._paths))}: {error!r}"
        else:
            if self.value is None or self._stamps() == stamps:  # else it is being written again
                self.value, self.problem = value, None
        self._taken: _Stamps = stamps
        self._retry_at: float = time.monotonic() + _RETRY_SECONDS


def _is_old(stamp: _Stamp | None) -> bool:
    """By the file's own time, so that all processes on a machine take a change together."""
    return stamp is not None and time.time() - stamp.changed_at_ns / 1e9 >= SETTLE_SECONDS


class WatchedFiles(Generic[T]):
    """Files that are each read alone, so that a broken one holds up no other."""

    def __init__(self, read: Callable[[Path], T]) -> None:
        self._read = read
        self.by_path: dict[Path, Watched[T]] = {}

    def refresh(self, paths: Iterable[Path]) -> None:
        self.by_path = {path: self.by_path.get(path) or self._watch(path) for path in paths}
        for watched in self.by_path.values():
            watched.refresh()

    def _watch(self, path: Path) -> Watched[T]:
        return Watched([path], lambda: self._read(path))

"""Customizations from files and folders, read again whenever one of those changes."""

import functools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fleetcrew.documents import files
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import JobError, invalid, placed, within
from fleetcrew.jobs.interpret.customization import CUSTOMIZATION, Customization
from fleetcrew.kube import object_lists, values
from fleetcrew.settings import Settings

_SUFFIXES = (".yaml", ".yml", ".json")


_last_good: dict[tuple[Path, ...], Sequence[Customization]] = {}

log = logging.getLogger(__name__)


def configured(settings: Settings) -> Sequence[Customization]:
    """A file that breaks after the start fails no job: the scripts from before stay in force."""
    if not (paths := tuple(settings.customizations)):
        return ()
    try:
        stamped = tuple((path, _stamp(path)) for path in files_in(paths))
        _last_good[paths] = _load(stamped, settings.document_limits)
    except JobError as error:
        if paths not in _last_good:
            raise placed(error, "customizations") from None
        log.error("customizations.not_reloaded: %s", error)
    return _last_good[paths]


def files_in(paths: Iterable[Path]) -> Iterator[str]:
    """A mounted ConfigMap has every file twice: hidden, and behind a link."""
    seen = set()
    for path in paths:
        if not path.is_dir():
            yield str(path)
        for folder, folders, names in os.walk(path, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            shown = (name for name in sorted(names) if not name.startswith("."))
            yield from (f"{folder}/{name}" for name in shown if name.lower().endswith(_SUFFIXES))


def among(documents: Iterable[Any]) -> list[dict[str, Any]]:
    """The customizations, as written. Test data and other kinds may stand beside them."""
    typed = [d for d in documents if isinstance(d, dict) and isinstance(d.get("kind"), str)]
    return [
        entry.whole()
        for entry in object_lists.flatten(typed, "documents")
        if entry.is_a(CUSTOMIZATION)
    ]


def parsed(written: dict[str, Any]) -> Customization:
    customization = values.convert(written, Customization)
    customization.check()
    return customization


def _stamp(path: str) -> object:
    try:
        found = os.stat(path)  # noqa: PTH116 - on every call, and pathlib is slow
    except OSError as error:
        raise invalid(f"cannot read {path}: {error.strerror}") from None
    return found.st_mtime_ns, found.st_ino, found.st_size


@functools.lru_cache(maxsize=1)
def _load(stamped: tuple[tuple[str, object], ...], limits: DocumentLimits) -> list[Customization]:
    loaded = []
    for path, _ in stamped:
        documents = files.read(Path(path), limits)
        with within(path):
            loaded += [parsed(written) for written in among(documents)]
    return loaded

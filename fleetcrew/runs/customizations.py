"""Customizations from files and folders, read again whenever one of those changes."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fleetcrew.documents import files
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import invalid, within
from fleetcrew.jobs.interpret.customization import CUSTOMIZATION, Customization
from fleetcrew.kube import snapshot, values
from fleetcrew.settings import Settings

_SUFFIXES = (".yaml", ".yml", ".json")


def configured(settings: Settings) -> Sequence[Customization]:
    if not settings.customizations:
        return ()
    with within("customizations"):
        stamped = tuple((path, _stamp(path)) for path in files_in(settings.customizations))
        return _load(stamped, settings.document_limits)


def files_in(paths: Iterable[Path]) -> Iterator[str]:
    """Hidden entries are passed over: a mounted ConfigMap has every file twice."""
    for path in paths:
        if not path.is_dir():
            yield str(path)
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            shown = (name for name in sorted(names) if not name.startswith("."))
            yield from (f"{folder}/{name}" for name in shown if name.lower().endswith(_SUFFIXES))


def among(documents: Iterable[Any]) -> list[dict[str, Any]]:
    """The customizations, as written. Test data and other kinds may stand beside them."""
    typed = [d for d in documents if isinstance(d, dict) and isinstance(d.get("kind"), str)]
    return [
        entry.whole() for entry in snapshot.flatten(typed, "documents") if entry.is_a(CUSTOMIZATION)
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

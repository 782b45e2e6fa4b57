"""The contexts of a kubeconfig. Reading them loads no credentials and runs no plugin."""

import copy
import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from fleetcrew.documents import files
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import JobError, invalid, within
from fleetcrew.kube import values
from fleetcrew.kube.values import Value
from fleetcrew.settings.reloading import Problem
from fleetcrew.settings.schema import DNS_LABEL, Settings
from fleetcrew.settings.watching import WatchedFiles

_DIGEST_CHARACTERS = 6
_SECTIONS = ("clusters", "contexts", "users")


class _Details(Value, frozen=True):
    namespace: str = ""


class _Context(Value, frozen=True):
    name: object = ""
    context: _Details = _Details()


class _Kubeconfig(Value, frozen=True, rename="kebab"):
    current_context: object = None
    contexts: tuple[_Context, ...] = ()


class Contexts(NamedTuple):
    current: str | None
    namespaces: dict[str, str]
    """By context name; empty where a context sets none."""


def paths(named: Path | None) -> list[Path]:
    """The files that kubectl would read."""
    if named:
        return [named]
    listed = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    candidates = (Path(entry).expanduser() for entry in listed)
    return [path for path in candidates if path.is_file() or _last_good(path)]


def document(path: Path) -> dict[str, object]:
    """The file, or its last good version in a process that keeps one."""
    try:
        return read(path)
    except JobError:
        if last_good := _last_good(path):
            return copy.deepcopy(last_good)
        raise


def read(path: Path) -> dict[str, object]:
    documents = files.read(path, DocumentLimits())
    with within(str(path)):
        written = files.only_mapping(documents, "a kubeconfig")
        values.convert(written, _Kubeconfig)
        for section in _SECTIONS:
            if section in _last_good(path) and section not in written:
                raise invalid(f"has lost its `{section}`; it may be half written")
    return written


_watched = WatchedFiles(read)


def _last_good(path: Path) -> dict[str, object]:
    watched = _watched.by_path.get(path)
    return (watched and watched.value) or {}


def keep_last_good(settings: Settings) -> list[Problem]:
    """A step of a `Reloader`. In its process, a file that breaks is read as it last was."""
    named: set[Path | None] = {None} if settings.clusters is None else set()
    for cluster in (*(settings.clusters or []), *settings.departed):
        if not (cluster.snapshot or cluster.in_cluster):
            named.add(cluster.kubeconfig)
        if cluster.provider and cluster.provider.kubeconfig:
            named.add(cluster.provider.kubeconfig)
    _watched.refresh(path for each in named for path in paths(each))
    return [Problem("kubeconfig", w.problem) for w in _watched.by_path.values() if w.problem]


def version() -> list[object]:
    """Differs once `keep_last_good` has seen a change."""
    return [watched.value for watched in _watched.by_path.values()]


def contexts(named: Path | None) -> Contexts:
    """As in kubectl, the first file to give a context, or the current one, wins."""
    current, namespaces = None, dict[str, str]()
    for path in paths(named):
        written = document(path)
        with within(str(path)):
            config = values.convert(written, _Kubeconfig)
        current = current or config.current_context
        for entry in config.contexts:
            namespaces.setdefault(str(entry.name), entry.context.namespace)
    return Contexts(str(current) if current else None, namespaces)


def cluster_name(context: str) -> str:
    """A DNS label for a context. It depends on no other context, so it never changes."""
    if DNS_LABEL.fullmatch(context):
        return context
    last_part = context.rpartition("/")[2] if context.startswith("arn:") else context
    readable = re.sub(r"[^a-z0-9]+", "-", last_part.lower())[: 62 - _DIGEST_CHARACTERS].strip("-")
    digest = hashlib.sha256(context.encode(errors="replace")).hexdigest()[:_DIGEST_CHARACTERS]
    return f"{readable or 'context'}-{digest}"

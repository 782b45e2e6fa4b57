"""The contexts of a kubeconfig. Reading them loads no credentials and runs no plugin."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from fleetcrew.documents import files
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import within
from fleetcrew.kube import values
from fleetcrew.kube.values import Value
from fleetcrew.settings.schema import DNS_LABEL

_DIGEST_CHARACTERS = 6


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
    return [path for entry in listed if (path := Path(entry).expanduser()).is_file()]


def document(path: Path) -> dict[str, object]:
    documents = files.read(path, DocumentLimits())
    with within(str(path)):
        return files.only_mapping(documents, "a kubeconfig")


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

"""Which cluster a command is about, and where its job runs."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from fleetcrew.cli import options, progress, terminal
from fleetcrew.clusters import fleet, kubeconfig
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.clusters.kubeconfig import Contexts
from fleetcrew.documents import files
from fleetcrew.errors import invalid, quoted, way_out
from fleetcrew.jobs.request import Result
from fleetcrew.kube import snapshot
from fleetcrew.kube.values import DEFAULT_NAMESPACE
from fleetcrew.runs import fleets, in_process, kinds
from fleetcrew.runs.context import Context
from fleetcrew.settings import Cluster, Settings

# A fleet job has a deadline of its own. This one only ends the wait for a gateway that is gone.
_FLEET_SECONDS = 3600


def token() -> str | None:
    """From the environment only, since anyone can read a command line."""
    return os.environ.get("FLEETCREW_TOKEN")


def _warn_of_misspelt_kinds(found: set[str]) -> None:
    """A job ignores the types that it does not read, and `node` would be one of them."""
    read = {api_type.kind.lower(): api_type.kind for api_type in kinds.everything_read()}
    for kind in sorted(found - set(read.values())):
        if meant := read.get(re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()):
            terminal.complain(f"warning: the kind {kind!r} is ignored; did you mean {meant!r}?")


@dataclass(kw_only=True)
class Target:
    context: str | None = None
    cluster: str | None = None
    snapshots: tuple[str, ...] = ()
    all_clusters: bool = False
    cluster_selector: dict[str, Any] | None = None
    kubeconfig: Path | None = None
    namespace: str | None = None
    request_timeout: float | None = None
    gateway: str | None = None
    _of_context: Cluster | None = None

    def __post_init__(self) -> None:
        ways = (
            self.context,
            self.cluster,
            self.snapshots,
            self.all_clusters,
            self.cluster_selector,
        )
        if sum(map(bool, ways)) > 1:
            raise click.UsageError(
                "give only one of --context, --cluster, --all-clusters, --cluster-selector "
                "and --snapshot"
            )

    @cached_property
    def settings(self) -> Settings:
        loaded = options.load_settings()
        if self.request_timeout is None:
            return loaded
        # As in kubectl, 0 is no limit; the job's own still holds.
        seconds = self.request_timeout or loaded.job_timeout_seconds
        return loaded.model_copy(update={"request_timeout_seconds": seconds})

    @property
    def title(self) -> str:
        if self.uses_context:
            return self._context_name
        return self.cluster or ("snapshot" if self.snapshots else "fleet")

    @property
    def is_fleet(self) -> bool:
        return bool(self.all_clusters or self.cluster_selector)

    @property
    def uses_context(self) -> bool:
        return not (self.cluster or self.snapshots or self.is_fleet)

    @property
    def is_named(self) -> bool:
        return bool(self.context) or not self.uses_context

    def source(self) -> dict[str, Any]:
        """The part of a request that names the cluster."""
        if self.snapshots:
            return {"objects": [item for name in self.snapshots for item in self._saved(name)]}
        if self.cluster:
            return {"cluster": self.cluster}
        if self.is_fleet:
            return {"clusterSelector": self.cluster_selector or {}}
        self._of_context = self._cluster_of_context()
        return {"cluster": self._of_context.name}

    def manifests(self, filename: str) -> list[Any]:
        if filename == "-" and "-" in self.snapshots:
            raise click.UsageError("only one of -f and --snapshot can be standard input")
        return options.read_documents(filename, self.settings)

    def catalog(self, filename: str | None) -> list[Any] | None:
        if not filename:
            return None
        documents = options.read_documents(filename, self.settings)
        with options.reading(filename):
            return files.only_list(documents, "a catalog")

    def namespace_of(self, manifest: dict[str, Any]) -> Any:
        metadata = manifest.get("metadata")
        if named := self.namespace or (isinstance(metadata, dict) and metadata.get("namespace")):
            return named
        if not self.uses_context:
            return DEFAULT_NAMESPACE
        return self._contexts.namespaces.get(self._context_name) or DEFAULT_NAMESPACE

    def ask(self, kind: str, fields: dict[str, Any]) -> Result:
        return self.run(kind, self.source() | fields)

    def run(self, kind: str, request: dict[str, Any]) -> Result:
        if fleets.is_fleet_request(request):
            result = self._run_for_fleet(kind, request)
            if not result["clusters"]:
                self._explain_emptiness()
            return result
        if self.gateway:
            from fleetcrew.client import Client

            return Client(self.gateway, token()).run(kind, request)
        with self.job_context() as context:
            return in_process.execute(kind, request, context)

    @contextlib.contextmanager
    def job_context(self) -> Iterator[Context]:
        with progress.of_reading() as show:
            yield Context(self.settings, self._fleet(), show)

    def _run_for_fleet(self, kind: str, request: dict[str, Any]) -> Result:
        if not self.gateway:
            with progress.of_fleet() as show:
                context = Context(self.settings, self._fleet())
                return in_process.execute(kind, request, context, show)
        from fleetcrew import client

        connected = client.Client(self.gateway, token())
        job = connected.submit(kind, request)
        with progress.of_fleet_job(client.Gateway(self.gateway, token()), kind, job["id"]):
            return client.result_of(connected, job, timeout=_FLEET_SECONDS)

    def _explain_emptiness(self) -> None:
        if not self.all_clusters:
            terminal.complain("note: no cluster matches; labels come from the settings' `clusters`")
        elif self.gateway:
            raise invalid("--all-clusters: the gateway has no cluster for this token")
        else:
            raise invalid(
                "--all-clusters: there is none; give --kubeconfig, or `clusters` settings"
            )

    def _fleet(self) -> Fleet | None:
        if self._of_context:
            return Fleet([self._of_context])
        if self.kubeconfig and self.settings.clusters is None:
            return Fleet.of_contexts(self.kubeconfig)
        return None

    def _saved(self, name: str) -> list[dict[str, Any]]:
        documents = options.read_documents(name, self.settings)
        with options.reading(name):
            # What a failed `kubectl get > FILE` leaves must not read as an empty cluster.
            if all(document is None for document in documents):
                raise invalid("is empty; save one with `fleetcrew snapshot > FILE`")
            objects = snapshot.of_documents(documents)
        _warn_of_misspelt_kinds({item["kind"] for item in objects})
        return objects

    @cached_property
    def _contexts(self) -> Contexts:
        return kubeconfig.contexts(self.kubeconfig)

    @cached_property
    def _context_name(self) -> str:
        known, name = self._contexts.namespaces, self.context or self._contexts.current
        if not name:
            raise invalid("there is no current context; give --context, --cluster or --snapshot")
        if name not in known and not self.gateway:
            hint = way_out(name, known) if known else "no kubeconfig was found"
            raise invalid(f"--context: the kubeconfig has no context {quoted(name)}; {hint}")
        return name

    def _cluster_of_context(self) -> Cluster:
        for configured in self.settings.clusters or []:
            if (configured.context, configured.kubeconfig) == (self._context_name, self.kubeconfig):
                return configured
        return fleet.of_context(self._context_name, self.kubeconfig)

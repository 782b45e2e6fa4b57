"""Which cluster a command is about, as its flags say."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from fleetcrew.cli import inputs, options, terminal
from fleetcrew.clusters import fleet, kubeconfig
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.clusters.kubeconfig import Contexts
from fleetcrew.errors import hint, invalid, quoted
from fleetcrew.kube import readable
from fleetcrew.kube.values import DEFAULT_NAMESPACE
from fleetcrew.settings import Cluster, Settings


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
    needs_cluster: bool = True
    """False if the question is about files alone, and no current context stands in."""
    needs_others: bool = False
    """True if a question about one context draws on the rest of the fleet."""
    _has_warned: bool = False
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
            return self._context_name if self.needs_cluster else "manifests"
        return self.cluster or "snapshot"

    @cached_property
    def fleet_contexts(self) -> dict[str, str]:
        """If the fleet is the kubeconfig: each cluster's context, by which people know it."""
        if not self.is_fleet or self.gateway or self.settings.clusters is not None:
            return {}
        return {kubeconfig.cluster_name(name): name for name in self._contexts.namespaces}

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
            saved = (inputs.saved_objects(name, self.settings) for name in self.snapshots)
            return {"objects": list(itertools.chain.from_iterable(saved))}
        if self.cluster:
            return {"cluster": self.cluster}
        if self.is_fleet:
            return {"clusterSelector": self.cluster_selector or {}}
        self._of_context = self._cluster_of_context()
        return {"cluster": self._of_context.name}

    def manifests(self, filename: str) -> list[Any]:
        if filename == "-" and "-" in self.snapshots:
            raise click.UsageError("only one of -f and --snapshot can be standard input")
        return inputs.documents(filename, self.settings)

    def namespace_of(self, manifest: dict[str, Any]) -> Any:
        metadata = manifest.get("metadata")
        if named := self.namespace or (isinstance(metadata, dict) and metadata.get("namespace")):
            return named
        if not self.uses_context:
            if not self._has_warned:
                self._warn_of_context_namespaces()
            return DEFAULT_NAMESPACE
        return self._contexts.namespaces.get(self._context_name) or DEFAULT_NAMESPACE

    def _warn_of_context_namespaces(self) -> None:
        """A fleet gets one question, so the namespace of a context cannot count there."""
        self._has_warned = True
        namespaces = self._contexts.namespaces if self.fleet_contexts else {}
        if own := [
            name for name, each in namespaces.items() if each not in ("", DEFAULT_NAMESPACE)
        ]:
            terminal.complain(
                f"warning: the namespace is {DEFAULT_NAMESPACE} in every cluster, although "
                f"{readable.first_few(own)} set another; give -n"
            )

    def own_fleet(self) -> Fleet | None:
        """In place of that of the settings. Call `source` first."""
        if self._of_context:
            return Fleet([*(self._others() if self.needs_others else ()), self._of_context])
        if self.kubeconfig and self.settings.clusters is None:
            return Fleet.of_contexts(self.kubeconfig)
        return None

    def cluster_called(self, name: str) -> str:
        """Where the fleet is the kubeconfig, people know a cluster by its context."""
        is_context = not self.gateway and self.settings.clusters is None
        return kubeconfig.cluster_name(name) if is_context else name

    def _others(self) -> Iterable[Cluster]:
        configured = self.settings.clusters
        return Fleet.of_contexts(self.kubeconfig) if configured is None else configured

    @cached_property
    def _contexts(self) -> Contexts:
        return kubeconfig.contexts(self.kubeconfig)

    @cached_property
    def _context_name(self) -> str:
        known, name = self._contexts.namespaces, self.context or self._contexts.current
        if not name:
            raise invalid("there is no current context; give --context, --cluster or --snapshot")
        if name not in known and not self.gateway:
            advice = hint(name, known) if known else "no kubeconfig was found"
            raise invalid(f"--context: the kubeconfig has no context {quoted(name)}; {advice}")
        return name

    def _cluster_of_context(self) -> Cluster:
        for configured in self.settings.clusters or []:
            if (configured.context, configured.kubeconfig) == (self._context_name, self.kubeconfig):
                return configured
        return fleet.of_context(self._context_name, self.kubeconfig)

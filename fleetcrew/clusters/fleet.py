"""Which clusters there are."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from fleetcrew.clusters import kubeconfig
from fleetcrew.errors import hint, invalid, quoted
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.settings import Cluster, Settings


class Fleet:
    def __init__(self, clusters: Iterable[Cluster]) -> None:
        self._by_name = {cluster.name: cluster for cluster in sorted(clusters, key=_name)}

    @classmethod
    def of(cls, settings: Settings) -> "Fleet":
        """The configured clusters; without that key, every context of the kubeconfig."""
        return cls.of_contexts(None) if settings.clusters is None else cls(settings.clusters)

    @classmethod
    def of_contexts(cls, path: Path | None) -> "Fleet":
        return cls(of_context(name, path) for name in kubeconfig.contexts(path).namespaces)

    def __iter__(self) -> Iterator[Cluster]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def named(self, name: str) -> Cluster:
        if name in self._by_name:
            return self._by_name[name]
        advice = hint(name, self._by_name) if self else "list it under `clusters` in the settings"
        raise invalid(f"cluster: {quoted(name)} is not in the fleet; {advice}")

    def selected(self, selector: LabelSelector) -> list[Cluster]:
        return [cluster for cluster in self if selector.matches(cluster.labels)]


def of_context(context: str, path: Path | None) -> Cluster:
    name = kubeconfig.cluster_name(context)
    return Cluster.model_construct(name=name, context=context, kubeconfig=path)


def _name(cluster: Cluster) -> str:
    return cluster.name

from collections import defaultdict
from typing import Any

import click

from fleetcrew.cli import display, options, terminal
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.runs import kinds
from fleetcrew.runs.kinds import Permission
from fleetcrew.settings import Cluster

_PROBES_AND_DISCOVERY = ["/api", "/api/*", "/apis", "/apis/*", "/healthz", "/readyz", "/version"]


@click.command("rbac")
@click.option("--cluster", metavar="NAME", help="A cluster of the settings.")
@options.config
@options.output("yaml", "json")
def command(cluster: str | None, output: str) -> None:
    """Print the least ClusterRole that fleetcrew needs in a cluster.

    Apply it, and bind it to the user or service account that the workers log in as.
    """
    settings = options.load_settings()
    clusters = [Fleet.of(settings).named(cluster)] if cluster else settings.clusters or []
    if cluster and settings.clusters is None:
        terminal.complain("note: this role only reads; give --config for what a cluster allows")
    if len({frozenset(_permissions(each)) for each in clusters}) > 1:
        terminal.complain("note: the clusters need different roles; give --cluster for one's own")
        clusters = []
    rules = _rules(_permissions(next(iter(clusters), None)))
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "fleetcrew"},
        "rules": [*rules, {"nonResourceURLs": _PROBES_AND_DISCOVERY, "verbs": ["get"]}],
    }
    display.emit(role, output)


def _permissions(cluster: Cluster | None) -> set[Permission]:
    lists = {Permission("list", read.group, read.plural) for read in kinds.everything_read()}
    return lists.union(*(kind.permissions(cluster) for kind in kinds.every()))


def _rules(permissions: set[Permission]) -> list[dict[str, Any]]:
    grouped = defaultdict(list)
    for verb, group, resource in permissions:
        grouped[group, verb].append(resource)
    return [
        {"apiGroups": [group], "resources": sorted(resources), "verbs": [verb]}
        for (group, verb), resources in sorted(grouped.items())
    ]

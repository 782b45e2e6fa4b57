from collections import defaultdict
from typing import Any

import click

from fleetcrew.cli import display, options
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.runs import kinds

_PROBES_AND_DISCOVERY = ["/api", "/api/*", "/apis", "/apis/*", "/healthz", "/readyz", "/version"]


@click.command("rbac")
@click.option("--cluster", metavar="NAME", help="A cluster of the settings.")
@options.config
@options.output("yaml", "json")
def command(cluster: str | None, output: str) -> None:
    """Print the least ClusterRole that fleetcrew needs in a cluster.

    Apply it, and bind it to the user or service account that the workers log in as.
    """
    if cluster:
        Fleet.of(options.load_settings()).named(cluster)
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "fleetcrew"},
        "rules": [*_reads(), {"nonResourceURLs": _PROBES_AND_DISCOVERY, "verbs": ["get"]}],
    }
    display.emit(role, output)


def _reads() -> list[dict[str, Any]]:
    by_group = defaultdict(list)
    for api_type in kinds.everything_read():
        by_group[api_type.group].append(api_type.plural)
    return [
        {"apiGroups": [group], "resources": sorted(plurals), "verbs": ["list"]}
        for group, plurals in sorted(by_group.items())
    ]

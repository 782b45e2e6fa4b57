"""What a status job asks of a live cluster, apart from its objects."""

import msgspec

from fleetcrew.clusters import discovery
from fleetcrew.clusters.api_server import ApiServer
from fleetcrew.clusters.failures import ClusterError, LoginError
from fleetcrew.jobs.status.history import Finding
from fleetcrew.jobs.status.result import ApiEnablement, ApiResource
from fleetcrew.kube.values import Value


class _Version(Value, frozen=True):
    git_version: str


def probe(server: ApiServer) -> Finding:
    try:
        reply = server.send("GET", "/readyz", accept="*/*")
        if reply.status == 404:
            reply = server.send("GET", "/healthz", accept="*/*")
    except LoginError as error:
        return Finding(False, "StatusCollectionFailed", str(error))
    except ClusterError as error:
        return Finding(False, "ClusterNotReachable", str(error))
    if reply.status == 200:
        return Finding(True, "ClusterReady", "the API server is ready")
    reason = "StatusCollectionFailed" if reply.status in (401, 403) else "ClusterNotReady"
    return Finding(False, reason, str(reply.refusal()))


def version(server: ApiServer) -> str | None:
    """None if the server does not tell, so that the last known version stays."""
    try:
        told = msgspec.json.decode(server.read("/version"), type=_Version)
    except (ClusterError, ValueError):
        return None
    return told.git_version


def api_enablements(server: ApiServer) -> tuple[list[ApiEnablement] | None, Finding]:
    served, failed = discovery.discover(server)
    if not served:
        return None, Finding(False, "Empty", "discovery gave nothing")
    enablements = [
        ApiEnablement(group_version, [ApiResource(each.plural, each.kind) for each in types])
        for group_version, types in sorted(served.items())
    ]
    finding = Finding(True, "Complete", "every group version was discovered")
    if failed:
        finding = Finding(False, "Partial", f"discovery failed for {', '.join(sorted(failed))}")
    return enablements, finding

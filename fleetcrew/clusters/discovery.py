"""Which types an API server serves."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import msgspec

from fleetcrew.clusters.api_server import ApiServer
from fleetcrew.clusters.exchange import JSON
from fleetcrew.clusters.failures import ClusterError, SilenceError
from fleetcrew.errors import JobError
from fleetcrew.kube import values
from fleetcrew.kube.values import ApiType, Metadata, Value

T = TypeVar("T")

_ROOTS = ("/api", "/apis")
_AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,{JSON}"


class _ResponseKind(Value, frozen=True):
    kind: str = ""


class _Resource(Value, frozen=True):
    resource: str = ""
    response_kind: _ResponseKind = _ResponseKind()
    scope: str = ""


class _Version(Value, frozen=True):
    version: str = ""
    freshness: str = ""
    resources: tuple[_Resource, ...] = ()


class _Group(Value, frozen=True):
    metadata: Metadata = Metadata()
    versions: tuple[_Version, ...] = ()


class _OlderGroup(Value, frozen=True):
    name: str = ""
    versions: tuple[_Version, ...] = ()


class _Root(Value, frozen=True):
    """/api or /apis: aggregated (`items`), or from an older server (the other two)."""

    kind: str = ""
    items: tuple[_Group, ...] = ()
    versions: tuple[str, ...] = ()
    groups: tuple[_OlderGroup, ...] = ()


class _OlderResource(Value, frozen=True):
    name: str = ""
    kind: str = ""
    namespaced: bool = False


class _OlderResources(Value, frozen=True):
    resources: tuple[_OlderResource, ...] = ()


class Discovery(NamedTuple):
    served: dict[str, list[ApiType]]
    """By group version."""
    failed: dict[str, str]
    """The group versions, or roots, that could not be read, each with its cause."""

    def add(self, group: str, version: str, types: Iterable[ApiType] | str) -> None:
        group_version = f"{group}/{version}" if group else version
        if isinstance(types, str):
            self.failed[group_version] = types
        else:
            self.served[group_version] = sorted(types, key=lambda served: served.plural)


def discover(server: ApiServer) -> Discovery:
    found = Discovery({}, {})
    for path in _ROOTS:
        root = _fetch(server, path, _Root, _AGGREGATED)
        if isinstance(root, SilenceError) and not found.served:
            return Discovery({}, dict.fromkeys(_ROOTS, str(root)))
        if isinstance(root, Exception):
            found.failed[path] = str(root)
        elif root.kind == "APIGroupDiscoveryList":
            _add_aggregated(found, root)
        else:
            _add_one_by_one(found, root, server)
    return found


def _add_aggregated(found: Discovery, root: _Root) -> None:
    for item in root.items:
        group = item.metadata.name
        for entry in item.versions:
            types = [
                ApiType(
                    group, entry.version, r.response_kind.kind, r.resource, r.scope != "Cluster"
                )
                for r in entry.resources
                if r.response_kind.kind  # without one, only its subresources are served
            ]
            stale = f"the server behind {group}/{entry.version} does not answer"
            found.add(group, entry.version, stale if entry.freshness == "Stale" else types)


def _add_one_by_one(found: Discovery, root: _Root, server: ApiServer) -> None:
    versions = [("", version) for version in root.versions]
    versions += [(group.name, entry.version) for group in root.groups for entry in group.versions]
    for group, version in versions:
        path = f"/apis/{group}/{version}" if group else f"/api/{version}"
        listed = _fetch(server, path, _OlderResources, JSON)
        if isinstance(listed, Exception):
            found.add(group, version, str(listed))
        else:
            whole = [r for r in listed.resources if "/" not in r.name]
            found.add(
                group,
                version,
                [ApiType(group, version, r.kind, r.name, r.namespaced) for r in whole],
            )


def _fetch(server: ApiServer, path: str, shape: type[T], accept: str) -> T | Exception:
    """The answer, or why there is none."""
    try:
        return values.convert(msgspec.json.decode(server.read(path, accept=accept)), shape)
    except (ClusterError, JobError, ValueError) as error:
        return error

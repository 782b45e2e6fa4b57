"""Which types an API server serves."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import msgspec

from fleetcrew.clusters.api_server import JSON, ApiServer
from fleetcrew.clusters.failures import ClusterError
from fleetcrew.errors import JobError
from fleetcrew.kube import values
from fleetcrew.kube.values import ApiType, Metadata, Value

T = TypeVar("T")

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
    failed: list[str]
    """The group versions, or roots, that could not be read."""


def discover(server: ApiServer) -> Discovery:
    found = Discovery({}, [])
    for path in ("/api", "/apis"):
        root = _fetch(server, path, _Root, _AGGREGATED)
        if root is None:
            found.failed.append(path)
            continue
        is_aggregated = root.kind == "APIGroupDiscoveryList"
        for group, version, types in _aggregated(root) if is_aggregated else _older(root, server):
            group_version = f"{group}/{version}" if group else version
            if types is None:
                found.failed.append(group_version)
            else:
                found.served[group_version] = sorted(types, key=lambda served: served.plural)
    return found


_Served = tuple[str, str, Iterable[ApiType] | None]


def _aggregated(root: _Root) -> Iterator[_Served]:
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
            yield group, entry.version, None if entry.freshness == "Stale" else types


def _older(root: _Root, server: ApiServer) -> Iterator[_Served]:
    versions = [("", version) for version in root.versions]
    versions += [(group.name, entry.version) for group in root.groups for entry in group.versions]
    for group, version in versions:
        path = f"/apis/{group}/{version}" if group else f"/api/{version}"
        if (listed := _fetch(server, path, _OlderResources, JSON)) is None:
            yield group, version, None
        else:
            whole = [r for r in listed.resources if "/" not in r.name]
            yield (
                group,
                version,
                [ApiType(group, version, r.kind, r.name, r.namespaced) for r in whole],
            )


def _fetch(server: ApiServer, path: str, shape: type[T], accept: str) -> T | None:
    try:
        return values.convert(msgspec.json.decode(server.read(path, accept=accept)), shape)
    except (ClusterError, JobError, ValueError):
        return None

"""A live cluster as a source of objects: listed in pages, each reduced and dropped."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec

from fleetcrew.clusters import discovery
from fleetcrew.clusters.api_server import ApiServer
from fleetcrew.clusters.failures import ClusterError, RefusedError
from fleetcrew.errors import JobError, invalid, quoted
from fleetcrew.kube import values
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.values import ApiType, Value
from fleetcrew.model.source import ListForbiddenError, Source

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str], None]
"""Told what is being listed, and how many have been read."""

_PAGE_SIZE = 500
_MAX_RESTARTS = 3
_ALWAYS_SERVED = ("", "apps", "node.k8s.io", "policy", "scheduling.k8s.io", "storage.k8s.io")


class _ListMetadata(Value, frozen=True):
    token: str = msgspec.field(default="", name="continue")
    resource_version: str = ""


class _Page(Value, Generic[T], frozen=True):
    # Required, so that the 200 of a proxy or a login page never reads as an empty list.
    items: list[T] | None
    metadata: _ListMetadata = _ListMetadata()


def path_of(api_type: ApiType, namespace: str | None = None, name: str | None = None) -> str:
    steps = ["apis", api_type.group] if api_type.group else ["api"]
    steps.append(api_type.version)
    if namespace is not None and api_type.namespaced:
        steps += ["namespaces", namespace]
    steps += [api_type.plural, name] if name else [api_type.plural]
    if any(step in ("", ".", "..") or "/" in step or "%" in step for step in steps):  # as client-go
        raise invalid(f"{quoted('/'.join(steps))} names nothing in a cluster")
    return "/" + "/".join(quote(step, safe="", errors="replace") for step in steps)


class LiveCluster(Source):
    is_live = True

    def __init__(self, name: str, server: ApiServer, progress: Progress = lambda *_: None) -> None:
        self.name = name
        self.server = server
        self._progress = progress

    def reduce(self, listing: Listing[T], reducer: Callable[[Iterable[T]], R]) -> R:
        for _ in range(1 + _MAX_RESTARTS):
            try:
                return reducer(self._objects(listing))
            except ClusterError as error:
                status = error.status if isinstance(error, RefusedError) else None
                if status == 403:
                    raise ListForbiddenError(*self.unavailable(error).args) from error
                # A 410 offers a token to go on with, but that would mix two moments in one sum.
                if status != 410:
                    raise self.unavailable(error) from error
        plural = listing.api_type.plural
        raise self.unavailable(f"the list of {plural} expired (410) {1 + _MAX_RESTARTS} times")

    def objects(self, api_type: ApiType, shape: type[T], namespace: str | None = None) -> list[T]:
        is_served = api_type.group in _ALWAYS_SERVED or self.serves(api_type)
        return super().objects(api_type, shape, namespace) if is_served else []

    def served(self, api_version: str, kind: str) -> ApiType | None:
        """None only if discovery answers, and does not list the type."""
        found = self._discovery
        root = "/apis" if "/" in api_version else "/api"
        if api_version in found.failed or root in found.failed:
            cause = found.failed.get(api_version) or next(iter(found.failed.values()))
            raise self.unavailable(cause)
        return next((t for t in found.served.get(api_version, ()) if t.kind == kind), None)

    def serves(self, api_type: ApiType) -> bool:
        """Asked of discovery, since a list of an absent type answers 403 to a narrow role."""
        return self.served(api_type.api_version, api_type.kind) is not None

    def served_in_group(self, group: str, kind: str) -> ApiType | None:
        """In the version that the server prefers."""
        known = (*self._discovery.served, *self._discovery.failed)
        versions = (version for version in known if values.group_of(version) == group)
        return next(filter(None, (self.served(version, kind) for version in versions)), None)

    def is_down(self, api_type: ApiType) -> bool:
        """Whether the type is registered, and the server behind it does not answer."""
        return api_type.api_version in self._discovery.failed

    @cached_property
    def _discovery(self) -> discovery.Discovery:
        return discovery.discover(self.server)

    def get(self, api_type: ApiType, namespace: str, name: str) -> dict[str, Any] | None:
        """None if there is no such object."""
        try:
            body = self.server.read(path_of(api_type, namespace, name))
            return msgspec.json.decode(body, type=dict[str, Any])
        except (ClusterError, ValueError) as error:
            if isinstance(error, RefusedError) and error.status == 404:
                return None
            raise self.unavailable(error) from error

    def unavailable(self, cause: object) -> JobError:
        return JobError(f"cluster {self.name!r}: {cause}", code="ClusterUnavailable")

    def _objects(self, listing: Listing[T]) -> Iterator[T]:
        count = 0
        for page in self.pages(listing):
            count += len(page.items or ())
            self._progress(f"Read {count:,} {listing.api_type.plural}")
            yield from page.items or ()

    def pages(self, listing: Listing[T]) -> Iterator[_Page[T]]:
        path = path_of(listing.api_type, listing.namespace)
        query = {"limit": str(_PAGE_SIZE)}
        if listing.field_selector:
            query["fieldSelector"] = listing.field_selector
        if listing.label_selector:
            query["labelSelector"] = listing.label_selector
        while True:
            yield (page := _decode(self.server.read(path, query), listing, path))
            if not page.metadata.token:
                return
            query["continue"] = page.metadata.token


def _decode(body: bytes, listing: Listing[Any], path: str) -> _Page[Any]:
    shape, quickest = listing.shape, listing.skimmed_as or listing.shape
    try:
        try:
            return msgspec.json.decode(body, type=_Page[quickest])  # type: ignore[valid-type]
        except msgspec.ValidationError:  # perhaps only a null, which the slower way allows
            return values.convert(msgspec.json.decode(body), _Page[shape])  # type: ignore[valid-type]
    except (ValueError, JobError) as error:
        raise ClusterError(f"GET {path} gave no Kubernetes list: {error}") from None

"""Serves a made-up cluster from memory, in the pages that an API server would send."""

import contextlib
import functools
import gzip
import json
import multiprocessing
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import msgspec

from benchmarks import made_up
from fleetcrew.kube import times
from tests.support.kube import write_kubeconfig
from tests.support.web import Answer, WebServer

_PAGE_SIZE = 500
VERSION = "1000"
METRICS = "metrics.k8s.io/v1beta1"
_FIXED = {
    "/readyz": b"ok",
    "/version": {"gitVersion": "v1.34.0"},
    "/api": {"versions": ["v1"]},
    "/api/v1": {"resources": [{"name": "pods", "kind": "Pod", "namespaced": True}]},
}


class Resource(NamedTuple):
    """A type outside the core group, with its objects."""

    group_version: str
    plural: str
    kind: str
    items: Iterable[made_up.Manifest]
    is_namespaced: bool = False


def _discovery(resources: Sequence[Resource]) -> dict[str, Any]:
    served = defaultdict(list)
    for each in resources:
        scope = {"namespaced": True} if each.is_namespaced else {}
        served[each.group_version].append({"name": each.plural, "kind": each.kind} | scope)
    names = (group_version.split("/") for group_version in served)
    groups = [{"name": group, "versions": [{"version": version}]} for group, version in names]
    by_path = {f"/apis/{name}": {"resources": types} for name, types in served.items()}
    return {"/apis": {"groups": groups}} | by_path


def _raw(item: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(item))


def _paged(items: list[msgspec.Raw]) -> list[bytes]:
    starts = range(0, max(len(items), 1), _PAGE_SIZE)
    return [
        msgspec.json.encode(
            {
                "metadata": {"resourceVersion": VERSION}
                | ({"continue": str(number + 1)} if number + 1 < len(starts) else {}),
                "items": items[start : start + _PAGE_SIZE],
            }
        )
        for number, start in enumerate(starts)
    ]


class PagedServer(WebServer):
    """Under the path /gzip it compresses, at the level at which an API server does.

    `pods` replace those of `made_up.pods`. A list that it does not know is empty.
    """

    def __init__(
        self,
        nodes: int,
        *,
        pods: Iterable[made_up.Manifest] | None = None,
        hot_every: int = 10,
        resources: Sequence[Resource] = (),
    ) -> None:
        now, lists = times.rfc3339(time.time()), defaultdict(list)
        for pod in made_up.pods(nodes) if pods is None else pods:
            lists["/api/v1/pods"].append(written := _raw(pod))
            lists[f"spec.nodeName={pod['spec'].get('nodeName', '')}"].append(written)
            metrics = f"/apis/{METRICS}/namespaces/{pod['metadata']['namespace']}/pods"
            lists[metrics].append(_raw(made_up.pod_metrics(pod, now)))
        lists["/api/v1/nodes"] = [_raw(made_up.node(n)) for n in range(nodes)]
        samples = (made_up.node_metrics(n, now, hot_every) for n in range(nodes))
        resources = [Resource(METRICS, "nodes", "NodeMetrics", samples), *resources]
        for each in resources:
            lists[f"/apis/{each.group_version}/{each.plural}"] = list(map(_raw, each.items))
        self._fixed = _FIXED | _discovery(resources)
        self.pages = {name: _paged(items) for name, items in lists.items()}
        self._compressed = functools.cache(lambda page: gzip.compress(page, compresslevel=1))
        super().__init__()

    def answer(self, asked: Any) -> Answer:
        target = urlsplit(asked.path)
        path, query = target.path.removeprefix("/gzip"), dict(parse_qsl(target.query))
        if path in self._fixed:
            return Answer(200, self._fixed[path])
        listed = (
            self.pages.get(query.get("fieldSelector", "")) or self.pages.get(path) or _paged([])
        )
        page = listed[int(query.get("continue", 0))]
        if path != target.path and "gzip" in asked.headers.get("Accept-Encoding", ""):
            return Answer(200, self._compressed(page), {"Content-Encoding": "gzip"})
        return Answer(200, page)


def configure(folder: Path, urls: Mapping[str, str]) -> None:
    """Make these servers the fleet of every process that starts from now on."""
    clusters = [
        {"name": name, "kubeconfig": str(write_kubeconfig(folder / name, url, {}))}
        for name, url in urls.items()
    ]
    (folder / "settings").write_text(json.dumps({"clusters": clusters}))
    os.environ["FLEETCREW_CONFIG"] = str(folder / "settings")


def _serve(nodes: int) -> str:
    return PagedServer(nodes).url


@contextlib.contextmanager
def in_own_process(nodes: int) -> Iterator[str]:
    """Its URL. There its threads do not hold up those that measure."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield process.submit(_serve, nodes).result()

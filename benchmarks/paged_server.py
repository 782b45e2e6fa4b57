"""Serves a made-up cluster from memory, in the pages that an API server would send."""

import contextlib
import functools
import gzip
import multiprocessing
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from benchmarks import made_up
from fleetcrew.kube import times
from tests.support.web import Answer, WebServer

_PAGE_SIZE = 500
_METRICS = "/apis/metrics.k8s.io/v1beta1"
_FIXED = {
    "/readyz": b"ok",
    "/version": {"gitVersion": "v1.34.0"},
    "/api": {"versions": ["v1"]},
    "/api/v1": {"resources": [{"name": "pods", "kind": "Pod", "namespaced": True}]},
    "/apis": {"groups": [{"name": "metrics.k8s.io", "versions": [{"version": "v1beta1"}]}]},
    _METRICS: {"resources": [{"name": "nodes", "kind": "NodeMetrics"}]},
}


def _raw(item: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(item))


def _paged(items: list[msgspec.Raw]) -> list[bytes]:
    starts = range(0, max(len(items), 1), _PAGE_SIZE)
    return [
        msgspec.json.encode(
            {
                "metadata": {"continue": str(number + 1)} if number + 1 < len(starts) else {},
                "items": items[start : start + _PAGE_SIZE],
            }
        )
        for number, start in enumerate(starts)
    ]


class PagedServer(WebServer):
    """Under the path /gzip it compresses, at the level at which an API server does."""

    def __init__(self, nodes: int) -> None:
        now, pods = times.rfc3339(time.time()), []
        lists = defaultdict(list)
        for pod in made_up.pods(nodes):
            pods.append(written := _raw(pod))
            lists[f"spec.nodeName={pod['spec']['nodeName']}"].append(written)
            metrics = f"{_METRICS}/namespaces/{pod['metadata']['namespace']}/pods"
            lists[metrics].append(_raw(made_up.pod_metrics(pod, now)))
        lists["/api/v1/pods"] = pods
        lists["/api/v1/nodes"] = [_raw(made_up.node(n)) for n in range(nodes)]
        lists[f"{_METRICS}/nodes"] = [_raw(made_up.node_metrics(n, now)) for n in range(nodes)]
        self.pages = {name: _paged(items) for name, items in lists.items()}
        self._compressed = functools.cache(lambda page: gzip.compress(page, compresslevel=1))
        super().__init__()

    def answer(self, asked: Any) -> Answer:
        target = urlsplit(asked.path)
        path, query = target.path.removeprefix("/gzip"), dict(parse_qsl(target.query))
        if path in _FIXED:
            return Answer(200, _FIXED[path])
        listed = (
            self.pages.get(query.get("fieldSelector", "")) or self.pages.get(path) or _paged([])
        )
        page = listed[int(query.get("continue", 0))]
        if path != target.path and "gzip" in asked.headers.get("Accept-Encoding", ""):
            return Answer(200, self._compressed(page), {"Content-Encoding": "gzip"})
        return Answer(200, page)


def _serve(nodes: int) -> str:
    return PagedServer(nodes).url


@contextlib.contextmanager
def in_own_process(nodes: int) -> Iterator[str]:
    """Its URL. There its threads do not hold up those that measure."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield process.submit(_serve, nodes).result()

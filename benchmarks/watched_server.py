"""The made-up cluster with watches, on which nodes report and pods change at a set rate."""

import itertools
import random
import time
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from benchmarks import made_up
from benchmarks.paged_server import VERSION, PagedServer
from tests.support.web import Answer

# A kubelet whose node has not changed still reports it this often.
_REPORT_SECONDS = 300
_HEADERS_BYTES = 400
_CHANGING_PODS = 5000


def _line(kind: str, item: made_up.Manifest) -> bytes:
    return msgspec.json.encode({"type": kind, "object": item}) + b"\n"


class WatchedServer(PagedServer):
    def __init__(self, nodes: int, pods: Iterable[made_up.Manifest] | None = None) -> None:
        super().__init__(nodes, pods=pods)
        self.sent_bytes = self.sent_pod_events = 0
        self.pod_events_a_second = 0
        self._reports_a_second = nodes / _REPORT_SECONDS
        self._reports = itertools.cycle(list(self._node_events(nodes)))
        self._changes = itertools.cycle(list(self._pod_events(nodes)))

    @staticmethod
    def _node_events(nodes: int) -> Iterator[bytes]:
        for node in map(made_up.node, range(nodes)):
            node["metadata"]["resourceVersion"] = VERSION
            yield _line("MODIFIED", node)

    @staticmethod
    def _pod_events(nodes: int) -> Iterator[bytes]:
        """Each changes the row and the sum of a random node."""
        dice = random.Random(0)
        sizes = [made_up.container_sizes(workload, dice) for workload in range(200)]
        pods = [
            made_up.running_pod(
                n % 200, sizes[n % 200], made_up.node_name(dice.randrange(nodes)), dice
            )
            for n in range(_CHANGING_PODS)
        ]
        for pod in pods:
            pod["metadata"]["resourceVersion"] = VERSION
        for kind in ("ADDED", "DELETED"):
            yield from (_line(kind, pod) for pod in pods)

    def answer(self, asked: Any) -> Answer:
        target = urlsplit(asked.path)
        query = dict(parse_qsl(target.query))
        self.sent_bytes += _HEADERS_BYTES
        if "watch" in query:
            return Answer(200, self._watch(target.path, int(query["timeoutSeconds"])))
        if query.get("fieldSelector", "").startswith("metadata.name="):
            is_served = target.path.startswith("/api/")
            return Answer(200 if is_served else 404, {"metadata": {"resourceVersion": VERSION}})
        answer = super().answer(asked)
        self.sent_bytes += len(answer.body) if isinstance(answer.body, bytes) else 0
        return answer

    def _watch(self, path: str, seconds: int) -> Iterator[bytes]:
        """A reader that falls behind holds this up, so that fewer events are sent."""
        of_pods, began_at, sent = path.endswith("/pods"), time.monotonic(), 0
        rate = self.pod_events_a_second if of_pods else self._reports_a_second
        while (elapsed := time.monotonic() - began_at) < seconds:
            while sent < elapsed * rate:
                yield (line := next(self._changes if of_pods else self._reports))
                sent += 1
                self.sent_bytes += len(line)
                self.sent_pod_events += of_pods
            time.sleep(0.002 if rate > 100 else 0.05)
        yield _line("BOOKMARK", {"metadata": {"resourceVersion": VERSION}})

"""Samples of memory and CPU from Prometheus."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import TypeVar

import msgspec
import urllib3

from fleetcrew.clusters.failures import NoSamplesError
from fleetcrew.documents import files
from fleetcrew.jobs.evict.addressing import NodeDirectory
from fleetcrew.jobs.evict.objects import PodKey
from fleetcrew.jobs.evict.samples import Sample
from fleetcrew.jobs.usage.measured import Key
from fleetcrew.settings.schema import Metrics

K = TypeVar("K", bound=Hashable)

_PER_CONTAINER = "max by (namespace, pod, container)"
_CONTAINERS = '{container!="",container!="POD",pod!=""}'
_WORKING_SET = f"container_memory_working_set_bytes{_CONTAINERS}"
# A query's own time is always now, so a second one asks when the raw series was scraped.
_NODE = "node_memory_MemTotal_bytes - node_memory_MemAvailable_bytes"
_NODE_TIME = "timestamp(node_memory_MemAvailable_bytes)"
_POD = f"sum by (namespace, pod) ({_PER_CONTAINER} ({_WORKING_SET}))"
_POD_TIME = f"max by (namespace, pod) (timestamp({_WORKING_SET}))"
_NODE_CPU = 'sum by (instance) (rate(node_cpu_seconds_total{mode!~"idle|iowait|steal"}[5m]))'
_CPU_RATE = f"rate(container_cpu_usage_seconds_total{_CONTAINERS}[5m])"
_POD_CPU = f"sum by (namespace, pod) ({_PER_CONTAINER} ({_CPU_RATE}))"


def _node_of(directory: NodeDirectory, labels: dict[str, str]) -> str | None:
    names = directory.matches(labels.get("instance", ""))
    return names[0] if len(names) == 1 else None


def _pod_of(labels: dict[str, str]) -> PodKey:
    return labels.get("namespace", ""), labels.get("pod", "")


class _Series(msgspec.Struct):
    metric: dict[str, str]
    value: tuple[float, str]


class _Vector(msgspec.Struct):
    result: list[_Series]


class _Answer(msgspec.Struct):
    data: _Vector


class Prometheus:
    def __init__(self, metrics: Metrics, timeout_seconds: float) -> None:
        self._metrics = metrics
        self._timeout_seconds = timeout_seconds

    def node_samples(self, directory: NodeDirectory) -> dict[str, Sample]:
        chosen, node_of = self._metrics, functools.partial(_node_of, directory)
        return self._samples(
            chosen.node_query or _NODE, chosen.node_time_query or _NODE_TIME, node_of
        )

    def pod_samples(self) -> dict[PodKey, Sample]:
        chosen = self._metrics
        return self._samples(chosen.pod_query or _POD, chosen.pod_time_query or _POD_TIME, _pod_of)

    def node_usage(self, directory: NodeDirectory) -> dict[str, dict[Key, float]]:
        node_of = functools.partial(_node_of, directory)
        return self._usage(self._metrics.node_query, _NODE, _NODE_CPU, node_of)

    def pod_usage(self) -> dict[str, dict[Key, float]]:
        return self._usage(self._metrics.pod_query, _POD, _POD_CPU, _pod_of)

    def _usage(
        self, own: str | None, memory: str, cpu: str, key_of: Callable[[dict[str, str]], Key | None]
    ) -> dict[str, dict[Key, float]]:
        """By resource. Where memory needs a query of its own, ours for CPU may mix clusters."""
        queries = {"memory": own} if own else {"memory": memory, "cpu": cpu}
        return {resource: self._values(query, key_of) for resource, query in queries.items()}

    def _samples(
        self, query: str, time_query: str, key_of: Callable[[dict[str, str]], K | None]
    ) -> dict[K, Sample]:
        # Times first: if a scrape falls between the two, a value looks older and not newer.
        times = self._values(time_query, key_of)
        used = self._values(query, key_of)
        return {key: Sample(math.ceil(value), times.get(key)) for key, value in used.items()}

    def _values(self, query: str, key_of: Callable[[dict[str, str]], K | None]) -> dict[K, float]:
        """Whatever has several values, or one that is no amount, has none."""
        found = defaultdict(list)
        for labels, value in self._query(query):
            if (key := key_of(labels)) is not None:
                found[key].append(value)
        return {
            key: one[0] for key, one in found.items() if len(one) == 1 and 0 <= one[0] < math.inf
        }

    def _query(self, query: str) -> list[tuple[dict[str, str], float]]:
        token_file, ca_file = self._metrics.token_file, self._metrics.ca_file
        headers = {"Accept-Encoding": "gzip"}
        if token_file:
            headers["Authorization"] = f"Bearer {files.read_secret(token_file)}"
        try:
            with urllib3.PoolManager(ca_certs=str(ca_file) if ca_file else None) as pool:
                reply = pool.request(
                    "GET",
                    f"{str(self._metrics.url).rstrip('/')}/api/v1/query",
                    fields={"query": query},
                    headers=headers,
                    timeout=self._timeout_seconds,
                    retries=False,
                    redirect=False,
                )
            if reply.status != 200:
                said = reply.data[:300].decode(errors="replace")
                raise NoSamplesError(f"Prometheus answered {reply.status}: {said}")
            vector = msgspec.json.decode(reply.data, type=_Answer).data
            return [(series.metric, float(series.value[1])) for series in vector.result]
        except (urllib3.exceptions.HTTPError, OSError, msgspec.DecodeError) as error:
            raise NoSamplesError(f"Prometheus gave no samples: {error}") from error
        except ValueError:  # its message could quote the token
            raise NoSamplesError(
                "Prometheus's token, or one of its values, is not readable"
            ) from None

"""A node that is short of memory, on a real API server."""

import json
import shutil
import time
import uuid

import pytest

from fleetcrew.kube import times
from tests.support import memory


def program(name):
    if not (found := shutil.which(name)):
        pytest.skip(f"needs {name}, which Debian has as a package")
    return found


def prepare(kube, *, metrics=True):
    """Give the worker's user the role for `allow: [evict]`, and serve the metrics API."""
    settings = kube.folder / "role.json"
    settings.write_text(json.dumps({"clusters": [{"name": "east", "allow": ["evict"]}]}))
    kube.grant_printed_role("--config", settings, "--cluster", "east")
    if metrics:
        kube.define(memory.METRICS, "NodeMetrics", namespaced=False)
        kube.define(memory.METRICS, "PodMetrics")


def forget_events(kube):
    """Those of earlier tests would count against the fleet budget."""
    for event in kube.call("GET", "/api/v1/events")["items"]:
        named = event["metadata"]
        kube.call("DELETE", f"/api/v1/namespaces/{named['namespace']}/events/{named['name']}")


class HotNode:
    """At 95%, so 10 GiB must go. It has a namespace of its own, of the same name."""

    def __init__(self, kube, *, metrics=True, **gibibytes):
        self._kube, self._has_metrics = kube, metrics
        self.name = f"hot-{uuid.uuid4().hex[:8]}"
        self._pods = f"/api/v1/namespaces/{self.name}/pods"
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        kube.create(*memory.node(self.name, 95, self.now())[: 1 + metrics])
        for name, used in (gibibytes or {"large": 12, "medium": 11, "small": 4}).items():
            self.add_pod(name, used)

    @staticmethod
    def now(offset=0):
        return times.rfc3339(time.time() + offset, precision="microseconds")

    def add_pod(self, name, used=None, **fields):
        pod, sample = memory.pod(name, self.name, used, **{"namespace": self.name} | fields)
        pods = self._kube.collection(pod)
        del pod["metadata"]["uid"]
        self._kube.create(pod)
        self._kube.patch(f"{pods}/{name}/status", {"status": pod["status"]})
        if used and self._has_metrics:
            self._kube.create(sample | {"timestamp": self.now()})

    def remove_pod(self, name):
        self._kube.call("DELETE", f"{self._pods}/{name}?gracePeriodSeconds=0")

    def replace_pod(self, name):
        self.remove_pod(name)
        self.add_pod(name)

    def add_budget(self, *pods, allowed=0):
        budget = memory.budget(f"b-{uuid.uuid4().hex[:8]}", pods, allowed, self.name)
        self._kube.create(budget)
        path = f"{self._kube.collection(budget)}/{budget['metadata']['name']}/status"
        self._kube.patch(path, {"status": budget["status"]})

    def resample(self, offset=0, used=None):
        usage = {"usage": {"memory": f"{used}Gi"}} if used else {}
        self._kube.patch(
            f"/apis/{memory.METRICS}/nodes/{self.name}", {"timestamp": self.now(offset)} | usage
        )

    def evicted(self):
        """With no kubelet, an evicted pod stays terminating."""
        pods = [pod["metadata"] for pod in self._kube.call("GET", self._pods)["items"]]
        return memory.names(pod for pod in pods if "deletionTimestamp" in pod)

    def events(self):
        listed = self._kube.call("GET", f"/apis/events.k8s.io/v1/namespaces/{self.name}/events")
        return [(event["regarding"]["name"], event["reason"]) for event in listed["items"]]

    def request(self, mode="Evict", **fields):
        return {
            "cluster": "east",
            "node": self.name,
            "mode": mode,
            "policy": memory.POLICY,
            **fields,
        }

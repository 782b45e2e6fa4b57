"""A Deployment on launched nodes, under the real controllers and scheduler."""

import json

from tests.support import placing
from tests.support.control_plane import ControlPlane, node_of
from tests.support.launching import POOL
from tests.support.waiting import until

DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
_OWNERS = (DEPLOYMENTS, "/apis/apps/v1/namespaces/default/replicasets")
_BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


def ready_pods(state):
    alive = (pod for pod in state.of("Pod") if "deletionTimestamp" not in pod["metadata"])
    return [pod for pod in alive if pod["status"]["phase"] == "Running"]


class Drained:
    """Pods become ready only within `play_until`, so a test can hold a drain at any point."""

    def __init__(self, scene, cleanup):
        self.scene, self.kube, self.plane = scene, scene.kube, ControlPlane(scene.kube)
        self.fewest_ready = None
        cleanup(self.plane.running())

    def serve(self, types, allow=("launch", "drain"), schedules=(), **provider):
        settings = {"jobTimeoutSeconds": 20, "schedules": list(schedules), "evictionBudget": 500}
        provider = {"mode": "Plan"} | provider
        self.scene.serve(types, cluster={"allow": list(allow)}, settings=settings, **provider)
        self.service = self.scene.service

    def deploy(self, replicas, cpu, **outer):
        outer["selector"] = {"matchLabels": {"app": "web"}}
        made = placing.app(
            replicas, {"nodeSelector": {POOL: self.scene.name}}, outer=outer, cpu=cpu
        )
        self.kube.create(made | {"metadata": {"name": "web", "namespace": "default"}})

    def play_until(self, condition):
        self.plane.wait_for(lambda state: [] if condition(state) else ["the condition"])

    def settle_at(self, replicas):
        self.play_until(lambda s: len(s.of("Pod")) == len(ready_pods(s)) == replicas)

    def watch_readiness(self):
        def observe(state):
            count = len(ready_pods(state))
            self.fewest_ready = min(
                count, count if self.fewest_ready is None else self.fewest_ready
            )

        self.plane.observe = observe

    def submit(self, **request):
        request = {"cluster": "east", "mode": "Drain", "headroomPercent": 0} | request
        return self.service.client.submit("consolidate", request)

    def play_to_the_end(self, job):
        self.play_until(lambda _: self.service.client.get(job["id"])["finishedAt"])
        return self.service.ended(job)

    @property
    def record(self):
        return json.loads(self.service.redis.client.get("fleetcrew:drain:east") or "{}")

    def await_stage(self, stage):
        until(lambda: self.record.get("stage") == stage, interval=0.01)

    def types(self):
        labels = (node["metadata"]["labels"] for node in self.scene.nodes())
        return sorted(each["node.kubernetes.io/instance-type"] for each in labels)

    def is_tidy(self, state):
        """No node is cordoned or idle, and every pod runs."""
        nodes, pods = state.of("Node"), state.of("Pod")
        used = set(map(node_of, pods))
        are_used = all(
            n["metadata"]["name"] in used and not n["spec"].get("unschedulable") for n in nodes
        )
        return are_used and len(ready_pods(state)) == len(pods)

    def clear(self):
        for path in (*_OWNERS, _BUDGETS):
            self.kube.call("DELETE", path)

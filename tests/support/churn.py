"""Seeded changes to a real cluster, of every sort that the mirror must follow."""

import itertools
import random

from tests.support import numa, objects
from tests.support.launching import UNSCHEDULABLE
from tests.support.provision import ZONE

PODS = "/api/v1/namespaces/default/pods"
NODES = "/api/v1/nodes"
TOPOLOGIES = f"/apis/{numa.NRT}/noderesourcetopologies"
SECRET = "hunter2"
_APPS = ("web", "db", "cache")


class Churn:
    def __init__(self, kube, seed):
        self._kube, self._dice = kube, random.Random(seed)
        self._numbers = itertools.count()
        self._nodes, self._pending, self._bound = [], [], []
        for _ in range(4):
            self._add_node()

    def run(self, count):
        """It ends with a new pod, so that the cluster's sums differ from those before."""
        changes = [self._add_pod] * 4 + [self._bind] * 3 + [self._resize] * 2
        changes += [self._refuse, self._relabel, self._finish, self._terminate, self._delete]
        changes += [self._add_node, self._change_node, self._delete_node]
        for _ in range(count):
            self._dice.choice(changes)()
        self._add_pod(cpu=f"{1000 + next(self._numbers)}m")

    def _add_node(self):
        name, dice = f"n{next(self._numbers)}", self._dice
        labels = {ZONE: dice.choice("abc"), "kubernetes.io/hostname": name}
        node = objects.node(name, cpu=dice.choice(["4", "7500m", "16"]), labels=labels)
        self._kube.create(node, numa.topology(name, dice.randint(0, 8), dice.randint(0, 8)))
        self._nodes.append(name)

    def _change_node(self):
        name, dice = self._dice.choice(self._nodes), self._dice
        taints = dice.choice([None, [{"key": "own", "effect": "NoSchedule"}]])
        spec = {"taints": taints, "unschedulable": dice.random() < 0.2}
        self._kube.patch(f"{NODES}/{name}", {"spec": spec})
        ready = {"type": "Ready", "status": dice.choice(["True", "True", "Unknown"])}
        status = {"conditions": [ready], "allocatable": {"memory": f"{dice.randint(8, 16)}Gi"}}
        self._kube.patch(f"{NODES}/{name}/status", {"status": status})
        zones = numa.topology(name, dice.randint(0, 8), dice.randint(0, 8))["zones"]
        self._kube.patch(f"{TOPOLOGIES}/{name}", {"zones": zones})

    def _delete_node(self):
        """Its pods stay, as they do until the garbage collector comes."""
        if len(self._nodes) > 3:
            name = self._nodes.pop(self._dice.randrange(len(self._nodes)))
            for path in (NODES, TOPOLOGIES):
                self._kube.call("DELETE", f"{path}/{name}")

    def _add_pod(self, cpu=None):
        name, app = f"p{next(self._numbers)}", self._dice.choice(_APPS)
        cpu = cpu or self._dice.choice(["0", "100m", "250m", "1"])
        pod = objects.pod(name, cpu=cpu, memory="256Mi")
        pod["metadata"] |= {"labels": {"app": app}, "annotations": {"applied": f'"env": {SECRET}'}}
        pod["spec"]["containers"][0] |= {
            "env": [{"name": "KEY", "value": SECRET}],
            "args": [SECRET],
        }
        if app == "db":
            term = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "web"}}}
            required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
            pod["spec"]["affinity"] = {"podAntiAffinity": required} if cpu == "1" else {}
            pod["spec"]["volumes"] = [{"name": "own", "persistentVolumeClaim": {"claimName": name}}]
        self._kube.create(pod)
        self._pending.append(name)

    def _take(self, names):
        return names.pop(self._dice.randrange(len(names))) if names else None

    def _refuse(self):
        for name in self._pending[-2:]:
            self._kube.patch(f"{PODS}/{name}/status", {"status": {"conditions": [UNSCHEDULABLE]}})

    def _bind(self):
        if name := self._take(self._pending):
            target = {"name": self._dice.choice(self._nodes)}
            binding = {"metadata": {"name": name}, "target": target}
            self._kube.call("POST", f"{PODS}/{name}/binding", binding)
            container = {"name": "app", "image": "app", "imageID": "", "ready": True}
            container |= {"restartCount": 0, "resources": {"requests": {"cpu": "200m"}}}
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            status["containerStatuses"] = [container]
            self._kube.patch(f"{PODS}/{name}/status", {"status": status})
            self._bound.append(name)

    def _resize(self):
        if self._bound:
            requests = {"cpu": f"{self._dice.randint(1, 9)}00m"}
            patch = {"spec": {"containers": [{"name": "app", "resources": {"requests": requests}}]}}
            path = f"{PODS}/{self._dice.choice(self._bound)}/resize"
            merge = "application/strategic-merge-patch+json"
            self._kube.call("PATCH", path, patch, content_type=merge)

    def _relabel(self):
        if self._bound:
            labels = {"metadata": {"labels": {"app": self._dice.choice(_APPS)}}}
            self._kube.patch(f"{PODS}/{self._dice.choice(self._bound)}", labels)

    def _finish(self):
        if name := self._take(self._bound):
            self._kube.patch(f"{PODS}/{name}/status", {"status": {"phase": "Succeeded"}})

    def _terminate(self):
        if name := self._take(self._bound):
            self._kube.call("DELETE", f"{PODS}/{name}")

    def _delete(self):
        if name := self._take(self._dice.choice([self._bound, self._pending])):
            self._kube.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")

"""Draws small clusters, asks `drill` about them, and then really loses their nodes."""

import json
import random
import time
from collections import Counter

import fleetcrew
from tests.support import objects, placing
from tests.support.control_plane import State, in_parallel, node_of
from tests.support.differential.trial import (
    TRIAL,
    claim_spec,
    cluster_defaults,
    manifest,
    priority_class,
    taint,
)
from tests.support.provision import HOSTNAME, ZONE

FULL_DRAW = 48
_UNREACHABLE = "node.kubernetes.io/unreachable"
_TAINTS = {
    "Failure": [taint(_UNREACHABLE), taint(_UNREACHABLE, effect="NoExecute")],
    "Drain": [taint("node.kubernetes.io/unschedulable")],
}
_RULES = ("", "", "", "port", "apart", "zone apart", "zones", "zones honour", "hosts", "pinned")
_BUDGETS = (None, None, None, {"maxUnavailable": 1}, {"minAvailable": "50%"}, {"maxUnavailable": 0})
# A drain that a budget holds up gives no sign that it will never end.
_QUIET_SECONDS = 4


class Drill:
    """A few workloads on nodes of their own, of which a zone or a node is lost."""

    def __init__(self, number, chance):
        self.name, self._chance = f"d{number}", chance
        self.how = ("Failure", "Removal", "Drain")[number % 3]
        self.zones = {f"{self.name}-n{n}": "abc"[n % 3] for n in range(chance.randint(3, 6))}
        self.is_uniform = number % 4 != 3
        self._has_priorities = number % 8 == 5
        self.workloads = [self._workload(f"w{n}") for n in range(chance.randint(1, 3))]
        pods = sum(each["spec"]["replicas"] for each in self.workloads)
        self._cpus = -(-int(pods * chance.choice((1.2, 1.6, 2.5, 4))) // len(self.zones))
        first = f"{self.name}-n0"
        self.lost = [n for n, z in self.zones.items() if z == "a"] if number % 2 else [first]
        self.answer = self.before = self.after = None

    def _workload(self, name):
        pick = self._chance.choice
        kind, rule = pick(("Deployment",) * 3 + ("StatefulSet",)), pick(_RULES)
        replicas = self._chance.randint(2, 3 if "apart" in rule or rule == "port" else 6)
        seconds = pick((1,) * 9 + (None,))
        stays = {"key": _UNREACHABLE, "operator": "Exists", "effect": "NoExecute"}
        spec = {
            "nodeSelector": {TRIAL: self.name} | ({ZONE: "a"} if rule == "pinned" else {}),
            "tolerations": [taint(TRIAL, self.name), stays | {"tolerationSeconds": seconds}],
            "priorityClassName": "high" if self._has_priorities and name == "w0" else None,
            **_rule(rule, name),
        }
        cpu = "1" if self.is_uniform else pick(("500m", "1", "1500m"))
        outer = {"selector": {"matchLabels": {"app": name}}}
        if kind == "StatefulSet":
            claims = [{"metadata": {"name": "data"}, "spec": claim_spec(None)}]
            outer["volumeClaimTemplates"] = pick(([], claims))
            outer["podManagementPolicy"] = pick(("OrderedReady", "Parallel"))
        made = placing.app(replicas, spec, kind, name, outer, cpu=cpu)
        made["metadata"]["namespace"] = self.name
        if rule == "port":
            ports = [{"containerPort": 80, "hostPort": 8000 + int(name[1:])}]
            made["spec"]["template"]["spec"]["containers"][0]["ports"] = ports
        return made

    def surroundings(self):
        yield manifest("v1", "Namespace", self.name)
        for name, zone in self.zones.items():
            labels = {TRIAL: self.name, HOSTNAME: name, ZONE: zone}
            labels["eks.amazonaws.com/nodegroup"] = f"{self.name}-{zone}"
            spec = {"taints": [taint(TRIAL, self.name)]}
            yield objects.node(name, str(self._cpus), labels=labels, spec=spec)

    def budgets(self):
        for each in self.workloads if self.how == "Drain" else ():
            if spec := self._chance.choice(_BUDGETS):
                spec = spec | {"selector": each["spec"]["selector"]}
                name = each["metadata"]["name"]
                yield manifest("policy/v1", "PodDisruptionBudget", name, self.name, spec=spec)

    def ask(self, state):
        self.before = state.of("Pod", self.name)
        request = {"cluster": "live", "lose": {"nodes": self.lost}, "how": self.how}
        self.answer = fleetcrew.run("drill", request)
        [self.scenario] = self.answer["scenarios"]

    @property
    def was_whole(self):
        """Pods that were pending before compete for the room, as a warning says."""
        wanted = sum(each["spec"]["replicas"] for each in self.workloads)
        return sum(bool(node_of(pod)) for pod in self.before) == wanted

    @property
    def is_warned(self):
        return any("order" in warning for warning in self.answer["warnings"])

    def running(self, pods):
        alive = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
        placed = (pod for pod in alive if node_of(pod) not in (None, *self.lost))
        return Counter(pod["metadata"]["labels"]["app"] for pod in placed)

    @property
    def came_back(self):
        return self.running(self.after).total() - self.running(self.before).total()

    @property
    def is_drained(self):
        return not any(node_of(pod) in self.lost for pod in self.after)

    def faults(self):
        said = self.scenario
        if said["displaced"] != sum(node_of(pod) in self.lost for pod in self.before):
            yield "other pods were displaced"
        if not self.was_whole:
            return
        if self.how == "Drain" and said["blockers"] and self.is_drained:
            yield "the drain was not blocked"
        if said["verdict"] == "Recovers" and not self.is_warned:
            if self.came_back != said["displaced"]:
                yield "it did not recover"
        elif self.is_exact and self.came_back != said["rescheduled"]:
            yield f"{self.came_back} came back"
        for each in said["stranded"] if self.how != "Drain" or self.is_drained else ():
            if self.running(self.after)[each["workload"].rpartition("/")[2]] > each["left"]:
                yield f"more of {each['workload']} run"

    @property
    def is_exact(self):
        """Where no order can matter: one workload, whose pods have all been evicted."""
        return len(self.workloads) == 1 and (self.how != "Drain" or self.is_drained)

    def __str__(self):
        places = [
            " ".join(f"{p['metadata']['name']}@{node_of(p)}" for p in pods)
            for pods in (self.before, self.after)
        ]
        told = (self.how, self.lost, self._cpus, self.workloads, self.answer)
        return "\n    ".join([self.name, *map(json.dumps, told), *places])


def _rule(rule, name):
    if "apart" in rule:
        return placing.apart(placing.term(ZONE if "zone" in rule else HOSTNAME, name))
    if rule.startswith(("zones", "hosts")):
        policy = {"nodeTaintsPolicy": "Honor"} if "honour" in rule else {}
        key = HOSTNAME if rule == "hosts" else ZONE
        return placing.spread(placing.term(key, name, whenUnsatisfiable="DoNotSchedule", **policy))
    return {}


def draw(seed, count):
    return [Drill(n, random.Random(f"drill {seed} {n}")) for n in range(count)]


def build(plane, drills):
    kube = plane.kube
    kube.create(*cluster_defaults(), priority_class("high", 1000))
    kube.create(*(item for each in drills for item in each.surroundings()))
    kube.create(*(item for each in drills for item in (*each.workloads, *each.budgets())))
    return plane.settle(_unseen_workloads)


def _unseen_workloads(state):
    items = state.of("Deployment") + state.of("StatefulSet") + state.of("PodDisruptionBudget")
    return [
        each["metadata"]["name"] for each in items if "observedGeneration" not in each["status"]
    ]


def lose(plane, drills):
    """As the node controller, the garbage collector and `kubectl drain` would."""
    how = {node: each.how for each in drills for node in each.lost}
    plane.unreachable = {node for node in how if how[node] == "Failure"}
    in_parallel(lambda node: _lose_node(plane.kube, node, how[node]), how)
    pods = State(plane.kube).of("Pod")
    in_parallel(plane.remove_pod, [pod for pod in pods if how.get(node_of(pod)) == "Removal"])
    changed_at, placements = time.monotonic(), None

    def is_changing(state):
        nonlocal changed_at, placements
        draining = [pod for pod in state.of("Pod") if how.get(node_of(pod)) == "Drain"]
        in_parallel(lambda pod: _evict(plane.kube, pod), draining)
        now = {
            (p["metadata"]["uid"], node_of(p), p["metadata"].get("deletionTimestamp"))
            for p in state.of("Pod")
        }
        if placements != (placements := now):
            changed_at = time.monotonic()
        return ["quiet"] * (time.monotonic() < changed_at + _QUIET_SECONDS)

    def unevicted(state):
        failed = (pod for pod in state.of("Pod") if node_of(pod) in plane.unreachable)
        leaving = (p for p in failed if "tolerationSeconds" in p["spec"]["tolerations"][1])
        return [p["metadata"]["name"] for p in leaving if "deletionTimestamp" not in p["metadata"]]

    state = plane.settle(unevicted, is_changing)
    for each in drills:
        each.after = state.of("Pod", each.name)


def _lose_node(kube, name, how):
    path = f"/api/v1/nodes/{name}"
    if how == "Removal":
        kube.call("DELETE", path)
        return
    taints = [*kube.call("GET", path)["spec"]["taints"], *_TAINTS[how]]
    kube.patch(path, {"spec": {"taints": taints, "unschedulable": how == "Drain"}})


def _evict(kube, pod):
    metadata = pod["metadata"]
    eviction = manifest("policy/v1", "Eviction", metadata["name"], metadata["namespace"])
    eviction["deleteOptions"] = {"preconditions": {"uid": metadata["uid"]}}
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/eviction"
    assert kube.request("POST", path, eviction).status in (201, 404, 409, 429)

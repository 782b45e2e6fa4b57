"""Draws releases: a few workloads with their policies, on nodes of their own, in two versions."""

import dataclasses
import random
from dataclasses import dataclass

from tests.support import objects
from tests.support.differential.trial import TRIAL, claim_spec, manifest, taint
from tests.support.provision import HOSTNAME, ZONE, instance_type

FULL_DRAW = 48
CATALOG = [instance_type("large", 8, 0.4, zones="ab")]
DEFAULT_MILLICORES = 500
_SIZES = (500, 1000, 1000, 1500)
_KINDS = ("Deployment",) * 5 + ("StatefulSet", "StatefulSet", "DaemonSet", "Job")
_CHANGES = ("same", "image", "image", "larger", "smaller", "more", "fewer")
_CHANGES += ("image more", "image fewer", "larger fewer", "smaller more")
_ROOMS = ("roomy", "tight", "roomy", "full")


def _rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


_CAREFUL = _rolling(1, 0)
_STRATEGIES = {
    "Deployment": ({}, {"type": "Recreate"}, _CAREFUL, _rolling(0, 1), _rolling("100%", "50%")),
    "StatefulSet": ("OrderedReady", "Parallel"),
    "DaemonSet": ({}, {}, _CAREFUL),
    "Job": (None,),
}


@dataclass(frozen=True)
class Part:
    """One workload."""

    name: str
    kind: str
    replicas: int
    millicores: int
    strategy: object
    rule: str = ""
    image: str = "app:1"

    def changed(self, change):
        step = ("larger" in change) - ("smaller" in change)
        growth = 2 * ("more" in change) - ("fewer" in change)
        return dataclasses.replace(
            self,
            image="app:2" if "image" in change else self.image,
            millicores=max(self.millicores + 500 * step, 250),
            replicas=self.replicas if self.kind == "DaemonSet" else self.replicas + growth,
        )


class Release:
    def __init__(self, number, chance):
        self.name, self._chance = f"r{number}", chance
        self.node_count = chance.randint(2, 4)
        self.can_grow = number % 8 < 4
        first = [self._part(f"w{n}") for n in range(chance.choice((1, 2, 2, 3, 3, 4)))]
        changes = [chance.choice(_CHANGES) if p.kind != "Job" else "same" for p in first]
        nodes, quota = _ROOMS[number % 4], chance.choice((None, "roomy", "roomy", "tight", "full"))
        # Chance alone gives few stalls, and few releases that are too large from the start.
        if number % 6 == 3:
            first[0] = Part("w0", "Deployment", 2, 1000, _CAREFUL)
            first[1:] = [dataclasses.replace(part, rule="") for part in first[1:2]]
            changes, quota = ["image", "same"], "full" if number % 12 == 9 else None
            nodes = "roomy" if quota else "exact"
        elif number % 12 in (1, 5):
            nodes = "short"
        self.versions = first, [p.changed(c) for p, c in zip(first, changes, strict=False)]
        self.node_millicores = self._node_sizes(nodes)
        self.quota_millicores = quota and self._total(quota)

    def _part(self, name):
        pick = self._chance.choice
        kind = pick(_KINDS)
        rule = pick(("",) * 6 + ("port", "apart", "zones", "hosts", "shuns"))
        replicas = self._chance.randint(1, 3 if kind == "StatefulSet" else 4)
        if kind == "DaemonSet":
            replicas, rule = self.node_count, pick(("", "", "port"))
        elif rule in ("port", "apart"):
            replicas = min(replicas, self.node_count)
        return Part(name, kind, replicas, pick(_SIZES), pick(_STRATEGIES[kind]), rule)

    def _total(self, room):
        first, second = (sum(p.replicas * p.millicores for p in each) for each in self.versions)
        most = max(first, second)
        sizes = {"roomy": 4 * most + 4000, "tight": most + 1500, "full": most}
        return (sizes | {"short": first // 2})[room]

    def _node_sizes(self, room):
        if room == "exact":
            self.node_count = 1
            self.versions = [
                [dataclasses.replace(p, replicas=1) if p.kind == "DaemonSet" else p for p in each]
                for each in self.versions
            ]
            return [self._total("full")]
        halves = -(-self._total(room) // (500 * self.node_count))
        return [500 * halves + 100] * self.node_count

    def surroundings(self):
        yield manifest("v1", "Namespace", self.name)
        for n, millicores in enumerate(self.node_millicores):
            name = f"{self.name}-n{n}"
            labels = {TRIAL: self.name, HOSTNAME: name, ZONE: "ab"[n % 2]}
            spec = {"taints": [taint(TRIAL, self.name)]}
            yield objects.node(name, f"{millicores}m", labels=labels, spec=spec)
        if self.can_grow:
            labels, taints = {TRIAL: self.name}, [taint(TRIAL, self.name)]
            template = {"metadata": {"labels": labels}, "spec": {"taints": taints}}
            yield manifest("karpenter.sh/v1", "NodePool", self.name, spec={"template": template})

    def manifests(self, version):
        limits = [{"type": "Container", "defaultRequest": {"cpu": f"{DEFAULT_MILLICORES}m"}}]
        made = [manifest("v1", "LimitRange", "defaults", self.name, spec={"limits": limits})]
        if self.quota_millicores:
            hard = {"requests.cpu": f"{self.quota_millicores}m", "requests.storage": "100Gi"}
            made.append(manifest("v1", "ResourceQuota", "team", self.name, spec={"hard": hard}))
        return made + [self._workload(part) for part in self.versions[version]]

    def template(self, part):
        container = {"name": "app", "image": part.image}
        container["readinessProbe"] = {"httpGet": {"port": 80}}
        if part.millicores != DEFAULT_MILLICORES:
            container["resources"] = {"requests": {"cpu": str(part.millicores / 1000)}}
        if part.rule == "port":
            container["ports"] = [{"containerPort": 80, "hostPort": 8080}]
        spec = {
            "containers": [container],
            "nodeSelector": {TRIAL: self.name},
            "tolerations": [taint(TRIAL, self.name)],
            # A quota stops counting a terminating pod once this has passed.
            "terminationGracePeriodSeconds": 900,
            **_rule(part),
        }
        if part.kind == "Job":
            spec["restartPolicy"] = "Never"
        return {"metadata": {"labels": {"app": part.name}}, "spec": spec}

    def _workload(self, part):
        spec = {"template": self.template(part)}
        if part.kind == "Job":
            spec["parallelism"] = part.replicas
            return manifest("batch/v1", "Job", part.name, self.name, spec=spec)
        spec["selector"] = {"matchLabels": {"app": part.name}}
        claims = [{"metadata": {"name": "data"}, "spec": claim_spec(None)}]
        spec |= {
            "Deployment": {"replicas": part.replicas, "strategy": part.strategy},
            "DaemonSet": {"updateStrategy": part.strategy},
            "StatefulSet": {
                "replicas": part.replicas,
                "podManagementPolicy": part.strategy,
                "volumeClaimTemplates": claims,
            },
        }[part.kind]
        return manifest("apps/v1", part.kind, part.name, self.name, spec=spec)

    def __str__(self):
        room = f"nodes of {self.node_millicores}, a quota of {self.quota_millicores}"
        parts = (f"{old}\n   -> {new}" for old, new in zip(*self.versions, strict=True))
        return "\n      ".join([f"{self.name}: {room}", *parts])


def _rule(part):
    selector = {"matchLabels": {"app": "w0" if part.rule == "shuns" else part.name}}
    term = {"labelSelector": selector, "topologyKey": ZONE if part.rule == "zones" else HOSTNAME}
    if part.rule in ("apart", "shuns"):
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
        return {"affinity": {"podAntiAffinity": required}}
    if part.rule in ("zones", "hosts"):
        spread = term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        return {"topologySpreadConstraints": [spread]}
    return {}


def draw(seed, count):
    return [Release(n, random.Random(f"release {seed} {n}")) for n in range(count)]

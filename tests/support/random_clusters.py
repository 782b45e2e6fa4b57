"""Small running clusters with rules and volumes, and a judge that shares no product code."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.support import placing
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

TYPES = {"small": (2, 0.11), "medium": (4, 0.2), "large": (8, 0.38)}
CATALOG = [instance_type(name, *size, zones="abc") for name, size in TYPES.items()]
DAEMON_MILLICORES = 100
_RULES = ("", "", "", "port", "apart", "zone apart", "zones", "hosts", "volume")


class Pod(NamedTuple):
    name: str
    app: str
    millicores: int
    rule: str
    volume_zone: str | None = None


@dataclass
class Node:
    type: str
    zone: str
    pods: list = field(default_factory=list)

    def free_millicores(self, headroom=0):
        room = TYPES[self.type][0] * 1000 * (1 - headroom) - DAEMON_MILLICORES
        return room - sum(pod.millicores for pod in self.pods)


@dataclass
class Cluster:
    nodes: dict

    @property
    def price(self):
        return sum(TYPES[node.type][1] for node in self.nodes.values())

    def takes(self, pod, name, headroom=0):
        node = self.nodes[name]
        by_node = {n: sum(p.app == pod.app for p in each.pods) for n, each in self.nodes.items()}
        by_zone = Counter()
        for other, count in by_node.items():
            by_zone[self.nodes[other].zone] += count
        obeys = {
            "port": not any(other.rule == "port" for other in node.pods),
            "apart": not by_node[name],
            "zone apart": not by_zone[node.zone],
            "zones": by_zone[node.zone] == min(by_zone.values()),
            "hosts": by_node[name] == min(by_node.values()),
            "volume": pod.volume_zone == node.zone,
        }
        return obeys.get(pod.rule, True) and node.free_millicores(headroom) >= pod.millicores - 1e-6

    def objects(self):
        found = [pool()]
        for name, node in self.nodes.items():
            labels = {
                "node.kubernetes.io/instance-type": node.type,
                "karpenter.sh/nodepool": "main",
            }
            labels["karpenter.sh/initialized"] = "true"
            found.append(placing.host(name, node.zone, labels, cpu=str(TYPES[node.type][0])))
            cpu = f"{DAEMON_MILLICORES}m"
            found.append(
                placing.replica(f"agent-{name.replace('-', '')}", name, kind="DaemonSet", cpu=cpu)
            )
            for pod in node.pods:
                found += _objects(pod, name)
        return found


def _objects(pod, on):
    volumes, spec = placing.zonal_claim(pod.name, pod.volume_zone) if pod.volume_zone else ([], {})
    term = placing.term(ZONE if "zone" in pod.rule else HOSTNAME, pod.app)
    if "apart" in pod.rule:
        spec = placing.apart(term)
    elif pod.rule in ("zones", "hosts"):
        spec = placing.spread(term)
    made = placing.replica(pod.name, on, spec, cpu=f"{pod.millicores}m")
    if pod.rule == "port":
        made["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return [made, *volumes]


def draw(dice):
    count = dice.randint(2, 9)
    cluster = Cluster({f"n{n}": Node(dice.choice(list(TYPES)), "abc"[n % 3]) for n in range(count)})
    for app in (f"app{n}" for n in range(dice.randint(1, 6))):
        millicores, rule = dice.choice((200, 500, 900, 1500)), dice.choice(_RULES)
        for number in range(dice.randint(1, 6)):
            zone = dice.choice("abc") if rule == "volume" else None
            pod = Pod(f"{app}-{number}", app, millicores, rule, zone)
            if names := [name for name in cluster.nodes if cluster.takes(pod, name)]:
                cluster.nodes[dice.choice(names)].pods.append(pod)
    return cluster

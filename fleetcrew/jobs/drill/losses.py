"""Which nodes each scenario loses, and which new nodes it therefore cannot have."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fleetcrew.errors import hint, invalid, quoted
from fleetcrew.jobs.drill.request import DrillRequest, Lose
from fleetcrew.kube import readable
from fleetcrew.kube.labels import ZONE
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node
from fleetcrew.planning.candidates import Candidate


class Loss(NamedTuple):
    name: str
    nodes: Sequence[str]
    excludes: Callable[[Candidate], bool] | None = None


def of(request: DrillRequest, nodes: Sequence[Node], group_label: str | None) -> list[Loss]:
    zones = _by(node_origin.zone, nodes)
    groups = _by(lambda node: node_origin.group(node, group_label), nodes)
    if not nodes:
        raise invalid("the cluster has no node to lose")
    if request.lose:
        return [_named(request.lose, nodes, zones, groups, group_label)]
    if request.each == "node":
        return [Loss(f"node {node.name}", [node.name]) for node in nodes]
    if request.each == "nodeGroup":
        return [_of_group(name, groups, group_label) for name in sorted(groups)]
    if not zones:
        raise invalid(f"each: no node has the label {ZONE}; ask about each nodeGroup or node")
    return [_of_zone(name, zones) for name in sorted(zones)]


def warnings(request: DrillRequest, nodes: Sequence[Node]) -> list[str]:
    is_by_zone = request.lose.zone if request.lose else request.each in (None, "zone")
    if is_by_zone and (unplaced := [node.name for node in nodes if not node_origin.zone(node)]):
        return [f"Nodes without a zone are taken to survive: {readable.first_few(unplaced)}."]
    return []


def _by(key: Callable[[Node], str], nodes: Sequence[Node]) -> dict[str, list[str]]:
    found = defaultdict[str, list[str]](list)
    for node in nodes:
        found[key(node)].append(node.name)
    return {name: names for name, names in found.items() if name}


def _named(
    lose: Lose,
    nodes: Sequence[Node],
    zones: Mapping[str, list[str]],
    groups: Mapping[str, list[str]],
    group_label: str | None,
) -> Loss:
    if lose.zone:
        return _of_zone(_known("zone", lose.zone, zones), zones)
    if lose.node_group:
        return _of_group(_known("nodeGroup", lose.node_group, groups), groups, group_label)
    if selector := lose.node_selector:
        if not (names := [node.name for node in nodes if selector.matches(node.labels)]):
            raise invalid("lose.nodeSelector: matches no node")
        return Loss("selected nodes", names, lambda new: selector.matches(new.labels))
    present = dict.fromkeys(node.name for node in nodes)
    names = sorted({_known("nodes", name, present) for name in lose.nodes or ()})
    return Loss(f"node{'s' * (len(names) > 1)} {readable.first_few(names)}", names)


def _known(key: str, name: str, known: Mapping[str, object]) -> str:
    if name not in known:
        advice = hint(name, known) if known else "no node has one"
        raise invalid(f"lose.{key}: {quoted(name)} names no node; {advice}")
    return name


def _of_zone(zone: str, zones: Mapping[str, list[str]]) -> Loss:
    return Loss(f"zone {zone}", zones[zone], lambda new: new.node_labels[ZONE] == zone)


def _of_group(group: str, groups: Mapping[str, list[str]], group_label: str | None) -> Loss:
    def excludes(new: Candidate) -> bool:
        return group in (new.pool, new.labels.get(group_label or ""))

    return Loss(f"node group {group}", groups[group], excludes)

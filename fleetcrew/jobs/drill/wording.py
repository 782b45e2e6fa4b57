"""A drill's findings in sentences, the same in a terminal and on the page."""

from collections import Counter, defaultdict

from fleetcrew.jobs.drill.request import How
from fleetcrew.jobs.drill.result import Scenario
from fleetcrew.kube import readable
from fleetcrew.kube.readable import counted
from fleetcrew.planning.prices import money

_EVENTS: dict[How, str] = {"Failure": "Losing", "Removal": "Removing", "Drain": "Draining"}
REMEDIES = {
    "NoController": "Run it under a Deployment, a StatefulSet or a Job.",
    "WaitsForNode": "Run replicas elsewhere. To end the wait, delete the dead nodes or taint "
    "them out-of-service; the drill Removal shows what follows.",
    "VolumeAffinityMismatch": "Use a volume that several zones reach, or add a replica elsewhere.",
    "VolumeUnavailable": "Keep a copy of its data where it could run.",
    "TopologyConflict": "Relax its spread (nodeTaintsPolicy: Honor, or ScheduleAnyway) or its "
    "pod affinity.",
    "NodeSelectorMismatch": "Widen its nodeSelector or node affinity, or add such nodes elsewhere.",
    "UntoleratedTaint": "Tolerate the other nodes' taints, or add nodes that it tolerates.",
    "InsufficientResources": "Add a group that has what it requests, outside what is lost.",
    "LimitExceeded": "Raise the NodePool's limits.",
    "NoNodePool": "Add nodes, a node group or a NodePool outside what is lost.",
    "Quota": "Raise the namespace's quota in the other clusters.",
}


def headline(scenario: Scenario, how: How, currency: str) -> str:
    event = f"{_EVENTS[how]} {scenario.name}"
    if scenario.verdict == "Outage":
        down = scenario.down
        return f"{event} takes down {counted(len(down), 'workload')}: {readable.first_few(down)}."
    if scenario.verdict == "Degraded":
        stranded = scenario.stranded_pods + sum(each.stranded for each in scenario.preempted)
        faults = [f"strands {counted(stranded, 'pod')}"] * bool(stranded)
        names = readable.first_few([each.name for each in scenario.blockers])
        faults += [f"is blocked by {names}"] * bool(names)
        return f"{event} {' and '.join(faults)}."
    if scenario.verdict == "NeedsNodes":
        return f"{event} needs {to_add(scenario, currency)}."
    return f"{event} moves {counted(scenario.displaced, 'pod')}, and today's nodes take them all."


def to_add(scenario: Scenario, currency: str) -> str:
    counts, zones = Counter[str](), defaultdict[str, set[str]](set)
    for each in scenario.new_nodes:
        group = f"{each.cluster}'s {each.node_pool}" if each.cluster else each.node_pool
        counts[group] += each.count
        zones[group].update(filter(None, [each.zone]))
    groups = [
        f"{counted(count, 'node')} of {group}{_in_zones(zones[group])}"
        for group, count in counts.most_common()
    ]
    price = money.hourly(scenario.total_price, scenario.price_source, currency)
    return f"{readable.first_few(groups)}, for {price}"


def _in_zones(zones: set[str]) -> str:
    return f" in zone{'s' * (len(zones) > 1)} {' and '.join(sorted(zones))}" if zones else ""

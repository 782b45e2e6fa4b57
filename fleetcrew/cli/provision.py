from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click

from fleetcrew.cli import answers, display, inputs, manifests, options, running, terminal
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.provision import bill
from fleetcrew.jobs.request import Result
from fleetcrew.kube import readable
from fleetcrew.kube.labels import CAPACITY_TYPE
from fleetcrew.runs import customizations

_PLAN = styled(" PLAN: nothing was bought ", "bold reverse cyan")
_LAUNCH = styled(" LAUNCH: every new node below was really ordered ", "bold reverse red")
_OFFERING = {"Pool": "nodePool", "Type": "instanceType", "Zone": "zone", "Capacity": "capacityType"}
_CAUSES_SHOWN = 5
_ON_DEMAND = {"key": CAPACITY_TYPE, "operator": "In", "values": ["on-demand"]}
_ANY_POOL = {
    "apiVersion": "karpenter.sh/v1",
    "kind": "NodePool",
    "metadata": {"name": "any"},
    "spec": {"template": {"spec": {"requirements": [_ON_DEMAND]}}},
}


@click.command("provision")
@click.option(
    "-f",
    "--filename",
    "filenames",
    multiple=True,
    type=options.FILE,
    metavar="FILE",
    help="Manifests to price, alone or on top of a --snapshot. Repeatable.",
)
@options.instance_types
@click.option(
    "--mode",
    type=click.Choice(["plan", "launch"], case_sensitive=False),
    default="plan",
    help="Launching needs a gateway, and the cluster's `provider` and `allow`. Default: plan.",
)
@options.question
def command(
    filenames: tuple[str, ...], instance_types: str | None, mode: str, output: str, **where: Any
) -> None:
    """Plan the cheapest nodes for a cluster's pending pods, or for manifests, or launch them."""
    target = Target(**where, needs_cluster=not filenames)
    request = _of_manifests(filenames, target) if filenames else target.source()
    if "objects" in request and not instance_types:
        raise click.UsageError("give --instance-types FILE")
    request |= {
        "instanceTypes": inputs.catalog(instance_types, target.settings),
        "mode": mode.title(),
    }
    answers.emit(VIEW, target, running.run(target, "provision", request), output)


def _of_manifests(filenames: tuple[str, ...], target: Target) -> dict[str, Any]:
    if target.context or target.cluster or target.is_fleet:
        raise click.UsageError(
            "-f goes with --snapshot; save the cluster with `fleetcrew snapshot`"
        )
    objects = target.source()["objects"] if target.snapshots else []
    files = [(filename, target.manifests(filename)) for filename in filenames]
    own_scripts = customizations.among(each for _, documents in files for each in documents)
    scripts, sent = own_scripts + customizations.among(objects), []
    for filename, documents in files:
        with inputs.reading(filename):
            found = manifests.sort_out(documents, target, scripts)
        for each in found.workloads + found.unread + found.others:
            sent.append(
                manifests.with_namespace(each, target.namespace) if target.namespace else each.raw
            )
    if not any(item["kind"] == "NodePool" for item in objects + sent):
        terminal.complain("note: there is no NodePool, so every on-demand offering is considered")
        objects.append(_ANY_POOL)
    return {"objects": objects, "manifests": sent, "customizations": own_scripts or None}


def show(_title: str, result: Result) -> None:
    counts, nodes = result["summary"], _bought(result)
    display.line(_banner(result))
    display.line(
        f"Of {readable.counted(counts['pending'], 'pending pod')}, ",
        f"{counts['onExistingNodes']:,} fit on existing nodes and ",
        f"{_pods(nodes):,} on {readable.counted(len(nodes), 'new one')}, for ",
        styled(f"{_price(nodes):,.4f} an hour", "bold"),
        ".",
    )
    for entry in result.get("whyPending", ())[:_CAUSES_SHOWN] if nodes else ():
        others = f" and {entry['pods'] - 1:,} more" if entry["pods"] > 1 else ""
        display.line(f"For {entry['first']}{others}, {entry['message']}.")
    alike = defaultdict(list)
    for node in nodes:
        alike[tuple(node[key] for key in _OFFERING.values())].append(node)
    if alike:
        display.line()
        display.table(
            [">Nodes", *_OFFERING, ">Pods", "CPU", ">", ">Memory", ">Hourly"],
            [[len(group), *offering, *_figures(group)] for offering, group in alike.items()],
        )
    left_out = defaultdict(list)
    for entry in result["unschedulable"]:
        left_out[f"{entry['reason']}: {entry['message']}"].append(entry["pod"])
    if left_out:
        display.line()
        display.groups(["Left out", ">Pods", ""], left_out)
    for remark in _remarks(result):
        display.line(remark)
    answers.show_warnings(result)


def _remarks(result: Result) -> Iterator[str]:
    launches = result.get("launches", ())
    if machines := [each["providerID"] for each in launches if each["providerID"]]:
        yield f"Machines: {readable.first_few(machines)}. `fleetcrew actions` lists all."
    for launch in launches:
        if error := launch.get("error"):
            yield f"The launch {launch['id']} failed. {error['code']}: {error['message']}"
    for pool in result["skippedNodePools"]:
        yield f"The NodePool {pool['name']} is skipped: {pool['reason']}."
    if ignored := result["ignoredPreferences"]:
        yield f"The preferences of {len(ignored):,} pods are ignored."


def _figures(nodes: list[Result]) -> list[object]:
    cpu, memory = (
        sum(n["fill"].get(name, 0) for n in nodes) / len(nodes) for name in ("cpu", "memory")
    )
    fill = [display.bar(cpu, track=True), f"{cpu:.0%}", f"{memory:.0%}"]
    return [_pods(nodes), *fill, f"{_price(nodes):,.4f}"]


def _banner(result: Result) -> object:
    return _LAUNCH if "launches" in result else _PLAN


def _bought(result: Result) -> list[Result]:
    return bill.bought(result["nodes"], (each["state"] for each in result.get("launches", ())))


def _pods(nodes: list[Result]) -> int:
    return sum(len(node["pods"]) for node in nodes)


def _price(nodes: list[Result]) -> float:
    return bill.total(node["price"] for node in nodes)


VIEW = answers.View(
    show,
    [
        Column(">Pending", lambda result: result["summary"]["pending"]),
        Column(">On existing nodes", lambda result: result["summary"]["onExistingNodes"]),
        Column(">On new nodes", lambda result: _pods(_bought(result))),
        Column(">Left out", lambda result: result["summary"]["unschedulable"]),
        Column(">New nodes", lambda result: len(_bought(result))),
        Column(">Hourly", lambda result: _price(_bought(result))),
    ],
    banner=_banner,
)

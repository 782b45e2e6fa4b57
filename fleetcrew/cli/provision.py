from collections import defaultdict
from typing import Any

import click

from fleetcrew.cli import display, manifests, options, terminal
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.documents import files
from fleetcrew.errors import within
from fleetcrew.jobs.provision.catalog import CAPACITY_TYPE
from fleetcrew.jobs.request import Result

_PLAN = styled(" PLAN: nothing was bought ", "bold reverse cyan")
_LAUNCH = styled(" LAUNCH: these nodes were really ordered ", "bold reverse red")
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
    metavar="FILE",
    help="Manifests to price, alone or on top of a --snapshot. Repeatable.",
)
@click.option("--instance-types", metavar="FILE", help="The catalog. Default: the cluster's.")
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
    target = Target(**where)
    request = _of_manifests(filenames, target) if filenames else target.source()
    if instance_types:
        documents = options.read_documents(instance_types, target.settings)
        with within(instance_types):
            request["instanceTypes"] = files.only_list(documents, "a catalog")
    elif "objects" in request:
        raise click.UsageError("give --instance-types FILE")
    result = target.run("provision", request | {"mode": mode.title()})
    display.emit(result, output, lambda: show(result))
    if _failed(result):
        raise SystemExit(1)


def _failed(result: Result) -> list[Result]:
    return [launch for launch in result.get("launches", ()) if launch["state"] == "Failed"]


def _of_manifests(filenames: tuple[str, ...], target: Target) -> dict[str, Any]:
    if target.context or target.cluster:
        raise click.UsageError(
            "-f goes with --snapshot; save the cluster with `fleetcrew snapshot`"
        )
    objects = target.source()["objects"] if target.snapshots else []
    for filename in filenames:
        documents = target.manifests(filename)
        with within(filename):
            objects += manifests.as_pods(documents, target.namespace)
    if not any(item["kind"] == "NodePool" for item in objects):
        terminal.complain("note: there is no NodePool, so every on-demand offering is considered")
        objects.append(_ANY_POOL)
    return {"objects": objects}


def show(result: Result) -> None:
    counts = result["summary"]
    display.line(_LAUNCH if "launches" in result else _PLAN)
    display.line(
        f"Of {counts['pending']:,} pending pods, ",
        f"{counts['onExistingNodes']:,} fit on existing nodes and ",
        f"{counts['onNewNodes']:,} on {counts['newNodes']:,} new ones, for ",
        styled(f"{result['totalPrice']:,.4f} an hour", "bold"),
        ".",
    )
    alike = defaultdict(list)
    for node in result["nodes"]:
        alike[node["nodePool"], node["instanceType"], node["zone"], node["capacityType"]].append(
            node
        )
    if alike:
        headings = [
            ">Nodes",
            "Pool",
            "Type",
            "Zone",
            "Capacity",
            ">Pods",
            "CPU",
            ">",
            ">Memory",
            ">Hourly",
        ]
        display.line()
        display.table(
            headings, [[len(nodes), *kind, *_figures(nodes)] for kind, nodes in alike.items()]
        )
    left_out = defaultdict(list)
    for entry in result["unschedulable"]:
        left_out[f"{entry['reason']}: {entry['message']}"].append(entry["pod"])
    if left_out:
        display.line()
        display.groups(["Left out", ">Pods", ""], left_out)
    for launch in _failed(result):
        error = launch["error"]
        display.line(f"The launch {launch['id']} failed. {error['code']}: {error['message']}")
    for pool in result["skippedNodePools"]:
        display.line(f"The NodePool {pool['name']} is skipped: {pool['reason']}.")
    if ignored := result["ignoredPreferences"]:
        display.line(f"The preferences of {len(ignored):,} pods are ignored.")


def _figures(nodes: list[Result]) -> list[object]:
    cpu, memory = (
        sum(n["fill"].get(name, 0) for n in nodes) / len(nodes) for name in ("cpu", "memory")
    )
    price, pods = sum(node["price"] for node in nodes), sum(len(node["pods"]) for node in nodes)
    return [pods, display.bar(cpu, track=True), f"{cpu:.0%}", f"{memory:.0%}", f"{price:,.4f}"]

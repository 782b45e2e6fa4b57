from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click

from fleetcrew.cli import answers, buying, display, inputs, manifests, options, running, terminal
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.provision import bill
from fleetcrew.jobs.provision.result import PlannedNode, ProvisionResult
from fleetcrew.kube import readable
from fleetcrew.kube.labels import CAPACITY_TYPE
from fleetcrew.planning.prices import money
from fleetcrew.runs import customizations

_PLAN = styled(" PLAN: nothing was bought ", "bold reverse cyan")
_LAUNCH = styled(" LAUNCH: every new node below was really ordered ", "bold reverse red")
_OFFERING = ("Pool", "Type", "Zone", "Capacity")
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
    if filenames:
        request = _of_manifests(filenames, target, has_catalog=bool(instance_types))
    else:
        request = target.source()
    if "objects" in request and not (instance_types or target.snapshots):
        raise click.UsageError("give --instance-types FILE")
    request |= {
        "instanceTypes": inputs.catalog(instance_types, target.settings),
        "mode": mode.title(),
    }
    if "objects" in request and not instance_types:
        request["instanceTypes"] = []
    answer = answers.Answer(ProvisionResult, running.run(target, "provision", request))
    answers.emit(VIEW, target, answer, output)


def _of_manifests(
    filenames: tuple[str, ...], target: Target, *, has_catalog: bool
) -> dict[str, Any]:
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
    if has_catalog and not any(item["kind"] == "NodePool" for item in objects + sent):
        terminal.complain("note: there is no NodePool, so every on-demand offering is considered")
        objects.append(_ANY_POOL)
    return {"objects": objects, "manifests": sent, "customizations": own_scripts or None}


def show(_title: str, result: ProvisionResult) -> None:
    counts, nodes = result.summary, result.bought
    display.line(_banner(result))
    display.line(
        f"Of {readable.counted(counts.pending, 'pending pod')}, ",
        f"{counts.on_existing_nodes:,} fit on existing nodes and ",
        f"{_pods(nodes):,} on {readable.counted(len(nodes), 'new one')}",
        *([",", *buying.for_price(_price(nodes), result)] if nodes else []),
        ".",
    )
    for entry in result.why_pending[:_CAUSES_SHOWN] if nodes else ():
        others = f" and {entry.pods - 1:,} more" if entry.pods > 1 else ""
        display.line(f"For {entry.first}{others}, {entry.message}.")
    alike = defaultdict(list)
    for node in nodes:
        alike[node.node_pool, node.instance_type, node.zone, node.capacity_type].append(node)
    if alike:
        display.line()
        display.table(
            [">Nodes", *_OFFERING, ">Pods", "CPU", ">", ">Memory", ">Hourly"],
            [[len(group), *offering, *_figures(group)] for offering, group in alike.items()],
        )
    left_out = defaultdict(list)
    for each in result.unschedulable:
        left_out[f"{each.reason}: {each.message}"].append(each.pod)
    if left_out:
        display.line()
        display.groups(["Left out", ">Pods", ""], left_out)
    buying.show_if_grown(result)
    for remark in _remarks(result):
        display.line(remark)
    answers.show_warnings(result.warnings)


def _remarks(result: ProvisionResult) -> Iterator[str]:
    launches = result.ordered
    if machines := [each.provider_id for each in launches if each.provider_id]:
        yield f"Machines: {readable.first_few(machines)}. `fleetcrew actions` lists all."
    for launch in launches:
        if error := launch.error:
            yield f"The launch {launch.id} failed. {error.code}: {error.message}"
    for pool in result.skipped_node_pools:
        yield pool.described
    if ignored := result.ignored_preferences:
        yield f"The preferences of {len(ignored):,} pods are not met."


def _figures(nodes: list[PlannedNode]) -> list[object]:
    cpu, memory = (
        sum(n.fill.get(name, 0) for n in nodes) / len(nodes) for name in ("cpu", "memory")
    )
    fill = [display.bar(cpu, track=True), f"{cpu:.0%}", f"{memory:.0%}"]
    return [_pods(nodes), *fill, money.figure(_price(nodes), None)]


def _banner(result: ProvisionResult) -> object:
    return _LAUNCH if result.is_launch else _PLAN


def _pods(nodes: list[PlannedNode]) -> int:
    return sum(len(node.pods) for node in nodes)


def _price(nodes: list[PlannedNode]) -> float:
    return bill.total(node.price for node in nodes)


def _hourly(result: ProvisionResult) -> float | None:
    """Buying nothing is free only if every pod has a place."""
    return _price(result.bought) if result.nodes or not result.unschedulable else None


_COLUMNS: list[Column[ProvisionResult]] = [
    Column(">Pending", lambda result: result.summary.pending),
    Column(">On existing nodes", lambda result: result.summary.on_existing_nodes),
    Column(">On new nodes", lambda result: _pods(result.bought)),
    Column(">Left out", lambda result: result.summary.unschedulable),
    Column(">New nodes", lambda result: len(result.bought)),
    Column(">Hourly", _hourly),
]
VIEW = answers.View[ProvisionResult](
    show,
    [*_COLUMNS, *buying.IF_GROWN],
    flat=[*_COLUMNS, *buying.IF_GROWN_FLAT],
    banner=_banner,
)

"""What the result of each kind says, in a few sentences.

A struct names only the fields that it speaks of, so the bulk of a large result is never built.
A kind that is not listed here gets the plain fallback of `explanations`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from fleetcrew.gateway.page.words import first_lines, some
from fleetcrew.jobs.provision import bill
from fleetcrew.jobs.status import usage
from fleetcrew.jobs.status.readiness import Readiness
from fleetcrew.kube import readable
from fleetcrew.kube.readable import counted
from fleetcrew.kube.values import Value


class Explanation(NamedTuple):
    headline: str
    lines: Sequence[str] = ()
    concern: str = ""
    """What is wrong although the job succeeded, such as "not ready"."""
    rank: tuple[float, ...] = ()
    """Where clusters can be compared, the lowest is the best."""


class Explainable(Value, frozen=True):
    def explain(self) -> Explanation:
        raise NotImplementedError


class _Reasoned(Value, frozen=True):
    """A node, pod or pool, with why it is as it is."""

    name: str = ""
    reason: str = ""
    message: str = ""


class _Pod(Value, frozen=True):
    namespace: str
    name: str
    reason: str = ""


class _NewNode(Value, frozen=True):
    node_pool: str
    instance_type: str
    zone: str
    capacity_type: str
    count: int = 1


def _tally(labels: Iterable[str]) -> str:
    return some([f"{count:,} {label}" for label, count in Counter(labels).most_common()])


def _purchases(nodes: Iterable[_NewNode]) -> list[str]:
    alike = Counter[str]()
    for node in nodes:
        place = f"{node.capacity_type}, zone {node.zone}, pool {node.node_pool}"
        alike[f"{node.instance_type} ({place})"] += node.count
    return first_lines([f"{count:,} × {kind}" for kind, count in alike.items()])  # noqa: RUF001


def _skipped(pools: Iterable[_Reasoned]) -> list[str]:
    return first_lines([f"The NodePool {pool.name} is skipped: {pool.reason}." for pool in pools])


def _placement(existing: int, new: int, new_nodes: int, price: float, unplaced: int) -> str:
    parts = [f"{existing:,} on existing nodes"]
    if new_nodes:
        parts.append(f"{new:,} on {counted(new_nodes, 'new node')} for {price:,.4f} an hour")
    if unplaced:
        parts.append(f"{unplaced:,} unplaced")
    return ", ".join(parts)


class _Status(Readiness, Explainable, frozen=True):
    node_summary: dict[str, int] = {}
    resource_summary: dict[str, Any] = {}

    def explain(self) -> Explanation:
        lines = list(dict.fromkeys(f"{fault.reason}: {fault.message}" for fault in self.faults))
        if self.is_ready is False:
            return Explanation(" ".join(["Not ready.", *lines[:1]]), lines[1:], "not ready")
        ready, nodes = self.node_summary["readyNum"], self.node_summary["totalNum"]
        usages = usage.of_summary(self.resource_summary).values()
        shares = [
            f"{each.percent}% of {each.resource}"
            for each in usages
            if each.resource in ("cpu", "memory") and each.percent is not None
        ]
        requested = f"; {' and '.join(shares)} requested" if shares else ""
        if waiting := [f"{each.resource} {each.pending}" for each in usages if each.pending]:
            lines.append(f"Pending: {some(waiting)}.")
        return Explanation(f"{ready:,} of {counted(nodes, 'node')} ready{requested}.", lines)


class _Room(Value, frozen=True):
    name: str
    replicas: int
    limited_by: list[str]


class _Estimate(Explainable, frozen=True):
    max_replicas: int
    node_replicas: int
    nodes: list[_Room]
    quotas: list[_Room]
    excluded_nodes: list[_Reasoned]

    def explain(self) -> Explanation:
        headline = f"Room for {counted(self.max_replicas, 'more replica')}"
        if self.max_replicas < self.node_replicas:
            tightest = min(self.quotas, key=lambda quota: quota.replicas)
            headline += f", limited by the quota {tightest.name}"
        elif self.nodes:
            headline += f", on {counted(len(self.nodes), 'node')}"
        lines = []
        if self.nodes:
            limits = sorted({name for node in self.nodes for name in node.limited_by})
            lines.append(f"Nodes have room for {self.node_replicas:,}, limited by {some(limits)}.")
        lines += first_lines(
            [
                f"The quota {quota.name} leaves room for {quota.replicas:,}, "
                f"limited by {some(quota.limited_by)}."
                for quota in self.quotas
            ]
        )
        if self.excluded_nodes:
            lines.append(f"Excluded nodes: {_tally(n.reason for n in self.excluded_nodes)}.")
        return Explanation(f"{headline}.", lines, rank=(-self.max_replicas,))


class _Requirements(Value, frozen=True):
    resource_request: dict[str, Any] = {}


class _Interpretation(Explainable, frozen=True):
    """Objects and statuses stay unread: they can hold anything, and the page is often on show."""

    operation: str
    interpreter: str
    replicas: int | None = None
    replica_requirements: _Requirements | None = None
    healthy: bool | None = None
    dependencies: list[msgspec.Raw] | None = None
    components: list[msgspec.Raw] | None = None

    def explain(self) -> Explanation:
        source = "a customization" if self.interpreter == "customization" else "the built-in rule"
        return Explanation(f"{self.operation}, by {source}{self._answer()}.")

    def _answer(self) -> str:
        if self.replicas is not None:
            request = (self.replica_requirements or _Requirements()).resource_request
            each = some([f"{name} {amount}" for name, amount in request.items()])
            return f": {counted(self.replicas, 'replica')}" + (f", each of {each}" if each else "")
        if self.healthy is not None:
            return ": healthy" if self.healthy else ": not healthy"
        if self.dependencies is not None:
            return f": it depends on {counted(len(self.dependencies), 'object')}"
        if self.components is not None:
            return f": {counted(len(self.components), 'component')}"
        return ""


class _Relief(Value, frozen=True):
    name: str
    outcome: str
    message: str
    bytes_to_release: int
    bytes_released: int
    victims: list[_Pod]
    pending: list[_Pod]
    passed_over: list[_Pod]

    def described(self) -> str:
        needed = readable.size(self.bytes_to_release)
        parts = [f"{self.name} ({self.outcome}): {self.message}, so {needed} must go."]
        if self.victims:
            victims = some([f"{pod.namespace}/{pod.name}" for pod in self.victims])
            parts.append(f"Chosen: {victims}, holding {readable.size(self.bytes_released)}.")
        if self.pending:
            parts.append(f"Leaving already: {counted(len(self.pending), 'pod')}.")
        if self.passed_over:
            spared = [f"{pod.namespace}/{pod.name} ({pod.reason})" for pod in self.passed_over]
            parts.append(f"Spared: {some(spared)}.")
        return " ".join(parts)


class _Eviction(Explainable, frozen=True):
    mode: str
    victim_count: int
    nodes: list[_Relief]

    def explain(self) -> Explanation:
        pods = counted(self.victim_count, "pod")
        relieved = some([node.name for node in self.nodes if node.victims])
        origin = f" from {relieved}" if relieved else ""
        if self.mode == "Evict":
            headline = f"Evicted {pods}{origin}."
        else:
            mode = "Dry run" if self.mode == "DryRun" else self.mode
            headline = f"{mode}: {pods} would go{origin}. Nothing was evicted."
        lines = first_lines([node.described() for node in self.nodes if node.bytes_to_release])
        quiet = [node for node in self.nodes if not node.bytes_to_release]
        if len(quiet) == 1:
            lines.append(f"{quiet[0].name} ({quiet[0].outcome}): {quiet[0].message}.")
        elif quiet:
            lines.append(f"Nodes left alone: {_tally(node.outcome for node in quiet)}.")
        is_short = any(node.outcome in ("TargetNotMet", "Aborted") for node in self.nodes)
        return Explanation(headline, lines, "short of the target" if is_short else "")


class _Verdict(Value, frozen=True):
    name: str
    fits: bool
    reason: str | None
    score: int
    numa_nodes: list[int]

    def described(self) -> str:
        numa = some([str(number) for number in self.numa_nodes])
        return f"{self.name} fits with score {self.score}" + (f", on NUMA {numa}." if numa else ".")


class _Hints(Explainable, frozen=True):
    nodes: list[_Verdict]

    def explain(self) -> Explanation:
        unknown = ("NoTopology", "InvalidTopology")
        known = [node for node in self.nodes if node.reason not in unknown]
        fitting = sorted((node for node in known if node.fits), key=lambda node: -node.score)
        lines = first_lines([node.described() for node in fitting])
        if refusing := [str(node.reason) for node in known if not node.fits]:
            lines.append(f"Nodes that refuse it: {_tally(refusing)}.")
        if unjudged := [str(node.reason) for node in self.nodes if node.reason in unknown]:
            lines.append(f"Other nodes: {_tally(unjudged)}.")
        nodes = counted(len(known), "node")
        return Explanation(
            f"The pod fits on {len(fitting):,} of {nodes} with a NUMA topology.", lines
        )


class _Launch(Value, frozen=True):
    state: str
    error: dict[str, str] | None = None


class _PlannedNode(_NewNode, frozen=True, kw_only=True):
    price: float
    pods: list[msgspec.Raw]


class _Provision(Explainable, frozen=True):
    summary: dict[str, int]
    nodes: list[_PlannedNode]
    unschedulable: list[_Reasoned]
    skipped_node_pools: list[_Reasoned]
    launches: list[_Launch] | None = None

    def explain(self) -> Explanation:
        bought = bill.bought(self.nodes, (each.state for each in self.launches or ()))
        left_out = Counter(f"{pod.reason}: {pod.message}" for pod in self.unschedulable)
        errors = [each.error for each in self.launches or () if each.state == "Failed"]
        failures = Counter(f"{error['code']}: {error['message']}" for error in errors if error)
        lines = [
            *_purchases(bought),
            *first_lines([f"{counted(n, 'pod')} unplaced. {why}" for why, n in left_out.items()]),
            *first_lines([f"{counted(n, 'node')} failed. {why}" for why, n in failures.items()]),
            *_skipped(self.skipped_node_pools),
        ]
        return Explanation(self._headline(bought), lines, "not fully launched" if errors else "")

    def _headline(self, bought: list[_PlannedNode]) -> str:
        if not (pending := self.summary["pending"]):
            return "No pod is pending."
        existing, new = self.summary["onExistingNodes"], sum(len(node.pods) for node in bought)
        price = bill.total(node.price for node in bought)
        placed = _placement(existing, new, len(bought), price, pending - existing - new)
        plan = f"{counted(pending, 'pending pod')}: {placed}."
        if not self.launches:
            return f"Plan for {plan} Nothing was bought."
        return f"Launch for {plan} Nodes ordered: {_tally(each.state for each in self.launches)}."


class _Unplaced(_Reasoned, frozen=True):
    replicas: int = 0


class _Fit(Explainable, frozen=True):
    replicas: int
    on_existing_nodes: int
    on_new_nodes: int
    total_price: float
    new_nodes: list[_NewNode]
    unplaced: list[_Unplaced]
    skipped_node_pools: list[_Reasoned]
    warnings: list[str]

    def explain(self) -> Explanation:
        unplaced = sum(entry.replicas for entry in self.unplaced)
        new_nodes = sum(node.count for node in self.new_nodes)
        placed = _placement(
            self.on_existing_nodes, self.on_new_nodes, new_nodes, self.total_price, unplaced
        )
        lines = [
            *_purchases(self.new_nodes),
            *(
                f"{each.replicas:,} unplaced. {each.reason}: {each.message}"
                for each in self.unplaced
            ),
            *_skipped(self.skipped_node_pools),
            *first_lines(self.warnings),
        ]
        headline = f"Of {counted(self.replicas, 'replica')}, {placed}."
        return Explanation(headline, lines, rank=(unplaced, self.total_price))


BY_KIND: dict[str, type[Explainable]] = {
    "status": _Status,
    "estimate": _Estimate,
    "interpret": _Interpretation,
    "evict": _Eviction,
    "hints": _Hints,
    "provision": _Provision,
    "fit": _Fit,
}

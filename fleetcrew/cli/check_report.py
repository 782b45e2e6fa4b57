"""A release's verdict for people. Its length grows with what is wrong, not with the fleet."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from fleetcrew.cli import buying, display
from fleetcrew.cli.display import Styled, styled
from fleetcrew.jobs.check.result import CheckedWorkload, CheckResult
from fleetcrew.jobs.provision import bill
from fleetcrew.jobs.result import FleetRow
from fleetcrew.kube import readable
from fleetcrew.kube.readable import counted
from fleetcrew.planning.prices import book, money

Row = FleetRow[CheckResult]

_FAILED = "Failed"
_WORST_FIRST = ("DoesNotRun", _FAILED, "Unknown", "NeedsNodes", "Runs")
_COLOURS = {"Runs": "green", "NeedsNodes": "yellow", "Unknown": "yellow"}
_WARNINGS_SHOWN = 20


class Writer(Protocol):
    def line(self, *parts: object) -> None: ...
    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None: ...


class _Finding(NamedTuple):
    """Why some replicas of a workload do not simply run in one cluster."""

    workload: str
    reason: str
    message: str
    replicas: str = "-"


def show(rows: Sequence[Row], *, is_fleet: bool, out: Writer = display) -> None:
    rows = sorted(rows, key=lambda row: (_WORST_FIRST.index(_verdict(row)), row.name))
    results = {row.name: row.result for row in rows if row.result}
    if is_fleet:
        _show_clusters(rows, out)
    else:
        _show_cluster(rows[0].name, results[rows[0].name], out)
    _show_findings(results, out, is_fleet=is_fleet)
    _show_price(list(results.values()), out, is_fleet=is_fleet)
    _show_warnings(results, out, is_fleet=is_fleet)


def _own(text: object) -> Styled:
    return styled(text, "")


def _verdict(row: Row) -> str:
    return row.result.verdict if row.result else _FAILED


def _marked(verdict: str) -> Styled:
    return styled(verdict, f"bold {_COLOURS.get(verdict, 'red')}")


def _show_cluster(title: str, result: CheckResult, out: Writer) -> None:
    parts = [f"{result.on_existing_nodes:,} on today's nodes"]
    if result.on_new_nodes:
        parts.append(f"{result.on_new_nodes:,} on new nodes")
    if result.unplaced_replicas:
        parts.append(f"{result.unplaced_replicas:,} unplaced")
    size = f"{counted(result.replicas, 'replica')} in {counted(len(result.workloads), 'workload')}"
    out.line(
        _marked(result.verdict), _own(" in "), title, _own(f": of {size}, {', '.join(parts)}.")
    )


def _show_clusters(rows: Sequence[Row], out: Writer) -> None:
    (worst, count), *others = Counter(map(_verdict, rows)).items()
    rest = "".join(f", {verdict} in {number:,}" for verdict, number in others)
    out.line(_marked(worst), _own(f" in {count:,} of {counted(len(rows), 'cluster')}{rest}."))
    out.line()
    headings = ["Cluster", "Verdict", ">Replicas", ">Today", ">On new nodes", ">Unplaced"]
    out.table(
        [*headings, ">Hourly", "Buy"],
        ([row.name, _marked(_verdict(row)), *_figures(row.result)] for row in rows),
    )
    failures = defaultdict[str, list[str]](list)
    for row in rows:
        if row.error:
            failures[f"{row.error.code}: {row.error.message}"].append(row.name)
    if failures:
        out.line()
    for failure, names in failures.items():
        out.line(styled("No answer from ", "red"), _some(names), _own(": "), failure)


def _figures(result: CheckResult | None) -> list[object]:
    if result is None:
        return [_own("-")] * 6
    counts = result.replicas, result.on_existing_nodes, result.on_new_nodes
    price = money.figure(result.total_price, result.price_source) if result.new_nodes else "-"
    return [
        *(_own(f"{count:,}") for count in (*counts, result.unplaced_replicas)),
        _own(price),
        buying.by_type(result.new_nodes) or _own("-"),
    ]


def _findings(result: CheckResult) -> Iterator[_Finding]:
    for each in result.workloads:
        for entry in each.unplaced:
            share = f"{entry.replicas:,} of {each.replicas:,}"
            yield _Finding(each.name, entry.reason, entry.message + _by_preemption(each), share)
        if each.rollout_stalls:
            why = result.why_stalled(each) or "its new pods find no room beside the old ones"
            yield _Finding(each.name, "RolloutStalls", why)
        if each.on_new_nodes:
            share = f"{each.on_new_nodes:,} of {each.replicas:,}"
            why = f"no node of today takes them{_by_preemption(each)}"
            yield _Finding(each.name, "NeedsNodes", why, share)
    for unknown in result.not_understood:
        yield _Finding(unknown.name, "NotUnderstood", unknown.message)


def _by_preemption(workload: CheckedWorkload) -> str:
    more = workload.by_preemption
    return f"; {more:,} would run by preempting others" if more else ""


def _show_findings(results: dict[str, CheckResult], out: Writer, *, is_fleet: bool) -> None:
    """One row for each workload and reason, with the figures of the first cluster that it names."""
    alike = defaultdict[tuple[str, str], dict[str, list[_Finding]]](lambda: defaultdict(list))
    for cluster, result in results.items():
        for each in _findings(result):
            alike[each.workload, each.reason][cluster].append(each)
    if not alike:
        return
    cells = []
    for name, reason in sorted(alike, key=lambda key: (key[1] == "NeedsNodes", key)):
        first, *others = by_cluster = alike[name, reason]
        differs = any(by_cluster[other] != by_cluster[first] for other in others)
        where = [_some(list(by_cluster))] if is_fleet else []
        prefix = f"in {first}: " if differs else ""
        cells += [
            [name, *where, _own(each.replicas), _own(reason), prefix + each.message]
            for each in by_cluster[first]
        ]
    out.line()
    where_heading = ["Clusters"] if is_fleet else []
    out.table(["Workload", *where_heading, ">Replicas", "Reason", "Why"], cells)
    names = {each.name for result in results.values() for each in result.workloads}
    if fine := len(names - {name for name, _ in alike}):
        everywhere = " in every cluster that answered" if is_fleet else ""
        runs = "runs" if fine == 1 else "run"
        out.line()
        out.line(_own(f"{counted(fine, 'other workload')} {runs} on today's nodes{everywhere}."))


def _show_price(results: Sequence[CheckResult], out: Writer, *, is_fleet: bool) -> None:
    if not (priced := [result for result in results if result.new_nodes]):
        return
    nodes = [each for result in priced for each in result.new_nodes]
    source = book.weakest(result.price_source for result in priced if result.price_source)
    total, currency = bill.total(result.total_price for result in priced), priced[0].currency
    count = counted(sum(each.count for each in nodes), "new node")
    out.line()
    out.line(_own(f"{count} would cost {money.hourly(total, source, currency)}."))
    if is_fleet:
        out.line(styled(money.note(source, currency), "dim"))
    else:
        out.table(
            [">Add", "Pool", "Type", "Zone", "Capacity"],
            ([_own(n.count), n.node_pool, n.instance_type, n.zone, n.capacity_type] for n in nodes),
        )


def _show_warnings(results: dict[str, CheckResult], out: Writer, *, is_fleet: bool) -> None:
    """Each cluster's first warnings come first, since those are about the release itself."""
    found = []
    for cluster, result in results.items():
        shown = {result.why_stalled(each) for each in result.workloads if each.rollout_stalls}
        found += [(n, w, cluster) for n, w in enumerate(result.warnings) if w not in shown]
    clusters = defaultdict[str, list[str]](list)
    for _, warning, cluster in sorted(found):
        clusters[warning].append(cluster)
    if clusters:
        out.line()
    for warning, names in list(clusters.items())[:_WARNINGS_SHOWN]:
        where = [_own(" in "), _some(sorted(names))] if is_fleet else []
        out.line(styled("Warning", "yellow"), *where, _own(": "), warning)
    if (more := len(clusters) - _WARNINGS_SHOWN) > 0:
        out.line(_own(f"-o json also has the other {counted(more, 'warning')}."))


def _some(clusters: Sequence[str]) -> str:
    few = readable.first_few(clusters)
    return few if few == ", ".join(clusters) else f"{few} ({len(clusters):,})"

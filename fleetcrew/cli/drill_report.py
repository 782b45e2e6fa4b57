"""A drill for people: the verdict, what would be down, and what would help."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fleetcrew.cli import answers, buying, display
from fleetcrew.cli.answers import Column, View
from fleetcrew.cli.display import Styled, styled
from fleetcrew.jobs.drill import wording
from fleetcrew.jobs.drill.result import VERDICTS, DrillResult, Scenario
from fleetcrew.kube import readable
from fleetcrew.planning.prices import money

_COLOURS = {"Recovers": "green", "NeedsNodes": "yellow"}
_ROWS_SHOWN = 15


def show(title: str, result: DrillResult) -> None:
    worst, scenarios = result.scenarios[0], result.scenarios
    if len(scenarios) > 1 and result.verdict == "Recovers":
        sentence = f"Today's nodes take every displaced pod in all {len(scenarios):,} scenarios."
    else:
        sentence = wording.headline(worst, result.how, result.currency)
    display.line(_marked(result.verdict), f" in {title}. {sentence}")
    stranded = sorted(_stranded(scenarios), key=lambda row: row[3] != "DOWN")
    _table(["Scenario", "Workload", ">Stranded", ">Left", "Reason", "Why"], stranded)
    _table(
        ["Scenario", "Blocker", "Why"],
        [[s.name, each.name, each.message] for s in scenarios for each in s.blockers],
    )
    _table(
        ["Scenario", "Preempted", ">Pods", "By"],
        [
            [s.name, each.workload, each.pods, readable.first_few(each.by)]
            for s in scenarios
            for each in s.preempted
        ],
    )
    _table(
        ["Workload", "Moves to", ">Replicas", ">On new nodes"],
        [[m.workload, m.cluster, m.replicas, m.on_new_nodes] for m in worst.moves],
    )
    _table(
        [
            "Scenario",
            "Verdict",
            ">Nodes",
            ">Displaced",
            ">Rescheduled",
            ">On new nodes",
            ">Stranded",
        ],
        [_counts(each) for each in scenarios],
    )
    _show_help(result)
    if result.warnings:
        display.line()
    answers.show_warnings(result.warnings)


def _marked(verdict: str) -> Styled:
    return styled(verdict, f"bold {_COLOURS.get(verdict, 'red')}")


def _counts(each: Scenario) -> list[object]:
    counts = each.nodes, each.displaced, each.rescheduled, each.on_new_nodes, each.stranded_pods
    return [each.name, _marked(each.verdict), *(f"{count:,}" for count in counts)]


def _stranded(scenarios: Sequence[Scenario]) -> Iterator[list[object]]:
    for scenario in scenarios:
        lost = [(e.workload, e.pods, e.left, e.reason, e.message) for e in scenario.stranded]
        lost += [
            (each.workload, each.stranded, each.left, "Preempted", "no other node takes it")
            for each in scenario.preempted
            if each.stranded
        ]
        for workload, pods, left, *cause in lost:
            yield [scenario.name, workload, pods, left or styled("DOWN", "bold red"), *cause]


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        display.line()
        display.first_rows(headings, rows, _ROWS_SHOWN)


def _show_help(result: DrillResult) -> None:
    workloads = defaultdict[str, dict[str, None]](dict)
    for each in (entry for scenario in result.scenarios for entry in scenario.stranded):
        workloads[each.reason][each.workload] = None
    rows = [
        [readable.first_few(list(names)), wording.REMEDIES[reason]]
        for reason, names in workloads.items()
        if reason in wording.REMEDIES
    ]
    scenarios = defaultdict[str, list[str]](list)
    for scenario in result.scenarios:
        if scenario.new_nodes:
            scenarios[wording.to_add(scenario, result.currency)].append(scenario.name)
    rows += [
        [readable.first_few(sorted(names)), f"Add {nodes}."] for nodes, names in scenarios.items()
    ]
    _table(["For", "What would help"], rows)


def _columns(*, is_flat: bool) -> list[Column[DrillResult]]:
    """Of the worst scenario. In CSV a price stays a number."""

    def price(worst: Scenario) -> object:
        figure = money.figure(worst.total_price, worst.price_source)
        return (worst.total_price if is_flat else figure) if worst.new_nodes else None

    def down(worst: Scenario) -> str | None:
        return (" ".join(worst.down) if is_flat else readable.first_few(worst.down)) or None

    return [
        Column("Verdict", lambda result: _marked(result.verdict)),
        Column("Worst", lambda result: result.scenarios[0].name),
        Column("Down", lambda result: down(result.scenarios[0])),
        Column(">Displaced", lambda result: result.scenarios[0].displaced),
        Column(">Stranded", lambda result: result.scenarios[0].stranded_pods),
        Column(">Blockers", lambda result: len(result.scenarios[0].blockers) or None),
        Column("Add", lambda result: buying.by_type(result.scenarios[0].new_nodes)),
        Column(">Hourly", lambda result: price(result.scenarios[0])),
        Column("Currency", lambda r: r.currency if r.scenarios[0].new_nodes else None),
        *[Column[DrillResult]("Price source", lambda r: r.scenarios[0].price_source)] * is_flat,
    ]


VIEW = View[DrillResult](
    show,
    _columns(is_flat=False),
    flat=_columns(is_flat=True),
    rank=lambda result: (-VERDICTS.index(result.verdict),),
)

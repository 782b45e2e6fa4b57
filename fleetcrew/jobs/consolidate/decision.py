"""A plan of steps, and why each other node stays."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fleetcrew.jobs.consolidate.keeping import Keeping, Stay
from fleetcrew.jobs.consolidate.result import (
    AddedNode,
    ConsolidateResult,
    Kept,
    PlannedStep,
    PodMove,
)
from fleetcrew.jobs.provision import bill
from fleetcrew.kube import readable, taints
from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.model.pod import Pod
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.prices.book import PriceBook, weakest
from fleetcrew.planning.repacking import sequence
from fleetcrew.planning.repacking.board import Board, Purchase, Step, Terms
from fleetcrew.planning.repacking.search import Limits, Search
from fleetcrew.scheduling.layout import Layout
from fleetcrew.scheduling.options import Options

_CUT_SHORT = "The cluster is large, so the search was cut short. A little more could be saved."


@dataclass(frozen=True, kw_only=True)
class Facts:
    keeping: Keeping
    offers: Offers
    book: PriceBook
    options: Options


class Planned(NamedTuple):
    result: ConsolidateResult
    candidates: Mapping[str, Candidate]
    """By the name of the node that a step adds."""


def decide(
    facts: Facts, limits: Limits, warnings: Sequence[str], progress: Callable[[int], None]
) -> Planned:
    keeping, view, request = facts.keeping, facts.keeping.view, facts.keeping.request
    layout = Layout(view, facts.options, view.pods)
    prices = {index: price for index, n in enumerate(view.nodes) if (price := facts.book.of(n))}
    stays = {
        index: stay for index in range(len(view.nodes)) if (stay := _why(index, layout, keeping))
    }
    for index, node in enumerate(view.nodes):
        if index not in prices or not prices[index].hourly:
            stays.setdefault(index, Stay("NoSaving", "its price is not known, or is nothing"))
        if keeping.why_not_in_service(node):
            layout.close(index, ())
    terms = Terms(
        prices={index: price.hourly for index, price in prices.items() if index not in stays},
        least_saving_share=request.min_savings_percent / 100,
        headroom_share=request.headroom_percent / 100,
        may_use_spot="spot" in request.capacity_types,
    )
    board = Board(layout, view, facts.offers, terms)
    search = Search(board, limits, progress)
    steps = search.best()
    # A drain takes one step and plans again, and a step that is joined could pass its budget.
    steps = steps if request.writes else sequence.play_best_first(board, steps)
    stays |= _why_others_stay(board, search, steps, limits)

    names = _names([each for step in steps for each in step.add], layout)
    sources = [each.source for each in prices.values()] + [p.candidate.price_source for p in names]
    current = bill.total(each.hourly for each in prices.values())
    unpriced = [node.name for index, node in enumerate(view.nodes) if index not in prices]
    said = [*warnings, *layout.reading_warnings(), *[_CUT_SHORT] * search.was_cut_short]
    if unpriced:
        said.append(f"These nodes have no price, and are left out: {readable.first_few(unpriced)}.")
    result = ConsolidateResult(
        current_price=current,
        planned_price=bill.total([current, *(-step.saving for step in steps)]),
        price_source=weakest(sources) if sources else None,
        currency=facts.book.currency,
        evictions=sum(len(step.moves) for step in steps),
        steps=[_reported(step, layout, names) for step in steps],
        kept=[Kept(view.nodes[index].name, *stay) for index, stay in sorted(stays.items())],
        warnings=list(dict.fromkeys(said)),
    )
    return Planned(result, {name: each.candidate for each, name in names.items()})


def why_not_movable(keeping: Keeping, options: Options, names: Sequence[str]) -> str | None:
    """None if the other nodes, as they stand, take all the pods of these."""
    layout = Layout(keeping.view, options, (p for p in keeping.view.pods if p.node in names))
    pods = list(layout.place_of)
    if stay := keeping.why_pods_stay(pods) or _unmodelled(pods, layout):
        return stay.message
    for pod in pods:
        layout.lift(pod)
    for name in names:
        layout.close(layout.index_of[name], [taints.CORDON])
    while pods:
        before, pods = (
            pods,
            [p for _, some in layout.in_turn(pods) for p in layout.place_anywhere(some)],
        )
        if len(pods) == len(before):
            return f"no other node takes {pods[0].full_name} any more"
    return None


def _why(index: int, layout: Layout, keeping: Keeping) -> Stay | None:
    pods = layout.tenants(index)
    return keeping.why(keeping.view.nodes[index], pods) or _unmodelled(pods, layout)


def _unmodelled(pods: Sequence[Pod], layout: Layout) -> Stay | None:
    for pod in pods:
        if obstacle := layout.class_of[pod].obstacle:
            return Stay("NoRoom", f"{pod.full_name} cannot be placed again: {obstacle.message}")
        terms = (
            t for a in layout.class_of[pod].volumes.node_affinities for t in a.node_selector_terms
        )
        if any(
            t.match_fields or any(e.key == HOSTNAME for e in t.match_expressions) for t in terms
        ):
            return Stay("LocalStorage", f"{pod.full_name} has a volume on this node")
    return None


def _why_others_stay(
    board: Board, search: Search, steps: Sequence[Step], limits: Limits
) -> dict[int, Stay]:
    removed = {index for step in steps for index in step.remove}
    targets = {target for step in steps for target in step.moves.values()}
    evictions_left = limits.evictions - sum(len(step.moves) for step in steps)
    share = f"{board.terms.least_saving_share * 100:g}%"

    def why(index: int) -> Stay:
        if index in targets:
            return Stay("NoSaving", "it takes pods of the nodes that go")
        if (pods := len(board.layout.tenants(index))) > evictions_left:
            return Stay(
                "EvictionLimit", f"moving its {readable.counted(pods, 'pod')} passes maxEvictions"
            )
        if pod := search.homeless.get(index):
            return Stay("NoRoom", f"no other node, old or new, takes {pod.full_name}")
        return Stay(
            "NoSaving", f"no way to move its pods was found that saves {share} of its price"
        )

    return {index: why(index) for index in board.terms.prices if index not in removed}


def _names(purchases: Sequence[Purchase], layout: Layout) -> dict[Purchase, str]:
    numbered = (f"new-{number}" for number in itertools.count(1))
    free: Iterator[str] = (name for name in numbered if name not in layout.index_of)
    return dict(zip(purchases, free, strict=False))


def _reported(step: Step, layout: Layout, names: Mapping[Purchase, str]) -> PlannedStep:
    return PlannedStep(
        remove=sorted(layout.nodes[index].name for index in step.remove),
        add=[AddedNode(names[p], *p.candidate.offering, p.candidate.price) for p in step.add],
        moves=[
            PodMove(
                pod.full_name,
                pod.node,
                names[to] if isinstance(to, Purchase) else layout.nodes[to].name,
            )
            for pod, to in step.moves.items()
        ],
        saving=round(step.saving, 6),
    )

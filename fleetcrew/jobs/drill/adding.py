"""New nodes for the pods that no surviving node takes."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from fleetcrew.jobs.drill import controllers
from fleetcrew.jobs.drill.losses import Loss
from fleetcrew.jobs.drill.outcome import Outcome
from fleetcrew.jobs.drill.request import How
from fleetcrew.kube.values import Condition
from fleetcrew.model.node import Node
from fleetcrew.model.owners import WorkloadName
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import packing, planner, reasons
from fleetcrew.planning.market import Market
from fleetcrew.planning.offers import Offers
from fleetcrew.scheduling.layout import Layout
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.options import Options

# The planner reads every pod of the cluster for each scenario, and is slow with thousands of pods
# that have rules. Beyond these sizes, nodes are filled one by one.
_PODS_READ, _PODS_PLANNED = 1_000_000, 2000
_NOTHING_TO_ADD = "no node could be added outside what is lost"


class Adding:
    def __init__(
        self,
        layout: Layout,
        view: ClusterView,
        offers: Offers,
        options: Options,
        how: How,
        ordered: Collection[WorkloadName],
    ) -> None:
        self._layout, self._view, self._offers, self._options = layout, view, offers, options
        self._how, self._ordered = how, ordered
        self._to_read = _PODS_READ
        self.roughly_priced: list[str] = []
        self.warnings: list[str] = []

    def settle(self, loss: Loss, left: Sequence[Pod], outcome: Outcome) -> None:
        if len(self._view.pods) <= self._to_read and len(left) <= _PODS_PLANNED:
            self._to_read -= len(self._view.pods)
            self._by_the_planner(loss, left, outcome)
        else:
            self._node_by_node(loss, left, outcome)

    def _by_the_planner(self, loss: Loss, left: Sequence[Pod], outcome: Outcome) -> None:
        pending = dict(self._as_pending(left))
        offers = dataclasses.replace(self._offers, excludes=loss.excludes)
        plan = planner.plan_requirements(
            self._as_it_stands(loss, list(pending)), offers, self._options
        )
        for each in plan.left_out:
            obstacle = _in_words_of_a_drill(each.obstacle)
            message = each._replace(obstacle=obstacle).message
            outcome.stranded |= {pending[p]: obstacle._replace(message=message) for p in each.pods}
        late = (pending[pod] for each in plan.waiting for pod in each.pods)
        outcome.on_new_nodes += [pod for pod in late if pod not in outcome.stranded]
        outcome.bought += [node.candidate for node in plan.new_nodes]
        self.warnings += plan.warnings

    def _as_pending(self, left: Sequence[Pod]) -> Iterator[tuple[Pod, Pod]]:
        chains = list(controllers.chains(left, self._ordered))
        chained = {pod for chain in chains for pod in chain}
        yield from ((pod.as_pending(), pod) for pod in left if pod not in chained)
        for chain in chains:
            for pod in chain:
                yield replace(pod.as_pending(), follows_previous=pod is not chain[0]), pod

    def _as_it_stands(self, loss: Loss, pending: Sequence[Pod]) -> ClusterView:
        lost = set(loss.nodes)
        nodes = [
            self._lost(node) if node.name in lost else node
            for node in self._view.nodes
            if self._how != "Removal" or node.name not in lost
        ]
        names = {node.name for node in nodes}
        bound = [
            pod
            if pod.node == node.name
            else replace(pod.as_pending(), node=node.name, awaits_node=False)
            for node in self._layout.nodes
            if node.name in names
            for pod in node.pods
        ]
        return dataclasses.replace(self._view, nodes=nodes, pods=[*bound, *pending])

    def _lost(self, node: Node) -> Node:
        """As one that is down, so that no pod goes there, whatever it tolerates."""
        spec = replace(node.spec, taints=(*controllers.TAINTS[self._how], *node.spec.taints))
        status = replace(node.status, conditions=(Condition("Ready", "Unknown"),))
        return replace(node, spec=spec, status=status)

    @cached_property
    def _market(self) -> Market:
        return Market(self._layout, self._view, self._offers)

    def _node_by_node(self, loss: Loss, left: Sequence[Pod], outcome: Outcome) -> None:
        market, layout = self._market, self._layout
        candidates = market.problem.candidates
        among = (
            np.array([not loss.excludes(c) for c in candidates], bool) if loss.excludes else None
        )
        mark = layout.mark()
        refused = {
            pod: market.why_not(pod, among) for pod in market.buy(left, packing.first_fit, among)
        }
        unplaced = len(refused)
        for later, earlier in controllers.predecessors(left, self._ordered).items():
            if earlier in refused:
                refused.setdefault(later, refused[earlier])
        if len(refused) > unplaced:  # no node is bought for pods that are never made
            layout.roll_back(mark)
            rest = market.buy([pod for pod in left if pod not in refused], packing.first_fit, among)
            refused |= {pod: market.why_not(pod, among) for pod in rest}
        outcome.stranded |= {pod: _in_words_of_a_drill(why) for pod, why in refused.items()}
        outcome.on_new_nodes += [pod for pod in left if pod not in refused]
        outcome.bought += market.bought.values()
        self.roughly_priced.append(loss.name)


def _in_words_of_a_drill(obstacle: Obstacle) -> Obstacle:
    is_nothing = obstacle.reason == reasons.NO_NODE_POOL
    return obstacle._replace(message=_NOTHING_TO_ADD) if is_nothing else obstacle

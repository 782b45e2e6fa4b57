"""What node groups would add for the pods that a plan has left out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fleetcrew.model.view import ClusterView
from fleetcrew.planning import carrying_out, planner
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import NewNode, Plan
from fleetcrew.scheduling.options import Options

WithGroups = Callable[[], Offers]
"""Gives the offers of `groups.as_pools`. It is called only if a pod is left out."""


class Growth(NamedTuple):
    pods: int
    """With those that a spread then admits on other nodes."""
    new_nodes: Sequence[NewNode]
    warnings: Sequence[str]


NO_GROWTH = Growth(0, (), ())


def after(
    plan: Plan, view: ClusterView, with_groups: WithGroups | None, options: Options
) -> Growth:
    """`plan` is of this view, and stands as it is."""
    if not (plan.left_out and with_groups):
        return NO_GROWTH
    if not (grown := with_groups()).of_groups:
        return Growth(0, (), grown.group_warnings)
    further = planner.plan(
        carrying_out.after(plan, view) if plan.new_nodes else view, grown, options
    )
    pods = _left_out(plan) - _left_out(further)
    return Growth(pods, further.new_nodes if pods > 0 else (), grown.group_warnings)


def _left_out(plan: Plan) -> int:
    return sum(len(each.pods) for each in plan.left_out)

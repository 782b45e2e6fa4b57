"""A NodePool's disruption budgets, as Karpenter reads them."""

import logging

from fleetcrew.errors import JobError, invalid, quoted
from fleetcrew.kube import counts, cron, times
from fleetcrew.planning.pools import Budget, NodePool

_UNLIMITED = 2**31

log = logging.getLogger(__name__)


def allowed(pool: NodePool, reason: str, nodes: int, now: float) -> int:
    """How many of its nodes may be disrupted at once. A budget that cannot be read allows none."""
    applying = (b for b in pool.spec.disruption.budgets if not b.reasons or reason in b.reasons)
    try:
        return min((_size(b, nodes) for b in applying if _is_active(b, now)), default=_UNLIMITED)
    except (JobError, ValueError, OverflowError, OSError) as error:  # the last three: of dates
        log.warning("node_pool.budget_unreadable: %s: %s", pool.name, error)
        return 0


def _size(budget: Budget, nodes: int) -> int:
    if (size := counts.scaled(budget.nodes, nodes, rounds_up=True)) is None:
        raise invalid(f"nodes: {quoted(budget.nodes)} is neither a count nor a percentage")
    return size


def _is_active(budget: Budget, now: float) -> bool:
    """For its duration after each time that its schedule names, in UTC."""
    if not (budget.schedule or budget.duration):
        return True
    if (seconds := times.duration_seconds(budget.duration)) is None:
        raise invalid("a `schedule` needs a `duration` such as 8h")
    return cron.Periods(budget.schedule, seconds).current_end(now) is not None

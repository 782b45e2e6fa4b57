"""Replicas that would not run, by reason. The results of `fit` and `check` share these."""

from collections.abc import Iterable, Iterator, Sequence

from fleetcrew.jobs.fit.result import Unplaced
from fleetcrew.planning import reasons
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import LeftOut
from fleetcrew.scheduling import daemon_fit
from fleetcrew.scheduling.admission.workloads import Refused
from fleetcrew.scheduling.obstacle import Obstacle


def explained(left_out: LeftOut, offers: Offers, capacity_types: Sequence[str] = ()) -> LeftOut:
    """Tell apart the causes of there being nothing to buy."""
    if (reason := left_out.obstacle.reason) != reasons.NO_NODE_POOL:
        return left_out
    if not offers.usable_pools:
        message = offers.unmet_requirement or "there is no NodePool to buy from"
    elif not offers.types:
        return left_out._replace(obstacle=reasons.NO_CATALOG)
    else:
        message = f"no NodePool allows any {' or '.join(capacity_types) or 'such'} offering"
    return left_out._replace(obstacle=Obstacle(reason, message))


def of_left_out(each: LeftOut) -> Unplaced:
    return Unplaced(each.obstacle.reason, len(each.pods), each.message)


def of_refused(refused: Iterable[Refused]) -> Iterator[Unplaced]:
    return (of_left_out(LeftOut(*each)) for each in refused)


def of_daemons(fit: daemon_fit.DaemonFit) -> list[Unplaced]:
    blocked = (
        Unplaced(obstacle.reason, len(nodes), daemon_fit.described(obstacle, nodes), nodes)
        for obstacle, nodes in fit.blocked.items()
    )
    return [*of_refused(fit.refused), *blocked]


def by_reason(entries: Iterable[Unplaced]) -> list[Unplaced]:
    """Each reason keeps its first message."""
    merged: dict[str, Unplaced] = {}
    for each in entries:
        first = merged.get(each.reason, Unplaced(each.reason, 0, each.message))
        replicas, nodes = first.replicas + each.replicas, sorted(first.nodes + each.nodes)
        merged[each.reason] = Unplaced(each.reason, replicas, first.message, nodes)
    return [merged[reason] for reason in sorted(merged)]

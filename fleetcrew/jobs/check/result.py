from typing import Literal, get_args

from fleetcrew.jobs.fit.result import Unplaced
from fleetcrew.jobs.provision.growth import NewNodes
from fleetcrew.jobs.result import Record
from fleetcrew.planning.prices.money import DOLLARS, PriceSource

CheckVerdict = Literal["Runs", "NeedsNodes", "Unknown", "DoesNotRun"]
VERDICTS: tuple[CheckVerdict, ...] = get_args(CheckVerdict)
"""From the best to the worst."""


class CheckedWorkload(Record, frozen=True, kw_only=True):
    name: str
    replicas: int
    on_existing_nodes: int
    """With those that run already and stay."""
    on_new_nodes: int = 0
    by_preemption: int = 0
    """How many more than `onExistingNodes` would run there by preempting. Not part of the sum."""
    unplaced: list[Unplaced] = []
    rollout_stalls: bool = False
    """On today's nodes. A warning says why, and whether new nodes would end it."""


class NotUnderstood(Record, frozen=True):
    name: str
    message: str


class CheckResult(Record, frozen=True, kw_only=True):
    verdict: CheckVerdict
    workloads: list[CheckedWorkload]
    new_nodes: list[NewNodes]
    total_price: float
    price_source: PriceSource | None
    """Null if nothing is bought."""
    currency: str = DOLLARS
    not_understood: list[NotUnderstood]
    warnings: list[str]

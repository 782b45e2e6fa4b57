"""What one look of a drain's job works with."""

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING

from fleetcrew.jobs.consolidate.request import ConsolidateRequest
from fleetcrew.jobs.evict import events
from fleetcrew.runs import consolidate
from fleetcrew.state.drains import Drains

from .. import base
from ..provision.launcher import Launcher

if TYPE_CHECKING:
    from fleetcrew.jobs.consolidate.decision import Facts


class Drainer:
    def __init__(self, request: ConsolidateRequest, job: base.RunningJob) -> None:
        self.request, self.job = request, job
        self.launcher = Launcher(job, name := str(request.cluster))
        self.launcher.stop_lagging()
        self.gate = job.gate(name, "drain")
        self.undoing_gate = dataclasses.replace(self.gate, undoes=True)
        self.drains = Drains(self.gate, self.launcher.launches, job.tries)

    @cached_property
    def facts(self) -> "Facts":
        return consolidate.read(self.request, self.job.context)

    @cached_property
    def evictions_left(self) -> int:
        """Of the fleet's budget. The Events first give back the slots that Redis has lost."""
        now, budget = self.launcher.launches.now(), self.drains.budget
        made = self.launcher.live.reduce(events.OURS, lambda found: events.evictions_in(found, now))
        budget.restore_budget(made)
        return budget.budget_left(made)

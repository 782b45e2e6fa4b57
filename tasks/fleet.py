"""A fleet request: queue a job for each cluster, leave, and come back for their outcomes."""

from typing import Any

import msgspec

from fleetcrew.documents import json_text
from fleetcrew.errors import JobError
from fleetcrew.jobs.result import FleetResult, FleetRow
from fleetcrew.queue import intake
from fleetcrew.queue.celery_app import App
from fleetcrew.queue.connection import until_it_works
from fleetcrew.queue.parts import Parts
from fleetcrew.queue.tries import Claim, Delivery
from fleetcrew.runs import fleets
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind

# A part may wait for a job that takes all its time, and then take all its own.
_JOB_TIMES_WITHOUT_PROGRESS = 2


class FleetJob:
    def __init__(self, app: App, kind: Kind[Any], delivery: Delivery, claim: Claim) -> None:
        self._app, self._kind, self._delivery, self._claim = app, kind, delivery, claim
        self._parts = Parts(app.redis, delivery)
        self._patience_seconds = _JOB_TIMES_WITHOUT_PROGRESS * app.settings.job_timeout_seconds

    def advance(self, given: dict[str, Any]) -> FleetResult[msgspec.Raw] | None:
        """None while it waits. Every step may be repeated, since a part's id is accepted once."""
        for cluster in self._parts.expect(self._names(given), self._patience_seconds):
            self._queue_part(cluster, fleets.question(given))
        if (outcomes := self._parts.gather_or_wait()) is None:
            return None
        return fleets.result([self._row(name, outcome) for name, outcome in outcomes.items()])

    def _names(self, given: dict[str, Any]) -> list[str]:
        is_from_the_gateway = self._delivery.sender is None
        if is_from_the_gateway:  # it has checked the request, and cut it down to the token
            return list(given["clusters"])
        return fleets.check(self._kind, given, Context(self._app.settings)).names

    def _queue_part(self, cluster: str, question: dict[str, Any]) -> None:
        part = intake.NewJob(
            id=fleets.part_id(self._delivery.job_id, cluster),
            part_of=self._delivery.job_id,
            kind=self._kind.name,
            request=json_text.encode(question | {"cluster": cluster}),
            cluster=cluster,
            sender=self._claim.sender,
            may_write=self._claim.may_write,
        )
        try:
            until_it_works(lambda: intake.accept(self._app.redis, self._app.settings, part))
        except JobError as refusal:
            self._parts.fail(cluster, refusal)

    def _row(self, cluster: str, outcome: bytes | JobError | None) -> FleetRow[msgspec.Raw]:
        if outcome is None:
            part_id = fleets.part_id(self._delivery.job_id, cluster)
            outcome = JobError(
                f"no cluster's job has begun or ended for {self._patience_seconds:g} s; see the "
                f"job {part_id}, and whether a worker serves its queue",
                "Timeout",
            )
        if isinstance(outcome, JobError):
            return fleets.failed(cluster, outcome)
        return FleetRow(cluster, msgspec.Raw(outcome))

"""What the tasks that launch, reconcile and remove a cluster's nodes have in common."""

import contextlib
import dataclasses
import uuid
from collections.abc import Iterator, Sequence
from functools import cached_property

import structlog

from fleetcrew.errors import JobError
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.set_aside import Strike
from fleetcrew.model.pod import Pod
from fleetcrew.providers.base import ProviderError, RetryableError
from fleetcrew.queue import intake
from fleetcrew.queue.connection import until_it_works
from fleetcrew.runs.offers import provider_of
from fleetcrew.state import audit, launch_calls, set_aside, windows
from fleetcrew.state.gate import Gate, Write
from fleetcrew.state.launches import Launches

from .. import base

log = structlog.get_logger(__name__)


class Launcher:
    def __init__(self, job: base.RunningJob, cluster: str) -> None:
        self.job, self.cluster = job, job.context.cluster(cluster)
        self.provider = provider_of(self.cluster, job.context)
        assert self.cluster.provider
        self.settings = self.cluster.provider
        self.live = job.context.live(self.cluster)
        self.source = job.context.source(self.cluster)
        self.gate = job.gate(cluster, "launch")
        self.upkeep_gate = dataclasses.replace(self.gate, serves_departed=True, heeds_windows=False)
        """For every write but a purchase: machines finish joining or leaving in a closed window."""
        self.launches = Launches(job.redis, cluster, job.id)

    @cached_property
    def pods(self) -> Sequence[Pod]:
        """Read once, so a write must make sure that its Node is still empty."""
        return self.source.pods()

    def stop_lagging(self) -> None:
        self.source.stop_lagging()
        vars(self).pop("pods", None)

    def blame(self, launch: Launch, strikes: Sequence[Strike]) -> None:
        if strikes:
            set_aside.strike(
                self.job.redis, self.cluster.name, launch, strikes, self.launches.now()
            )

    @contextlib.contextmanager
    def lease(self) -> Iterator[bool]:
        is_ours = self.launches.take_lease(self.job.context.settings.job_timeout_seconds)
        try:
            yield is_ours
        finally:
            self.launches.release_lease()

    @contextlib.contextmanager
    def writing(
        self, name: str, uid: str, reason: str, outcome: str, through: Gate | None = None
    ) -> Iterator[None]:
        """One write under the lease, through the gate."""
        write = Write(kind="Node", namespace="", name=name, uid=uid, reason=reason)
        # One sweep may write to a node more than once, and each write has its own entry.
        gate = dataclasses.replace(through or self.upkeep_gate, step=outcome)
        self.launches.admit(gate, write)
        try:
            yield
        except ProviderError as error:
            is_unknown = isinstance(error, RetryableError)
            gate.record(write, audit.UNKNOWN if is_unknown else "Refused", str(error))
            raise
        gate.record(write, outcome)

    def call(self, channel: str | None = None, delay_seconds: float = 0) -> None:
        settings = self.job.context.settings
        call = launch_calls.new(settings, self.cluster.name, channel, delay_seconds)
        with self._best_effort():
            until_it_works(lambda: intake.accept(self.job.redis, settings, call))

    def plan_again(self, mode: str, sender: str) -> None:
        if self.cluster in self.job.context.settings.departed:
            return
        job, options = self.job, {"uid": str(uuid.uuid4()), "mode": mode, "sender": sender}
        with self._best_effort():
            until_it_works(
                lambda: windows.trigger(job.redis, job.context.settings, self.cluster, **options)
            )

    @contextlib.contextmanager
    def _best_effort(self) -> Iterator[None]:
        """The queue may be full. The next sweep makes up for it."""
        try:
            yield
        except JobError as error:
            log.warning("launch.not_queued", cluster=self.cluster.name, cause=str(error))

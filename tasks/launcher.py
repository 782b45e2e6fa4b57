"""What the tasks that launch, reconcile and remove a cluster's nodes have in common."""

import contextlib
import dataclasses
import time
import uuid
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import structlog

from fleetcrew.clusters.live import path_of
from fleetcrew.errors import JobError
from fleetcrew.jobs.provision import lifecycle
from fleetcrew.kube import values
from fleetcrew.model.node import NODE, Node
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import starting
from fleetcrew.planning.offers import Offers
from fleetcrew.providers.base import ProviderError, RetryableError, api_errors, require
from fleetcrew.queue import intake
from fleetcrew.queue.connection import until_it_works
from fleetcrew.runs import provision
from fleetcrew.state import audit, launch_calls, windows
from fleetcrew.state.gate import Write
from fleetcrew.state.launches import Launches

from . import base

log = structlog.get_logger(__name__)


class Launcher:
    def __init__(self, job: base.RunningJob, cluster: str) -> None:
        self.job, self.cluster = job, job.context.cluster(cluster)
        self.provider = provision.provider_of(self.cluster, job.context)
        assert self.cluster.provider
        self.settings = self.cluster.provider
        self.live = job.context.live(self.cluster)
        self.gate = job.gate(cluster, "launch")
        self.launches = Launches(job.redis, cluster, job.id)

    @cached_property
    def nodes(self) -> Sequence[Node]:
        """Listed once, so a write must make sure that its Node is unchanged."""
        return self.live.nodes()

    def has_work_on(self, node: Node) -> bool:
        return any(map(lifecycle.is_work, self.live.pods_on(node.name)))

    def observe(self, view: ClusterView, offers: Offers) -> None:
        """Count the view's nodes towards their pools' limits, in place of their reservations."""
        capacity = starting.capacity_by_pool(starting.as_started(view, offers, time.time()))
        self.launches.observe(capacity, {lifecycle.launch_id(node) for node in view.nodes} - {""})

    def is_unchanged(self, node: Node) -> bool:
        """Asked last before a machine is deleted, since no provider takes a Node's version."""
        current = values.convert(self.live.get(NODE, "", node.name) or {}, Node)
        return current.metadata.resource_version == node.metadata.resource_version

    @contextlib.contextmanager
    def lease(self) -> Iterator[bool]:
        is_ours = self.launches.take_lease(self.job.context.settings.job_timeout_seconds)
        try:
            yield is_ours
        finally:
            self.launches.release_lease()

    @contextlib.contextmanager
    def writing(self, name: str, uid: str, reason: str, outcome: str) -> Iterator[None]:
        """One write under the lease, through the gate."""
        write = Write(kind="Node", namespace="", name=name, uid=uid, reason=reason)
        # One sweep may write to a node more than once, and each write has its own entry.
        gate = dataclasses.replace(self.gate, step=outcome)
        self.launches.admit(gate, write)
        try:
            yield
        except ProviderError as error:
            is_unknown = isinstance(error, RetryableError)
            gate.record(write, audit.UNKNOWN if is_unknown else "Refused", str(error))
            raise
        gate.record(write, outcome)

    def patch(self, node: Node, changes: dict[str, Any]) -> None:
        """Only of the version that was read."""
        version = {"resourceVersion": node.metadata.resource_version}
        body = changes | {"metadata": changes["metadata"] | version}
        with api_errors():
            require(self.live.server.send("PATCH", path_of(NODE, name=node.name), body=body))

    def call(self, channel: str | None = None, delay_seconds: float = 0) -> None:
        settings = self.job.context.settings
        call = launch_calls.new(settings, self.cluster.name, channel, delay_seconds)
        with self._best_effort():
            until_it_works(lambda: intake.accept(self.job.redis, settings, call))

    def plan_again(self, mode: str, sender: str) -> None:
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

"""Puts into Redis, through the workers' own code, what would take them minutes or a cluster."""

import json
import time
import uuid

import msgspec

from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.status.history import Finding, History, Thresholds
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.jobs.usage.result import UsageResult
from fleetcrew.queue import connection, intake, tries
from fleetcrew.settings import Cluster, Settings
from fleetcrew.state import costs, gate
from fleetcrew.state.launches import Launches
from fleetcrew.state.status import StatusMemory

SWEEP = {"name": "sweep", "job": "status", "everySeconds": 60}
_READY = Finding(True, "ClusterReady", "")


class Stored:
    def __init__(self, service):
        self._settings = Settings.model_validate({"redisUrl": service.redis.url})
        self.client = connection.connect(self._settings)

    def status(self, cluster, sums, age_seconds=0, fault=None):
        """A live cluster that was ready that long ago, and that has had this fault since."""
        then, at_once = time.time() - age_seconds, Thresholds(0, 0)
        collected = msgspec.convert(sums, StatusResult)
        history = History().after_probe(_READY, then, at_once).after_collection(collected, then)
        if fault:
            finding = Finding(False, "ClusterNotReachable", fault)
            history = history.after_probe(finding, time.time(), at_once)
        StatusMemory(self.client, cluster).update(lambda _: history)

    def usage(self, cluster, result):
        costs.remember(self.client, cluster, msgspec.convert(result, UsageResult))

    def launch(self, cluster, launch_id, **fields):
        launches = Launches(self.client, cluster, launch_id)
        assert launches.take_lease(5)
        sizes = {"capacity": {}, "allocatable": {}, "limits": {}}
        plain = {"labels": {}, "taints": (), "startup_taints": (), "planned_at": time.time()}
        named = {"id": launch_id, "state": "Launched", "pool": "general", "instance_type": "large"}
        launches.store(None, Launch(**sizes | plain | named | fields))
        launches.release_lease()

    def sweep(self, cluster, outcome):
        """A turn of the schedule SWEEP that has ended with this result or JobError."""
        slot = intake.Slot(f"sweep:{cluster}", time.time_ns() // 1_000_000, 60_000, 600_000)
        return self.job("status", outcome, cluster, "schedule:sweep", slot)

    def job(self, kind, outcome, cluster=None, sender="token:admin", slot=None):
        """One that has ended with this result or JobError."""
        new = intake.NewJob(
            kind=kind,
            request=b"{}",
            cluster=cluster,
            sender=sender,
            own_queue="unserved",
            slot=slot,
        )
        intake.accept(self.client, self._settings, new)
        written = json.dumps(outcome).encode() if isinstance(outcome, dict) else outcome
        tries.finish(self.client, self._settings, new.id, written)
        return new.id

    def action(self, cluster, pod, outcome, reason, message=""):
        door = gate.Gate(
            client=self.client,
            settings=self._settings,
            cluster=Cluster(name=cluster, allow=["bind"]),
            action="bind",
            job=str(uuid.uuid4()),
            sender="token:admin",
        )
        write = gate.Write(kind="Pod", namespace="shop", name=pod, uid=pod, reason=reason)
        key = {name: f"test:{name}:{door.job}" for name in ("requeued", "waiting")}
        assert door.admit(write, gate.guard("requeue"), key=key, uid=pod, interval_ms=1) is None
        door.record(write, outcome, message)

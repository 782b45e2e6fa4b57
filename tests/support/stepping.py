"""Runs the launch tasks in the test's own process, so that it can choose their order."""

import contextlib
import functools
import json
import uuid

import redis
from msgspec.structs import replace

from fleetcrew import settings
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.runs.context import Context
from fleetcrew.state.launch_calls import LaunchCall
from fleetcrew.state.mirror.source import Mirror
from fleetcrew.tasks import base
from fleetcrew.tasks.provision import ordering, sweeping
from fleetcrew.tasks.provision.launcher import Launcher

_HOUR = 3600


class Stepper:
    def __init__(self, scene):
        self._settings = settings.load(scene.service.config, {})
        self._client = redis.Redis.from_url(scene.service.redis.url)
        self.launches = self.launcher().launches

    def _job(self, sender="test"):
        context = Context(self._settings, mirrored=functools.partial(Mirror, self._client))
        return base.RunningJob(str(uuid.uuid4()), context, self._client, sender, 1)

    def launcher(self):
        return Launcher(self._job(), "east")

    def launch(self):
        """Plan, and drain the channel. Gives the one launch as it was planned, if there is any."""
        [planned] = self.launch_all() or [None]
        return planned

    def launch_all(self):
        if (order := self.order()) is None:
            return []
        self.drain(order)
        return order.launches

    def order(self, sender="test"):
        """Plan, and fill the channel."""
        job = self._job(sender)
        with contextlib.suppress(base.PostponedError):
            ordering.work(ProvisionRequest(cluster="east", mode="Launch"), job)
        return Launcher(job, "east").launches.order()

    def drain(self, order):
        sweeping.work(LaunchCall(cluster="east", channel=order.channel), self._job())

    def plan(self):
        return ordering.work(ProvisionRequest(cluster="east", mode="Plan"), self._job())

    def sweep(self):
        sweeping.work(LaunchCall(cluster="east"), self._job())

    def age_launches(self):
        """As if no worker had run for an hour."""
        for each in self.launches.all():
            moments = [name for name in each.__struct_fields__ if name.endswith("_at")]
            earlier = {name: at - _HOUR for name in moments if (at := getattr(each, name))}
            self.launches.move(each, replace(each, **earlier))

    def age_empty_nodes(self):
        key = "fleetcrew:empty:east"
        since = {uid: at - _HOUR for uid, at in json.loads(self._client.get(key) or "{}").items()}
        self._client.set(key, json.dumps(since), ex=_HOUR)

    def age_set_aside(self):
        key = "fleetcrew:set-aside:east"
        for field, stored in self._client.hgetall(key).items():
            each = json.loads(stored)
            earlier = {name: each[name] - _HOUR for name in ("since", "until")}
            self._client.hset(key, field, json.dumps(each | earlier))

    def end_lease(self):
        """As if its holder had been frozen for too long."""
        self._client.delete("fleetcrew:planner:east")

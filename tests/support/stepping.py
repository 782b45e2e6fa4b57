"""Runs the launch tasks in the test's own process, so that it can choose their order."""

import contextlib
import uuid

import redis
from msgspec.structs import replace

from fleetcrew import settings
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.runs.context import Context
from fleetcrew.state.launch_calls import LaunchCall
from fleetcrew.tasks import base
from fleetcrew.tasks.provision import ordering, sweeping
from fleetcrew.tasks.provision.launcher import Launcher

_HOUR = 3600


class Stepper:
    def __init__(self, scene):
        self._settings = settings.load(scene.service.config, {})
        self._client = redis.Redis.from_url(scene.service.redis.url)
        self.launches = self.launcher().launches

    def _job(self):
        return base.RunningJob(str(uuid.uuid4()), Context(self._settings), self._client, "test", 1)

    def launcher(self):
        return Launcher(self._job(), "east")

    def launch(self):
        """Plan, and drain the channel. Gives the one launch as it was planned, if there is any."""
        job = self._job()
        with contextlib.suppress(base.PostponedError):
            ordering.work(ProvisionRequest(cluster="east", mode="Launch"), job)
        if (order := Launcher(job, "east").launches.order()) is None:
            return None
        sweeping.work(LaunchCall(cluster="east", channel=order.channel), self._job())
        [planned] = order.launches
        return planned

    def sweep(self):
        sweeping.work(LaunchCall(cluster="east"), self._job())

    def age_launches(self):
        """As if no worker had run for an hour."""
        for each in self.launches.all():
            moments = [name for name in each.__struct_fields__ if name.endswith("_at")]
            earlier = {name: at - _HOUR for name in moments if (at := getattr(each, name))}
            self.launches.move(each, replace(each, **earlier))

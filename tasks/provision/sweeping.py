"""The work of the internal task that consumes a channel, or sweeps a cluster."""

from fleetcrew.errors import JobError
from fleetcrew.jobs.result import Record
from fleetcrew.queue import channel
from fleetcrew.queue.connection import until_it_works
from fleetcrew.state.launch_calls import LaunchCall

from .. import base
from . import creating, reconciling
from .launcher import Launcher


def work(call: LaunchCall, job: base.RunningJob) -> Record:
    launcher = Launcher(job, str(call.cluster))
    if call.channel:
        creating.drain(launcher, call.channel)
        return Record()
    _restart_consumers(launcher)
    with launcher.lease() as is_ours:
        try:
            if is_ours:
                _sweep(launcher)
        except JobError as error:
            if error.code != "Paused":
                raise
    return Record()


def _restart_consumers(launcher: Launcher) -> None:
    client = launcher.job.redis
    for name in until_it_works(lambda: channel.undrained(client)):
        is_ours = name.startswith(f"{launcher.cluster.name}/")
        if is_ours and channel.Receiver(client, name).wants_a_consumer():
            launcher.call(name)


def _sweep(launcher: Launcher) -> None:
    launcher.upkeep_gate.check()
    reconciling.reconcile(launcher, will_buy=False)
    may_buy = launcher.settings.mode == "Launch" and not launcher.upkeep_gate.is_outside_windows()
    if may_buy and any(pod.awaits_node for pod in launcher.pods):
        launcher.plan_again("Launch", launcher.job.sender)

"""The work of the internal task that consumes a channel, or sweeps a cluster."""

from fleetcrew.errors import JobError
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.request import Result
from fleetcrew.queue import channel
from fleetcrew.queue.connection import until_it_works
from fleetcrew.runs.provision import Survey
from fleetcrew.state.launch_calls import LaunchCall

from . import base, consuming, empty_nodes, reconciling
from .launcher import Launcher


def work(call: LaunchCall, job: base.RunningJob) -> Result:
    launcher = Launcher(job, str(call.cluster))
    if call.channel:
        consuming.drain(launcher, call.channel)
        return {}
    _restart_consumers(launcher)
    with launcher.lease() as is_ours:
        try:
            if is_ours:
                _sweep(launcher)
        except JobError as error:
            if error.code != "Paused":
                raise
    return {}


def _restart_consumers(launcher: Launcher) -> None:
    client = launcher.job.redis
    for name in until_it_works(lambda: channel.undrained(client)):
        is_ours = name.startswith(f"{launcher.cluster.name}/")
        if is_ours and channel.Receiver(client, name).wants_a_consumer():
            launcher.call(name)


def _sweep(launcher: Launcher) -> None:
    launcher.gate.check()
    reconciling.reconcile(launcher)
    survey = Survey(ProvisionRequest(cluster=launcher.cluster.name), launcher.job.context)
    if launcher.launches.all():  # this lists the Nodes anew, with what reconciling has written
        launcher.launches.observe(survey.capacity_by_pool(), survey.launch_ids)
    empty_nodes.remove(launcher, survey)
    is_automatic = launcher.settings.mode == "Launch"
    if is_automatic and any(pod.waits_for_a_node(is_live=True) for pod in survey.pods):
        launcher.plan_again("Launch", launcher.job.sender)

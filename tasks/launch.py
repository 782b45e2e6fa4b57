"""The work of the internal task that consumes a channel, or sweeps a cluster."""

import functools

from fleetcrew.errors import JobError
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.result import Record
from fleetcrew.model.node import NODE_CLAIM, Node
from fleetcrew.model.view import ClusterView
from fleetcrew.queue import channel
from fleetcrew.queue.connection import until_it_works
from fleetcrew.runs import provision
from fleetcrew.state.launch_calls import LaunchCall

from . import base, consuming, empty_nodes, reconciling
from .launcher import Launcher


def work(call: LaunchCall, job: base.RunningJob) -> Record:
    launcher = Launcher(job, str(call.cluster))
    if call.channel:
        consuming.drain(launcher, call.channel)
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
    launcher.gate.check()
    reconciling.reconcile(launcher)
    if launcher.launches.all():
        _observe(launcher)
    pods = functools.cache(launcher.live.pods)
    empty_nodes.remove(launcher, pods)
    if launcher.settings.mode == "Launch" and any(pod.awaits_node for pod in pods()):
        launcher.plan_again("Launch", launcher.job.sender)


def _observe(launcher: Launcher) -> None:
    """This lists the Nodes anew, with what reconciling has written."""
    live, request = launcher.live, ProvisionRequest(cluster=launcher.cluster.name)
    offers = provision.offers_of([live], provision.catalog_of(request, launcher.job.context) or [])
    claims = live.objects(NODE_CLAIM, Node)  # first, so that one which registers meanwhile is seen
    launcher.observe(ClusterView(node_claims=claims, nodes=live.nodes()), offers)

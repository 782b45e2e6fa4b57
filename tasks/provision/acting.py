"""Carries out one step of a launch. Every write passes the gate, under the lease."""

import structlog

from fleetcrew.clusters.live import path_of
from fleetcrew.jobs.launching import nodes
from fleetcrew.jobs.launching.inventory import Stray
from fleetcrew.jobs.launching.launch import LAUNCH_ID, Launch
from fleetcrew.jobs.launching.steps import Action, Step
from fleetcrew.kube import values
from fleetcrew.model.node import NODE, Node
from fleetcrew.providers.base import FatalError, ProviderError, api_errors, require

from .launcher import Launcher

log = structlog.get_logger(__name__)


def take(launcher: Launcher, launch: Launch, step: Step, node: Node | None) -> Node | None:
    """Gives the Node as it then is. Raises ProviderError."""
    if step.action is Action.FORGET:
        launcher.launches.forget(launch)
    elif step.action is Action.DELETE_MACHINE:
        _delete_machine(launcher, launch, node)
    elif step.action is not Action.STORE:
        assert node
        return _change_node(launcher, launch, step.action, node)
    return node


def register_stray(launcher: Launcher, stray: Stray) -> None:
    """It gets no launch's id, so it is never removed."""
    node, like = stray
    labels = (
        {k: v for k, v in like.labels_at_registration.items() if k != LAUNCH_ID} if like else {}
    )
    try:
        with launcher.writing(node.name, node.metadata.uid, "its provider made it", "Registered"):
            patch(launcher, node, nodes.registration(node, labels, like.taints if like else ()))
    except ProviderError as error:
        log.warning("node.not_registered", node=node.name, cause=str(error))


def _change_node(launcher: Launcher, launch: Launch, action: Action, node: Node) -> Node | None:
    name, uid, own = node.name, node.metadata.uid, f"launch {launch.id}"
    match action:
        case Action.REGISTER:
            with launcher.writing(name, uid, own, "Registered"):
                launcher.provider.confirm(launch.id)
                changes = nodes.registration(node, launch.labels_at_registration, launch.taints)
                if nodes.launch_id(node := patch(launcher, node, changes)) != launch.id:
                    raise FatalError("an admission webhook has taken our label off")
                return node
        case Action.INITIALIZE:
            with launcher.writing(name, uid, own, "Initialized"):
                return patch(launcher, node, nodes.INITIALIZATION)
        case Action.CORDON:
            with launcher.writing(name, uid, "it is empty", "Cordoned"):
                return patch(launcher, node, nodes.cordon(launcher.launches.now()))
        case Action.UNCORDON:
            with launcher.writing(name, uid, "it is needed after all", "Uncordoned"):
                return patch(launcher, node, nodes.UNCORDON)
        case Action.CONDEMN:
            return _condemn(launcher, launch, node)
    if not launcher.provider.deletes_nodes:
        with launcher.writing(name, uid, "its machine has gone", "NodeDeleted"):
            _delete_node(launcher, node)
    return None


def _condemn(launcher: Launcher, launch: Launch, node: Node) -> Node | None:
    """The API server refuses this if the Node has changed, however late it arrives.

    No provider can do that, so the machine is deleted only afterwards.
    """
    is_tainted = launcher.provider.deletes_nodes
    outcome = "Tainted" if is_tainted else "NodeDeleted"
    with launcher.writing(node.name, node.metadata.uid, "it is empty", outcome):
        _require_no_work(launcher, node)
        if is_tainted:
            launcher.provider.require_removable(launch.id)
            return patch(launcher, node, nodes.condemnation(node))
        _delete_node(launcher, node)
    return None


def _delete_machine(launcher: Launcher, launch: Launch, node: Node | None) -> None:
    reason = "its launch has failed" if launch.state == "Failed" else "it is empty"
    if launch.node_lost_at:
        reason = "its Node was deleted"
    with launcher.writing(launch.node or launch.name, launch.id, reason, "Deleted"):
        if node:
            _require_no_work(launcher, node)
        if node and not nodes.is_condemned(node):
            _require_unregistered(launcher, node)
        launcher.provider.delete(launch.id)


def _require_unregistered(launcher: Launcher, node: Node) -> None:
    """A registration whose answer was lost may have taken effect, or be on its way."""
    if not launcher.provider.deletes_nodes:
        _delete_node(launcher, node)
        return
    with api_errors():
        current = values.convert(launcher.live.get(NODE, "", node.name) or {}, Node)
    if current.metadata.resource_version != node.metadata.resource_version:
        raise FatalError("the Node has changed meanwhile")


def _require_no_work(launcher: Launcher, node: Node) -> None:
    with api_errors():
        pods = launcher.live.pods_on(node.name)
    if any(map(nodes.is_work, pods)):
        raise FatalError("a pod has come to the node meanwhile")


def patch(launcher: Launcher, node: Node, changes: nodes.Patch) -> Node:
    """Only of the version that was read."""
    version = {"resourceVersion": node.metadata.resource_version}
    body = changes | {"metadata": changes["metadata"] | version}
    with api_errors():
        require(
            reply := launcher.live.server.send("PATCH", path_of(NODE, name=node.name), body=body)
        )
        return values.decode(reply.body, Node)


def _delete_node(launcher: Launcher, node: Node) -> None:
    """Only the version that was read."""
    read = {"uid": node.metadata.uid, "resourceVersion": node.metadata.resource_version}
    with api_errors():
        path = path_of(NODE, name=node.name)
        require(launcher.live.server.send("DELETE", path, body={"preconditions": read}), 404)

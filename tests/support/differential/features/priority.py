"""Preemption and nominated pods. Pods that other features add have the default priority of 100."""

from tests.support.differential.feature import Role, feature
from tests.support.differential.trial import TRIAL
from tests.support.provision import HOSTNAME

_PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


def _of_priority(trial, value, **fields):
    return {"priorityClassName": trial.add_priority_class(value, **fields)}


def _add_node_with_victims(trial, equal):
    """A full node, with pods of priority 50 and one whose priority equals the replicas'."""
    node, low = trial.add_node(trial.random.randint(3, 4)), _of_priority(trial, 50)
    trial.add_pod(node, spec=equal, cpu=trial.cpu(1))
    trial.add_pod(node, spec=low, cpu=trial.cpu(1))
    trial.add_pod(node, spec=low, cpu=trial.cpu(node.room - 2))


@feature(Role.ROOM, "priority")
def preemption(trial):
    priority = _of_priority(trial, 80)
    trial.spec |= priority
    trial.may_preempt = True
    _add_node_with_victims(trial, priority)


@feature(Role.ROOM, "priority")
def default_priority_class(trial):
    trial.may_preempt = True
    _add_node_with_victims(trial, {})


@feature(Role.ROOM, "priority")
def preemption_policy_never(trial):
    priority = _of_priority(trial, 80, preemptionPolicy="Never")
    trial.spec |= priority
    _add_node_with_victims(trial, priority)


def _nominate(trial, node, priority, selector):
    spec = _of_priority(trial, priority) | {"nodeSelector": selector}
    status = {"nominatedNodeName": node.name}
    trial.add_pod(None, spec=spec, status=status, cpu=trial.cpu(1), memory="10Gi")


@feature(Role.ROOM, "priority")
def nominated_pods(trial):
    trial.spec |= _of_priority(trial, 80, preemptionPolicy="Never")
    low = _of_priority(trial, 50)
    # A nominee waits for its victim's memory. Only the first holds a CPU against the replicas.
    for priority in (trial.in_turn(80, 90), 60):
        node = trial.add_node()
        trial.add_terminating_pod(
            node, spec=low, status={"conditions": [_PREEMPTED]}, memory="10Gi"
        )
        _nominate(trial, node, priority, {HOSTNAME: node.name})
    # This one could not run on its node, so it holds nothing.
    _nominate(trial, trial.a, 90, {TRIAL: "none"})

"""Kinds of workload, and the labels that their controllers give to pods."""

from tests.support.differential import workloads
from tests.support.differential.feature import Role, feature
from tests.support.differential.features.topology import require, rule, spread, term
from tests.support.differential.trial import TRIAL, taint
from tests.support.provision import HOSTNAME, ZONE


@feature(Role.KIND, "kind")
def exported_pod(trial):
    trial.kind = "Pod"


@feature(Role.KIND, "kind")
def deployment(trial):
    trial.kind = "Deployment"


@feature(Role.KIND, "kind")
def replica_set(trial):
    trial.kind = "ReplicaSet"


@feature(Role.KIND, "kind")
def replication_controller(trial):
    trial.kind = "ReplicationController"


@feature(Role.KIND, "kind")
def stateful_set(trial):
    trial.kind, trial.is_ordered = "StatefulSet", trial.in_turn(True, False)


@feature(Role.KIND, "kind")
def job(trial):
    trial.kind = "Job"
    trial.job_fields = trial.in_turn(
        lambda replicas: {"parallelism": replicas, "completions": replicas + 5},
        lambda replicas: {"parallelism": replicas + 5, "completions": replicas},
    )


@feature(Role.KIND, "kind")
def cron_job(trial):
    trial.kind = "CronJob"


@feature(Role.ONE_PER_NODE, "kind", "cordon", "runtime", "os", "volumes")
def daemon_set(trial):
    trial.kind = "DaemonSet"
    trial.add_node(room=0)
    trial.add_node(taints=[taint("reserved")])
    # The controller gives its pods tolerations for these two.
    trial.add_node(cordoned=True)
    trial.add_node(taints=[taint("node.kubernetes.io/disk-pressure")])


@feature(Role.TOTAL, "kind")
def job_name_label(trial):
    trial.kind = "Job"
    label = trial.in_turn("job-name", "batch.kubernetes.io/job-name")
    require(trial, "podAntiAffinity", term({label: workloads.NAME}, HOSTNAME))


@feature(Role.TOTAL, "kind")
def ordinal_label(trial):
    """A bound pod keeps one ordinal off every node, and the later ones wait for it."""
    trial.kind, trial.is_ordered = "StatefulSet", True
    ordinal = trial.random.randint(1, 3)
    labels = trial.in_turn(
        {"apps.kubernetes.io/pod-index": str(ordinal)},
        {"statefulset.kubernetes.io/pod-name": f"{workloads.NAME}-{ordinal}"},
    )
    trial.add_pod(trial.a, spec=rule("podAntiAffinity", term(labels, TRIAL)))


@feature(Role.TOTAL, "kind")
def pod_template_hash(trial):
    """The pods of an older revision do not count."""
    trial.kind = "Deployment"
    for _ in range(2):
        trial.add_pod(trial.a, labels=trial.labels | {"pod-template-hash": "older"})
    keys = {"matchLabelKeys": ["pod-template-hash"]}
    if trial.in_turn(True, False):
        require(trial, "podAntiAffinity", term(trial.labels, HOSTNAME, **keys))
    else:
        trial.b.room = trial.a.room + 3
        spread(trial, ZONE, **keys)

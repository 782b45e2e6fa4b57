"""A trial's workload as a manifest, and as it is really applied."""

from tests.support.differential.trial import REPLICA, manifest

NAME = "web"


def pod(trial, name=NAME):
    made = manifest("v1", "Pod", name, trial.name, spec=trial.spec)
    made["metadata"]["labels"] = trial.labels | REPLICA
    return made


def fit_request(trial):
    if trial.kind != "Pod":
        return {"workload": _controller(trial, trial.kind)}
    # As `kubectl get` prints a pod that runs. It must count as a new one.
    exported = pod(trial) | {"status": {"phase": "Running"}}
    exported["spec"] = trial.spec | {"nodeName": trial.a.name}
    return {"workload": exported, "replicas": trial.replicas}


def to_apply(trial):
    if trial.kind == "Pod":
        return [pod(trial, f"{NAME}-{number}") for number in range(trial.replicas)]
    return [_controller(trial, "Job" if trial.kind == "CronJob" else trial.kind)]


def _controller(trial, kind):
    template = {"metadata": {"labels": trial.labels | REPLICA}, "spec": trial.spec}
    daemons = {"selector": {"matchLabels": REPLICA}, "template": template}
    replicated = daemons | {"replicas": trial.replicas}
    stateful = replicated | {
        "podManagementPolicy": "OrderedReady" if trial.is_ordered else "Parallel",
        "volumeClaimTemplates": trial.claim_templates,
    }
    run_once = template | {"spec": trial.spec | {"restartPolicy": "Never"}}
    job = trial.job_fields(trial.replicas) | {"template": run_once}
    api_version, spec = {
        "Deployment": ("apps/v1", replicated),
        "ReplicaSet": ("apps/v1", replicated),
        "ReplicationController": ("v1", replicated | {"selector": REPLICA}),
        "StatefulSet": ("apps/v1", stateful),
        "DaemonSet": ("apps/v1", daemons),
        "Job": ("batch/v1", job),
        "CronJob": ("batch/v1", {"schedule": "@daily", "jobTemplate": {"spec": job}}),
    }[kind]
    return manifest(api_version, kind, NAME, trial.name, spec=spec)

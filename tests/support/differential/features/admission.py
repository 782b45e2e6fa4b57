"""What the API server adds to a pod, and what it refuses."""

from tests.support.differential.feature import Role, feature
from tests.support.differential.trial import DEFAULT_PRIORITY_CLASS, manifest, taint
from tests.support.objects import container


def _add_limit_range(trial, kind, **limits):
    spec = {"limits": [{"type": kind, **limits}]}
    trial.add(manifest("v1", "LimitRange", "limits", trial.name, spec=spec))


def _add_quota(trial, hard, **scope):
    spec = {"hard": {name: str(amount) for name, amount in hard.items()}, **scope}
    trial.add(manifest("v1", "ResourceQuota", f"quota-{len(trial.objects)}", trial.name, spec=spec))


def _use_runtime_class(trial, **fields):
    runtime = manifest("node.k8s.io/v1", "RuntimeClass", trial.name, handler="sandbox", **fields)
    trial.spec["runtimeClassName"] = trial.add(runtime)


@feature(Role.SIZE)
def limit_range_defaults(trial):
    trial.millicores = 1500
    trial.container["resources"] = {}
    field = trial.in_turn("defaultRequest", "default")
    _add_limit_range(trial, "Container", **{field: {"cpu": trial.cpu(1)}})


def _bound_two_containers(trial, bound, for_container, for_pod):
    """The containers request 1 and 0.2 CPUs, and each has a limit of 1."""
    trial.container["resources"]["limits"] = {"cpu": "1"}
    trial.append("containers", container("helper", cpu="200m", limits={"cpu": "1"}))
    kind, amount = trial.in_turn(("Container", for_container), ("Pod", for_pod))
    _add_limit_range(trial, kind, **{bound: {"cpu": amount}})


@feature(Role.REFUSAL)
def limit_range_min(trial):
    _bound_two_containers(trial, "min", "500m", "1500m")


@feature(Role.REFUSAL)
def limit_range_max(trial):
    _bound_two_containers(trial, "max", "900m", "1500m")


@feature(Role.REFUSAL)
def limit_range_ratio(trial):
    _bound_two_containers(trial, "maxLimitRequestRatio", "4", "1.5")


@feature(Role.REFUSAL)
def limit_range_for_claims(trial):
    trial.give_each_replica_a_claim(trial.add_storage_class(), "5Gi")
    bound, size = trial.in_turn(("min", "6Gi"), ("max", "4Gi"))
    _add_limit_range(trial, "PersistentVolumeClaim", **{bound: {"storage": size}})


@feature(Role.SIZE, "runtime")
def runtime_overhead(trial):
    trial.millicores = 1500
    _use_runtime_class(trial, overhead={"podFixed": {"cpu": "500m"}})


@feature(Role.FILTER, "runtime")
def runtime_selector(trial):
    trial.node_labels["sandbox"] = "true"
    trial.add_node(labels={"sandbox": None})
    _use_runtime_class(trial, scheduling={"nodeSelector": {"sandbox": "true"}})


@feature(Role.FILTER, "runtime")
def runtime_tolerations(trial):
    trial.add_node(taints=[taint("sandbox")])
    _use_runtime_class(trial, scheduling={"tolerations": [taint("sandbox")]})


@feature(Role.REFUSAL)
def missing_runtime_class(trial):
    trial.spec["runtimeClassName"] = "missing"


@feature(Role.REFUSAL)
def missing_priority_class(trial):
    trial.spec["priorityClassName"] = "missing"


@feature(Role.SIZED_TOTAL)
def quota_on_requests(trial):
    trial.add_pod(trial.add_node(1), cpu=trial.cpu(1))
    _add_quota(trial, {trial.in_turn("requests.cpu", "cpu"): trial.cpu(trial.random.randint(3, 4))})


@feature(Role.TOTAL)
def quota_on_limits(trial):
    name, unit = trial.in_turn(("cpu", ""), ("memory", "Gi"))
    trial.container["resources"]["limits"] = {name: f"2{unit}"}
    _add_quota(trial, {f"limits.{name}": f"{trial.random.randint(4, 7)}{unit}"})


@feature(Role.TOTAL)
def quota_on_counts(trial):
    trial.add_pod(trial.a)
    _add_quota(trial, {trial.in_turn("pods", "count/pods"): trial.random.randint(2, 4)})


@feature(Role.TOTAL)
def quota_on_storage(trial):
    name, claims = trial.add_storage_class(), trial.random.randint(1, 3)
    trial.give_each_replica_a_claim(name, "2Gi")
    size = f"{2 * claims + 1}Gi"
    hard = trial.in_turn(
        {"requests.storage": size},
        {"persistentvolumeclaims": claims},
        {f"{name}.storageclass.storage.k8s.io/requests.storage": size},
    )
    _add_quota(trial, hard)


def _priority_scope(operator):
    scope = {"scopeName": "PriorityClass", "operator": operator, "values": [DEFAULT_PRIORITY_CLASS]}
    return {"scopeSelector": {"matchExpressions": [scope]}}


@feature(Role.TOTAL)
def quota_scopes(trial):
    """Only the widest of these quotas covers the replicas."""
    covering = trial.in_turn(_priority_scope("In"), {"scopes": ["NotTerminating", "NotBestEffort"]})
    _add_quota(trial, {"pods": trial.random.randint(2, 3)}, **covering)
    _add_quota(trial, {"pods": 1}, **_priority_scope("NotIn"))
    for scope in ("Terminating", "BestEffort", "CrossNamespacePodAffinity"):
        _add_quota(trial, {"pods": 1}, scopes=[scope])


@feature(Role.REFUSAL)
def quota_on_omitted_request(trial):
    _add_quota(trial, {trial.in_turn("requests.memory", "limits.cpu"): "100G"})

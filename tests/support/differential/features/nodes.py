"""What one node decides: selection, taints, requests and ports."""

from tests.support.control_plane import OS
from tests.support.differential.feature import Role, feature
from tests.support.differential.trial import taint
from tests.support.objects import container

_CORDON = taint("node.kubernetes.io/unschedulable")


def _expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def _require_any(trial, *terms):
    selector = {"nodeSelectorTerms": list(terms)}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": selector}
    trial.spec.setdefault("affinity", {})["nodeAffinity"] = affinity


@feature(Role.FILTER)
def node_selector(trial):
    trial.spec["nodeSelector"]["disk"] = trial.node_labels["disk"] = "ssd"
    trial.add_node(labels={"disk": trial.in_turn("hdd", None)})


@feature(Role.FILTER, "node affinity")
def node_affinity(trial):
    trial.node_labels["generation"] = "5"
    expression, refused = trial.random.choice(
        [
            (("In", "5", "6"), "4"),
            (("NotIn", "4"), "4"),
            (("Exists",), None),
            (("Gt", "4"), "4"),
            (("Lt", "10"), "10"),
        ]
    )
    trial.add_node(labels={"generation": refused})
    named = trial.add_node(labels={"generation": refused})
    _require_any(
        trial,
        {"matchExpressions": [_expression("generation", *expression)]},
        {"matchFields": [_expression("metadata.name", "In", named.name)]},
    )


@feature(Role.FILTER, "node affinity")
def fractional_gt(trial):
    """The API server admits this term. It matches no node, and leaves the other term in force."""
    trial.node_labels["cuda"] = "11"
    trial.add_node(labels={"cuda": "12"})
    _require_any(
        trial,
        {"matchExpressions": [_expression("cuda", "Gt", "11.8")]},
        {"matchExpressions": [_expression("cuda", "In", "11")]},
    )


@feature(Role.FILTER)
def taints(trial):
    effect = trial.in_turn("NoSchedule", "NoExecute")
    trial.append("tolerations", taint("team", "ours", effect))
    trial.add_node(taints=[taint("team", "theirs", effect)])
    trial.a.taints.append(taint("team", "ours", effect))
    trial.b.taints.append(taint("ageing", effect="PreferNoSchedule"))


@feature(Role.FILTER, "cordon")
def cordon(trial):
    trial.add_node(cordoned=True)


@feature(Role.FILTER, "cordon")
def tolerated_cordon(trial):
    trial.add_node(cordoned=True, taints=trial.in_turn([_CORDON], []))
    trial.append("tolerations", {"key": _CORDON["key"], "operator": "Exists"})


@feature(Role.FILTER, "os")
def operating_system(trial):
    """Replicas fill every node, and those that a kubelet would refuse are not counted."""
    trial.spec["os"] = {"name": "linux"}
    trial.add_node(labels={OS: "windows"})
    trial.is_ordered = False


@feature(Role.REFUSAL)
def scheduling_gate(trial):
    trial.spec["schedulingGates"] = [{"name": "example.com/approval"}]


@feature(Role.SIZE)
def init_container(trial):
    trial.millicores = trial.random.choice([1500, 2000])
    trial.append("initContainers", container("migrate", cpu=trial.cpu(1)))


@feature(Role.SIZE)
def sidecar(trial):
    trial.millicores = 1500
    trial.append("initContainers", container("proxy", sidecar=True, cpu="500m"))
    if trial.in_turn(True, False):
        trial.millicores = 2500
        trial.append("initContainers", container("migrate", cpu="2"))


@feature(Role.SIZE)
def pod_level_resources(trial):
    trial.millicores = trial.random.choice([1500, 2000])
    trial.spec["resources"] = {"requests": {"cpu": trial.cpu(1)}}


@feature(Role.ROOM)
def extended_resource(trial):
    gpu = "example.com/gpu"
    trial.container["resources"]["limits"] = {gpu: "2"}
    trial.allocatable[gpu] = "16"
    trial.add_node(3, allocatable={gpu: str(trial.random.randint(1, 5))})


@feature(Role.ROOM)
def pod_slots(trial):
    node = trial.add_node(3, allocatable={"pods": str(trial.random.randint(2, 3))})
    trial.add_pod(node)


@feature(Role.ROOM)
def bound_pods(trial):
    """A terminating pod still holds its room, and a finished one does not."""
    node = trial.add_node(4)
    trial.add_pod(node, cpu=trial.cpu(1))
    trial.add_terminating_pod(node, cpu=trial.cpu(1))
    trial.add_pod(node, cpu=trial.cpu(2), status={"phase": trial.in_turn("Succeeded", "Failed")})


def _hold_port(trial, node, **port):
    pod = trial.add_pod(node)
    pod["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 8080, **port}]


@feature(Role.ONE_PER_NODE)
def host_port(trial):
    trial.container["ports"] = [{"containerPort": 80, "hostPort": 8080, "hostIP": "127.0.0.2"}]
    _hold_port(trial, trial.add_node())
    _hold_port(trial, trial.a, protocol="UDP")
    _hold_port(trial, trial.b, hostIP="127.0.0.3")


@feature(Role.ONE_PER_NODE)
def host_network(trial):
    trial.spec["hostNetwork"] = True
    trial.container["ports"] = [{"containerPort": 8080}]
    _hold_port(trial, trial.add_node())

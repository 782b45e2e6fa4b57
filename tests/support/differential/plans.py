"""Carries out a plan of `provision` in a real cluster, with each pod steered to its planned node.

Every node has a taint with its own name, and a pod is given the toleration for its planned node
only. That adds a filter and relaxes none. Spread ignores taints by default, so the domains stay as
they are. A pod that must wait for others stays pending until they are bound, and so the scheduler
finds an order by itself.
"""

from tests.support import objects
from tests.support.control_plane import State, name_of, node_of, scheduling_failure
from tests.support.differential import pending, run
from tests.support.differential.trial import taint
from tests.support.provision import HOSTNAME

_PLANNED = "example.com/planned-node"


def build(plane, trials):
    """Leaves every pod marked unschedulable, the existing nodes open, and the scheduler stopped."""
    for trial in trials:
        for node in trial.nodes:
            node.taints.append(taint(_PLANNED, node.name))
    run.build(plane, trials)
    state = plane.settle(_missing_daemon_pods)
    for node in state.of("Node"):
        _set_taints(plane, node, [t for t in node["spec"]["taints"] if t["key"] != _PLANNED])


def carry_out(plane, plan):
    """Returns a line for each pod that the scheduler did not bind where the plan has it."""
    kube = plane.kube
    for node in State(kube).of("Node"):
        _set_taints(plane, node, [*node["spec"]["taints"], taint(_PLANNED, name_of(node))])
    existing = {entry["name"]: entry for entry in plan["existingNodes"]}
    new = {f"new-{number}": entry for number, entry in enumerate(plan["nodes"])}

    # The scheduler uses today's room at once, before any new node is a domain of a spread.
    _steer(kube, existing)
    plane.settle()
    kube.create(*(_node(kube, name, entry) for name, entry in new.items()))
    plane.settle(_missing_daemon_pods)
    _steer(kube, new)

    planned = {pod: entry for entry in (existing | new).values() for pod in entry["pods"]}
    left_out = {entry["pod"] for entry in plan["unschedulable"]}
    return [
        _describe(pod, planned.get(name_of(pod), {}))
        for pod in plane.settle().of("Pod")
        if not node_of(pod) and name_of(pod) not in left_out
    ]


def _steer(kube, entries):
    planned = {pod: node for node, entry in entries.items() for pod in entry["pods"]}
    for pod in State(kube).of("Pod"):
        if node := planned.get(name_of(pod)):
            tolerations = [*pod["spec"]["tolerations"], taint(_PLANNED, node)]
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])
            kube.patch(path, {"spec": {"tolerations": tolerations}})


def _describe(pod, entry):
    node = {key: entry[key] for key in ("name", "instanceType", "zone", "pods") if key in entry}
    message = scheduling_failure(pod)["message"]
    return f"{name_of(pod)} {pod['metadata']['labels']}, planned for {node}\n    {message}"


def _set_taints(plane, node, taints):
    plane.kube.patch(f"/api/v1/nodes/{name_of(node)}", {"spec": {"taints": taints}})


def _node(kube, name, entry):
    pool = kube.call("GET", f"/apis/karpenter.sh/v1/nodepools/{entry['nodePool']}")
    spec = {"taints": [*pool["spec"]["template"]["spec"]["taints"], taint(_PLANNED, name)]}
    labels = entry["labels"] | {HOSTNAME: name}
    size = pending.allocatable(entry["instanceType"])
    return objects.node(name, labels=labels, spec=spec, **size)


def _missing_daemon_pods(state):
    """A DaemonSet's own status may be older than the nodes, so this counts them."""
    missing = []
    for daemon_set in state.of("DaemonSet"):
        template = daemon_set["spec"]["template"]
        nodes = _labelled(state.of("Node"), template["spec"]["nodeSelector"])
        pods = state.of("Pod", daemon_set["metadata"]["namespace"])
        if len(_labelled(pods, template["metadata"]["labels"])) < len(nodes):
            missing.append(name_of(daemon_set))
    return missing


def _labelled(items, labels):
    return [item for item in items if labels.items() <= item["metadata"]["labels"].items()]

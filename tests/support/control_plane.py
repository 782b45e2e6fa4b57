"""A real kube-controller-manager and kube-scheduler, and a stand-in for kubelets and CSI drivers.

Neither program says when it has finished: a pod that is marked unschedulable may be tried again,
and either may act on a cache that lags. But both read the whole cluster before they act. So they
run only inside `running`, and `settle` starts them afresh until one such run changes nothing.
"""

import contextlib
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.support.kube import program
from tests.support.processes import Process
from tests.support.provision import ZONE

OS = "kubernetes.io/os"
# A pod with this grace period is left terminating. The deletion of any other is finished at once.
LINGERING_SECONDS = 3600
_DEADLINE_SECONDS = 300
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_PROVISIONER = "volume.kubernetes.io/storage-provisioner"
_CONTROLLERS = (
    "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,"
    "resourcequota,persistentvolume-binder,ephemeral-volume,disruption,taint-eviction-controller"
)
_LISTS = {
    "Pod": "/api/v1/pods",
    "Node": "/api/v1/nodes",
    "PersistentVolume": "/api/v1/persistentvolumes",
    "PersistentVolumeClaim": "/api/v1/persistentvolumeclaims",
    "ResourceQuota": "/api/v1/resourcequotas",
    "DaemonSet": "/apis/apps/v1/daemonsets",
    "Deployment": "/apis/apps/v1/deployments",
    "PodDisruptionBudget": "/apis/policy/v1/poddisruptionbudgets",
    "StatefulSet": "/apis/apps/v1/statefulsets",
}


def in_parallel(function, items):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(function, items))


def name_of(item):
    metadata = item["metadata"]
    return "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))


def node_of(pod):
    return pod["spec"].get("nodeName")


def scheduling_failure(pod):
    """The condition in which the scheduler says why the pod has no node."""
    conditions = pod["status"].get("conditions", [])
    reasons = ("Unschedulable", "SchedulingGated")
    return next((entry for entry in conditions if entry.get("reason") in reasons), None)


def persistent_volume(name, driver, **spec):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "csi": {"driver": driver, "volumeHandle": name},
            **spec,
        },
    }


def only_on(key, *values):
    """A volume's node affinity."""
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
    return {"required": {"nodeSelectorTerms": [term]}}


class State:
    """A listing of the cluster. Each kind is read when it is first asked for."""

    def __init__(self, kube):
        self._kube = kube
        self._items = {}

    def of(self, kind, namespace=None):
        if kind not in self._items:
            items = self._kube.call("GET", _LISTS[kind])["items"]
            self._items[kind] = defaultdict(list, {None: items})
            for item in items:
                self._items[kind][item["metadata"].get("namespace", "")].append(item)
        return self._items[kind][namespace]

    def placements(self):
        claims = {name_of(claim) for claim in self.of("PersistentVolumeClaim")}
        return claims, {name_of(pod): node_of(pod) for pod in self.of("Pod")}


def _uncounted_quotas(state):
    return [name_of(quota) for quota in state.of("ResourceQuota") if "used" not in quota["status"]]


def unbound_volumes(state):
    """What the volume binder has still to look at."""
    claims = [claim for claim in state.of("PersistentVolumeClaim") if "volumeName" in claim["spec"]]
    items = claims + state.of("PersistentVolume")
    return [name_of(item) for item in items if item["status"]["phase"] == "Pending"]


def _untried_pods(state):
    pods = state.of("Pod")
    return [name_of(pod) for pod in pods if not node_of(pod) and not scheduling_failure(pod)]


class ControlPlane:
    def __init__(self, kube):
        self.kube = kube
        self.observe = lambda state: None
        """Is shown each state before the stand-ins act on it."""
        self.unreachable = set()
        """The nodes whose kubelets confirm no deletion."""
        self._processes = []
        self._node_labels = {}

    @contextlib.contextmanager
    def running(self, *, scheduler=True):
        flags = [
            f"--controllers={_CONTROLLERS}",
            f"--flex-volume-plugin-dir={self.kube.folder / 'flex-volumes'}",
            # A recount while pods are being made can miss some, and then a quota admits too many.
            "--resource-quota-sync-period=0",
            # The binder tries a write that met a conflict again only at its next sync.
            "--pvclaimbinder-sync-period=3s",
        ]
        # The quota controller also counts as it starts. Without a count, admission refuses creates
        # until then. The new count drops any charge for a create that a controller repeated.
        for quota in State(self.kube).of("ResourceQuota"):
            self.write_status("resourcequotas", quota, used=None)
        with contextlib.ExitStack() as stack:
            self._processes = [stack.enter_context(self._start("kube-controller-manager", *flags))]
            if scheduler:
                self._processes.append(stack.enter_context(self._start("kube-scheduler")))
            self.wait_for(_uncounted_quotas)
            yield

    def _start(self, name, *flags):
        command = [program(name), f"--kubeconfig={self.kube.admin_kubeconfig}", *flags]
        command += ["--secure-port=0", "--leader-elect=false"]
        command += ["--kube-api-qps=1000", "--kube-api-burst=1000"]
        return Process(command, self.kube.folder / f"{name}.log")

    def wait_for(self, *checks):
        """Play the kubelets and drivers until no check names anything that is still to come."""
        deadline = time.monotonic() + _DEADLINE_SECONDS
        while awaited := self._step(checks):
            for process in self._processes:
                assert process.is_alive, process.log[-2000:]
            assert time.monotonic() < deadline, f"still waiting for {awaited}"
            time.sleep(0.3)

    def settle(self, *checks, scheduler=True):
        """The state in which a scheduler and controllers that start afresh change nothing."""
        checks = (_untried_pods, *checks) if scheduler else checks
        state = State(self.kube)
        for _ in range(10):
            before = state.placements()
            self._forget_failures(state)
            with self.running(scheduler=scheduler):
                self.wait_for(*checks)
            state = State(self.kube)
            if state.placements() == before:
                return state
        raise AssertionError("the cluster still changes after ten restarts")

    def _forget_failures(self, state):
        for pod in state.of("Pod"):
            if (scheduling_failure(pod) or {}).get("reason") == "Unschedulable":
                self.write_status("pods", pod, conditions=None)

    def write_status(self, plural, item, **status):
        self.kube.patch(f"{_path(plural, item)}/status", {"status": status})

    def _step(self, checks):
        state = State(self.kube)
        self.observe(state)
        pods, claims = state.of("Pod"), state.of("PersistentVolumeClaim")
        pods = [pod for pod in pods if node_of(pod) not in self.unreachable]
        chores = [(self._start_pod, pod) for pod in pods if _is_starting(pod)]
        chores += [(self.remove_pod, pod) for pod in pods if _is_stopping(pod)]
        chores += [(self._provision, claim) for claim in claims if _needs_volume(claim)]
        in_parallel(lambda chore: chore[0](chore[1]), chores)
        if chores:
            return [name_of(item) for _, item in chores]
        return next(filter(None, (check(state) for check in checks)), [])

    def _labels(self, node):
        if node not in self._node_labels:
            metadata = self.kube.call("GET", f"/api/v1/nodes/{node}")["metadata"]
            self._node_labels[node] = metadata["labels"]
        return self._node_labels[node]

    def _start_pod(self, pod):
        """A rollout may have deleted it since it was listed."""
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        path, merge = f"{_path('pods', pod)}/status", "application/merge-patch+json"
        reply = self.kube.request("PATCH", path, {"status": status}, content_type=merge)
        assert reply.status in (200, 404), reply.data

    def kubelet_admits(self, pod):
        wanted = pod["spec"].get("os")
        return not wanted or wanted["name"] == self._labels(node_of(pod))[OS]

    def remove_pod(self, pod):
        """A StatefulSet's next pod has the same name."""
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        reply = self.kube.request("DELETE", _path("pods", pod), options)
        assert reply.status in (200, 404, 409), reply.data

    def _provision(self, claim):
        metadata, spec = claim["metadata"], claim["spec"]
        notes = metadata["annotations"]
        volume = persistent_volume(
            f"pvc-{metadata['uid']}",
            notes[_PROVISIONER],
            capacity=spec["resources"]["requests"],
            accessModes=spec["accessModes"],
            storageClassName=spec["storageClassName"],
            claimRef={key: metadata[key] for key in ("namespace", "name", "uid")},
            nodeAffinity=only_on(ZONE, self._labels(notes[_SELECTED_NODE])[ZONE]),
        )
        reply = self.kube.request("POST", _LISTS["PersistentVolume"], volume)
        assert reply.status in (201, 409), reply.data


def _path(plural, item):
    metadata = item["metadata"]
    return f"/api/v1/namespaces/{metadata['namespace']}/{plural}/{metadata['name']}"


def _is_starting(pod):
    is_deleted = "deletionTimestamp" in pod["metadata"]
    return node_of(pod) and pod["status"]["phase"] == "Pending" and not is_deleted


def _is_stopping(pod):
    return pod["metadata"].get("deletionGracePeriodSeconds") not in (None, LINGERING_SECONDS)


def _needs_volume(claim):
    notes = claim["metadata"].get("annotations", {})
    return _SELECTED_NODE in notes and _PROVISIONER in notes and "volumeName" not in claim["spec"]

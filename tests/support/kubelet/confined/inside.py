"""PID 1 of the kubelet's namespaces. Reads a machine and then commands, one JSON line each."""

import json
import os
import subprocess
import sys
import time
import traceback
import urllib.request
import uuid
from pathlib import Path

import hardware
from protocol import Protocol
from runtime import DevicePlugin, Runtime

_BINARY = Path(__file__).with_name("kubelet")
_STATE, _PODS, _LOG = Path("/var/lib/kubelet"), Path("/run/pods"), Path("/run/kubelet.log")
_REGISTRY = _STATE / "device-plugins/kubelet.sock"
_RESOURCES = _STATE / "pod-resources/kubelet.sock"
_PORT = 10255
_PATIENCE_SECONDS = 90


def _require_confinement():
    """As the real root, a kubelet changes the host's kernel settings."""
    outer_ids = [line.split()[1] for line in Path("/proc/self/uid_map").read_text().splitlines()]
    if os.getpid() != 1 or "0" in outer_ids:
        sys.exit("not confined: this must be PID 1 of a user namespace that does not map to root")


def _configuration(machine):
    reserved = {"memory": str(machine["reserved_bytes"])}
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "featureGates": {"KubeletInUserNamespace": True},
        "containerRuntimeEndpoint": "unix:///run/cri.sock",
        "staticPodPath": str(_PODS),
        "address": "127.0.0.1",
        "enableServer": False,
        "readOnlyPort": _PORT,
        "healthzPort": 0,
        "authentication": {"webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "localStorageCapacityIsolation": False,
        "oomScoreAdj": int(Path("/proc/self/oom_score_adj").read_text()),
        "resolvConf": "",
        "volumePluginDir": "/run/volume-plugins",
        "evictionHard": {"memory.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "maxPods": 500,
        "cpuManagerPolicy": "static",
        "reservedSystemCPUs": ",".join(map(str, machine["reserved_cpus"])),
        "memoryManagerPolicy": "Static",
        "reservedMemory": [{"numaNode": 0, "limits": reserved}],
        "systemReserved": reserved,
        "topologyManagerPolicy": machine["policy"],
        "topologyManagerScope": machine["scope"],
    }


class Node:
    def __init__(self, machine):
        hardware.mount(machine["numa_nodes"])
        _PODS.mkdir()
        self._runtime = Runtime()
        self._resources = Protocol(_BINARY, "kubelet/pkg/apis/podresources/v1")
        cri = Protocol(_BINARY, "cri-api/pkg/apis/runtime/v1")
        services = ["RuntimeService", "ImageService"]
        self._servers = [cri.serve("/run/cri.sock", services, self._runtime)]
        Path("/run/config.json").write_text(json.dumps(_configuration(machine)))
        with _LOG.open("w") as log:
            command = [_BINARY, "--config=/run/config.json", "--hostname-override=n"]
            self._kubelet = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._until(lambda: _REGISTRY.exists() and _RESOURCES.exists())
        self._plug_in(machine["device"], DevicePlugin(machine["numa_nodes"]))
        self._free_stale_state()

    def admit(self, pod):
        """The reason for refusing the pod, or None once its app containers run."""
        if reason := self._send(pod):
            self.end([pod["metadata"]["uid"]])
        return reason

    def end(self, uids):
        for uid in uids:
            (_PODS / uid).unlink()
        self._until(lambda: self._statuses().keys().isdisjoint(uids))
        self._free_stale_state()

    def state(self):
        def read(name):
            return json.loads((_STATE / name).read_text())

        live = self._statuses()
        devices = read("device-plugins/kubelet_internal_checkpoint")["Data"]["PodDeviceEntries"]
        return {
            "shared_cpus": read("cpu_manager_state")["defaultCpuSet"],
            "memory": read("memory_manager_state")["machineState"],
            "used_devices": [
                device
                for entry in devices or ()
                if entry["PodUID"] in live
                for ids in entry["DeviceIDs"].values()
                for device in ids
            ],
        }

    def pod_resources(self):
        return self._resources.call(_RESOURCES, "PodResourcesLister", "List")["podResources"]

    def _plug_in(self, resource, plugin):
        def is_listed():
            lister = "PodResourcesLister"
            listed = self._resources.call(_RESOURCES, lister, "GetAllocatableResources")
            return sum(len(each["deviceIds"]) for each in listed["devices"]) == len(plugin.devices)

        protocol = Protocol(_BINARY, "kubelet/pkg/apis/deviceplugin/v1beta1")
        socket = _REGISTRY.with_name("plugin.sock")
        self._servers.append(protocol.serve(socket, ["DevicePlugin"], plugin))
        fields = {"version": "v1beta1", "endpoint": socket.name, "resource_name": resource}
        protocol.call(_REGISTRY, "Registration", "Register", **fields)
        self._until(is_listed)

    def _free_stale_state(self):
        """The managers free what a pod had only when the next one comes."""
        uid = uuid.uuid4().hex
        spec = {"nodeSelector": {"no": "match"}, "containers": [{"name": "app"}]}
        self._send({"metadata": {"name": uid, "uid": uid}, "spec": spec})
        (_PODS / uid).unlink()

    def _send(self, pod):
        uid, spec = pod["metadata"]["uid"], pod["spec"]
        spec |= {"hostNetwork": True, "terminationGracePeriodSeconds": 1}
        for container in (*spec["containers"], *spec.get("initContainers", ())):
            container |= {"image": "app", "imagePullPolicy": "Never"}
        draft = Path("/run/draft")
        draft.write_text(json.dumps(pod | {"apiVersion": "v1", "kind": "Pod"}))
        draft.rename(_PODS / uid)
        apps = {container["name"] for container in spec["containers"]}

        def outcome():
            if apps <= self._runtime.running(uid):
                return {"reason": None}
            status = self._statuses().get(uid, {})
            return status.get("phase") == "Failed" and status

        status = self._until(outcome)
        if "preemption" in status.get("message", ""):
            raise ValueError(f"kube-scheduler would not have sent this pod: {status}")
        return status["reason"]

    def _statuses(self):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{_PORT}/pods") as response:
                pods = json.load(response)["items"] or ()
        except urllib.error.URLError as error:
            if not isinstance(error.reason, ConnectionRefusedError):
                raise
            return {}
        return {pod["metadata"]["uid"]: pod["status"] for pod in pods}

    def _until(self, condition):
        deadline, pause = time.monotonic() + _PATIENCE_SECONDS, 0.01
        while not (found := condition()):
            if self._kubelet.poll() is not None or time.monotonic() > deadline:
                raise TimeoutError(f"the kubelet's log ends with:\n{_LOG.read_text()[-3000:]}")
            time.sleep(pause := min(pause * 1.5, 0.15))
        return found


def _serve():
    node = Node(json.loads(sys.stdin.readline()))
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        print(json.dumps(getattr(node, command)(*arguments)), flush=True)


if __name__ == "__main__":
    _require_confinement()
    try:
        _serve()
    except Exception:
        traceback.print_exc()
    # A normal exit would wait for the device plugin's open stream.
    os._exit(0)

"""A container runtime and a device plugin that run nothing and remember what they were told."""
# ruff: noqa: N802 - gRPC names the methods

import threading
import time
import uuid

import grpc

_READY, _NOT_READY = 0, 1
_CREATED, _RUNNING, _EXITED = 0, 1, 2
_CGROUPFS, _NODE_NETWORK = 1, 2


class Runtime:
    def __init__(self):
        self._sandboxes, self._containers, self._times = {}, {}, {}

    def running(self, pod_uid):
        return {
            each["metadata"].name
            for each in list(self._containers.values())
            if each["state"] == _RUNNING and each["labels"]["io.kubernetes.pod.uid"] == pod_uid
        }

    def Version(self, *_):
        return {
            "version": "0.1.0",
            "runtime_name": "fake",
            "runtime_version": "1.0.0",
            "runtime_api_version": "v1",
        }

    def Status(self, *_):
        ready = [{"type": name, "status": True} for name in ("RuntimeReady", "NetworkReady")]
        return {"status": {"conditions": ready}}

    def RuntimeConfig(self, *_):
        return {"linux": {"cgroup_driver": _CGROUPFS}}

    def RunPodSandbox(self, request, _):
        sandbox = _record(request.config, _READY)
        self._sandboxes[sandbox["id"]] = sandbox
        return {"pod_sandbox_id": sandbox["id"]}

    def CreateContainer(self, request, _):
        container = _record(request.config, _CREATED) | {
            "image": request.config.image,
            "image_ref": "image",
            "pod_sandbox_id": request.pod_sandbox_id,
        }
        self._containers[container["id"]] = container
        return {"container_id": container["id"]}

    def StartContainer(self, request, context):
        container = _found(self._containers, request.container_id, context)
        self._times[container["id"]] = {"started_at": time.time_ns()}
        if container["metadata"].name.startswith("init"):
            return self.StopContainer(request, context)
        container["state"] = _RUNNING
        return {}

    def StopContainer(self, request, _):
        self._times.setdefault(request.container_id, {})["finished_at"] = time.time_ns()
        self._containers.get(request.container_id, {})["state"] = _EXITED
        return {}

    def StopPodSandbox(self, request, _):
        self._sandboxes.get(request.pod_sandbox_id, {})["state"] = _NOT_READY
        return {}

    def RemoveContainer(self, request, _):
        self._containers.pop(request.container_id, None)
        return {}

    def RemovePodSandbox(self, request, _):
        self._sandboxes.pop(request.pod_sandbox_id, None)
        return {}

    def ListPodSandbox(self, request, _):
        return {"items": _matching(self._sandboxes, request.filter)}

    def ListContainers(self, request, _):
        listed, sandbox = _matching(self._containers, request.filter), request.filter.pod_sandbox_id
        return {"containers": [c for c in listed if sandbox in ("", c["pod_sandbox_id"])]}

    def PodSandboxStatus(self, request, context):
        linux = {"namespaces": {"options": {"network": _NODE_NETWORK}}}
        sandbox = _found(self._sandboxes, request.pod_sandbox_id, context)
        return {"status": sandbox | {"linux": linux}}

    def ContainerStatus(self, request, context):
        status = _found(self._containers, request.container_id, context) | {"log_path": "/dev/null"}
        del status["pod_sandbox_id"]
        return {"status": status | self._times.get(request.container_id, {})}

    def ImageStatus(self, *_):
        return {"image": {"id": "image", "size": 1}}

    def ImageFsInfo(self, *_):
        return {"image_filesystems": [{"fs_id": {"mountpoint": "/var/lib"}}]}

    def _nothing(self, *_):
        return {}

    ListImages = ListContainerStats = ListPodSandboxStats = _nothing
    UpdateContainerResources = UpdateRuntimeConfig = ReopenContainerLog = _nothing


def _record(config, state):
    return {
        "id": uuid.uuid4().hex,
        "metadata": config.metadata,
        "labels": dict(config.labels),
        "annotations": dict(config.annotations),
        "created_at": time.time_ns(),
        "state": state,
    }


def _found(records, key, context):
    return records.get(key) or context.abort(grpc.StatusCode.NOT_FOUND, "not found")


def _matching(records, wanted):
    labels = dict(wanted.label_selector).items()
    return [
        each
        for each in list(records.values())
        if wanted.id in ("", each["id"])
        and (not wanted.HasField("state") or wanted.state.state == each["state"])
        and labels <= each["labels"].items()
    ]


class DevicePlugin:
    def __init__(self, numa_nodes):
        self.devices = [
            {"ID": device, "health": "Healthy", "topology": {"nodes": [{"ID": numa["id"]}]}}
            for numa in numa_nodes
            for device in numa["devices"]
        ]

    def GetDevicePluginOptions(self, *_):
        return {}

    def ListAndWatch(self, *_):
        yield {"devices": self.devices}
        threading.Event().wait()

    def Allocate(self, request, _):
        return {"container_responses": [{} for _ in request.container_requests]}

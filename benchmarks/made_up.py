"""A made-up cluster of any size, whose objects are as bulky as a real API server's."""

import random
from collections.abc import Iterator
from typing import Any

Manifest = dict[str, Any]

PODS_PER_NODE = 30
PODS_PER_WORKLOAD = 30
_WORKLOADS_PER_NAMESPACE = 25
ZONES = "abc"
_MOMENT = "2026-01-05T09:30:00Z"


def node_name(number: int) -> str:
    return f"node-{number:05}"


def node(number: int) -> Manifest:
    name = node_name(number)
    size = {"cpu": "31850m", "memory": f"{128_000_000 + number}Ki", "pods": "110"}
    size |= {"ephemeral-storage": "95491281146", "hugepages-1Gi": "0", "hugepages-2Mi": "0"}
    zone = ZONES[number % len(ZONES)]
    labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": zone}
    conditions = [
        {"type": kind, "status": str(kind == "Ready"), "lastHeartbeatTime": _MOMENT}
        | {"lastTransitionTime": _MOMENT, "reason": f"Kubelet{kind}", "message": "as it should be"}
        for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
    ]
    images = [{"names": [_image(n)], "sizeBytes": 10**8 + n} for n in range(30)]
    return {
        "metadata": {
            "name": name,
            "labels": labels | {f"example.com/l{n}": "x" for n in range(12)},
        },
        "spec": {"providerID": f"example://{name}"},
        "status": {"capacity": size, "allocatable": size, "conditions": conditions}
        | {"images": images},
    }


def node_metrics(number: int, now: str, hot_every: int) -> Manifest:
    gibibytes = 118 if number % hot_every == 0 else 50
    named = {"name": node_name(number)}
    return {"metadata": named, "timestamp": now, "usage": {"memory": f"{gibibytes}Gi"}}


def pod_metrics(pod: Manifest, now: str) -> Manifest:
    named = {key: pod["metadata"][key] for key in ("name", "namespace")}
    usage = [{"name": "app", "usage": {"cpu": "100m", "memory": "3Gi"}}]
    return {"metadata": named, "timestamp": now, "containers": usage}


def pods(nodes: int, *, replicas: int = PODS_PER_WORKLOAD) -> Iterator[Manifest]:
    """By namespace and name, as they are listed."""
    dice = random.Random(nodes)
    for workload in range(nodes * PODS_PER_NODE // replicas):
        sizes = container_sizes(workload, dice)
        for _ in range(replicas):
            yield running_pod(workload, sizes, node_name(dice.randrange(nodes)), dice)


def container_sizes(workload: int, dice: random.Random) -> Manifest:
    """Every fifth workload requests nothing."""
    requests = {"cpu": f"{dice.randint(1, 20) * 50}m", "memory": f"{dice.randint(1, 32) * 64}Mi"}
    return {"requests": requests, "limits": {"memory": "2Gi"}} if workload % 5 else {}


def app_name(workload: int) -> str:
    return f"service-{workload:05}"


def pending_pod(workload: int, sizes: Manifest, dice: random.Random) -> Manifest:
    pod = running_pod(workload, sizes, "", dice)
    del pod["spec"]["nodeName"]
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    conditions = [refused | {"lastTransitionTime": _MOMENT}]
    return pod | {"status": {"phase": "Pending", "conditions": conditions}}


def _image(number: int) -> str:
    return f"images.example/shop/service-{number}@sha256:{number:064x}"


def running_pod(workload: int, sizes: Manifest, on: str, dice: random.Random) -> Manifest:
    """It has two containers, each of these `sizes`."""
    app, uid = app_name(workload), f"{dice.getrandbits(128):032x}"
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": f"{workload:032x}"}
    containers = [_container(app, workload, sizes), _container("proxy", 0, sizes)]
    tolerations = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
        for key in ("not-ready", "unreachable")
    ]
    conditions = [
        {"type": kind, "status": "True", "lastProbeTime": None, "lastTransitionTime": _MOMENT}
        for kind in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    ]
    return {
        "metadata": {
            "name": f"{app}-{uid[:10]}",
            "namespace": f"team-{workload // _WORKLOADS_PER_NAMESPACE:04}",
            "uid": uid,
            "resourceVersion": str(dice.getrandbits(30)),
            "creationTimestamp": _MOMENT,
            "labels": {"app": app, "pod-template-hash": f"{workload:010x}"},
            "ownerReferences": [owner | {"controller": True}],
            "managedFields": [_managed(containers)],
        },
        "spec": {
            "nodeName": on,
            "containers": containers,
            "tolerations": tolerations,
            "volumes": [{"name": "settings", "configMap": {"name": app, "defaultMode": 420}}],
            "restartPolicy": "Always",
            "terminationGracePeriodSeconds": 30,
            "schedulerName": "default-scheduler",
        },
        "status": {
            "phase": "Running",
            "conditions": conditions,
            "startTime": _MOMENT,
            "qosClass": "Burstable" if sizes else "BestEffort",
            "containerStatuses": [_container_status(each, dice) for each in containers],
        },
    }


def _container(name: str, image: int, sizes: Manifest) -> Manifest:
    return {
        "name": name,
        "image": _image(image),
        "ports": [{"containerPort": 8080, "protocol": "TCP"}],
        "env": [{"name": f"SETTING_{n}", "value": f"value-{n}-of-{name}"} for n in range(6)],
        "resources": sizes,
        "volumeMounts": [{"name": "settings", "mountPath": "/etc/settings", "readOnly": True}],
        "terminationMessagePath": "/dev/termination-log",
        "imagePullPolicy": "IfNotPresent",
    }


def _container_status(container: Manifest, dice: random.Random) -> Manifest:
    return {
        "name": container["name"],
        "state": {"running": {"startedAt": _MOMENT}},
        "ready": True,
        "restartCount": 0,
        "image": container["name"],
        "imageID": container["image"],
        "containerID": f"containerd://{dice.getrandbits(256):064x}",
        "allocatedResources": container["resources"].get("requests", {}),
        "resources": container["resources"],
    }


def _managed(containers: list[Manifest]) -> Manifest:
    def owned(container: Manifest) -> Manifest:
        variables = (f'k:{{"name":"{each["name"]}"}}' for each in container["env"])
        env = {key: {".": {}, "f:name": {}, "f:value": {}} for key in variables}
        return {f"f:{key}": {} for key in container} | {"f:env": env}

    fields = {f'k:{{"name":"{each["name"]}"}}': owned(each) for each in containers}
    return {
        "manager": "kube-controller-manager",
        "operation": "Update",
        "time": _MOMENT,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:spec": {"f:containers": fields}},
    }

"""Nodes of 100 GiB, so that a gibibyte is a percent, with best-effort pods and their samples."""

from tests.support import objects

GIB = 1 << 30
NOW = "2026-01-05T09:30:00Z"
POLICY = {"enable": True, "memoryEvictThresholdPercent": 90, "memoryEvictLowerPercent": 85}
METRICS = "metrics.k8s.io/v1beta1"


def node(name, used, time=NOW):
    sample = {"timestamp": time, "usage": {"memory": f"{used}Gi"}}
    return [
        objects.node(name, memory="100Gi"),
        {"apiVersion": METRICS, "kind": "NodeMetrics", "metadata": {"name": name}, **sample},
    ]


def pod(name, on, used, time=NOW, namespace="batch", spec=None, **metadata):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "owner", "uid": "owner"}
    made = objects.pod(name, on, namespace, spec)
    named = dict(made["metadata"])
    made["metadata"] |= {"uid": f"uid-{name}", "ownerReferences": [owner], "labels": {"app": name}}
    made["metadata"] |= metadata
    made["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    sample = {"timestamp": time, "containers": [{"name": "app", "usage": {"memory": f"{used}Gi"}}]}
    return [made, {"apiVersion": METRICS, "kind": "PodMetrics", "metadata": named, **sample}]


def budget(name, apps, allowed, namespace="batch"):
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": list(apps)}]}
    counts = {"currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1 + allowed}
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": selector, "minAvailable": 1},
        "status": {"disruptionsAllowed": allowed, "observedGeneration": 1, **counts},
    }


def names(pods):
    return [pod["name"] for pod in pods]


def reasons(report):
    return {pod["name"]: pod["reason"] for pod in report["passedOver"]}

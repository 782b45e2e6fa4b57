"""The two writes of a scheduler's extender."""

from fleetcrew.clusters.failures import ClusterError
from fleetcrew.clusters.live import LiveCluster, path_of
from fleetcrew.kube import times
from fleetcrew.kube.pods import POD
from fleetcrew.model.pod import Pod

RETRY_ANNOTATION = "fleetcrew.io/retry"

# Within the lease of the node's lock.
_TIMEOUT_SECONDS = 5


def bind(
    cluster: LiveCluster, pod: Pod, node: str, annotations: dict[str, str]
) -> ClusterError | None:
    """None if it worked. The server copies the annotations to the pod in the same write."""
    # The uid keeps a replacement of the same name from being bound.
    named = {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
    binding = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": named | {"annotations": annotations},
        "target": {"apiVersion": "v1", "kind": "Node", "name": node},
    }
    return _write(cluster, "POST", f"{path_of(POD, pod.namespace, pod.name)}/binding", binding)


def requeue(cluster: LiveCluster, pod: Pod, now: float) -> ClusterError | None:
    """Any change to a pending pod makes kube-scheduler try it again at once."""
    changes = {"metadata": {"uid": pod.uid, "annotations": {RETRY_ANNOTATION: times.rfc3339(now)}}}
    return _write(cluster, "PATCH", path_of(POD, pod.namespace, pod.name), changes)


def _write(cluster: LiveCluster, method: str, target: str, body: object) -> ClusterError | None:
    try:
        reply = cluster.server.send(method, target, body=body, timeout_seconds=_TIMEOUT_SECONDS)
    except ClusterError as error:
        return error
    return None if reply.status in (200, 201) else reply.refusal()

"""Small Kubernetes objects."""


def node(name, cpu="4", memory="16Gi", pods="110", labels=None, spec=None, **more):
    size = {"cpu": cpu, "memory": memory, "pods": pods, **more}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec or {},
        "status": {
            "capacity": size,
            "allocatable": size,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def container(name="app", *, sidecar=False, limits=None, **requests):
    made = {"name": name, "image": "app", "resources": {"requests": requests}}
    if limits:
        made["resources"]["limits"] = limits
    return made | ({"restartPolicy": "Always"} if sidecar else {})


def pod(name, on=None, namespace="default", spec=None, **requests):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"containers": [container(**requests)]}
        | ({"nodeName": on} if on else {})
        | (spec or {}),
    }


def deployment(name="web", replicas=1, spec=None, **requests):
    template = {"spec": {"containers": [container(**requests)], **(spec or {})}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "template": template},
    }


def split_at(cpus, top_grade=1):
    """Two resource models that meet at this many free CPUs."""
    return [
        {"grade": 0, "ranges": [{"name": "cpu", "min": "0", "max": cpus}]},
        {"grade": top_grade, "ranges": [{"name": "cpu", "min": cpus}]},
    ]

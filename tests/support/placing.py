"""Short ways to write workloads and clusters, and to ask where pods run."""

import fleetcrew
from tests.support.objects import deployment, node, pod
from tests.support.provision import HOSTNAME, ZONE

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def host(name, zone="a", labels=None, **size):
    return node(name, labels={HOSTNAME: name, ZONE: zone, **(labels or {})}, **size)


def app(replicas, spec=None, kind="Deployment", name="web", outer=None, **requests):
    made = deployment(name, replicas, spec, **requests) | {"kind": kind}
    made["spec"]["template"]["metadata"] = {"labels": {"app": name}}
    made["spec"] |= outer or {}
    return made


def labelled(name, of, on=None, **options):
    made = pod(name, on, **options)
    made["metadata"]["labels"] = {"app": of}
    return made


def term(key, of="web", **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": of}}, **more}


def apart(*terms):
    return {"affinity": {"podAntiAffinity": {REQUIRED: list(terms)}}}


def beside(*terms):
    return {"affinity": {"podAffinity": {REQUIRED: list(terms)}}}


def spread(*terms):
    return {"topologySpreadConstraints": [{"maxSkew": 1} | each for each in terms]}


def where(key, operator, *values):
    expression = {"key": key, "operator": operator, "values": list(values)}
    return {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}


def named(kind, name, labels=None, annotations=None, **fields):
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {"kind": kind, "metadata": metadata, **fields}


def fit(workload, *objects, **request):
    return fleetcrew.run("fit", {"workload": workload, "objects": list(objects), **request})


def running(workload, *objects, **request):
    return fit(workload, *objects, **request)["onExistingNodes"]


def split(result):
    unplaced = {entry["reason"]: entry["replicas"] for entry in result["unplaced"]}
    return result["onExistingNodes"], result["onNewNodes"], unplaced


def provision(*objects, types=(), **request):
    request |= {"objects": list(objects), "instanceTypes": list(types)}
    return fleetcrew.run("provision", request)


def replica(name, on, spec=None, kind="ReplicaSet", annotations=None, **requests):
    """A running pod of the workload that its name starts with, as in `web-1`."""
    owner = name.rpartition("-")[0]
    made = labelled(name, owner, on, spec=spec, **requests)
    made["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": owner, "controller": True}
    ]
    made["metadata"]["annotations"] = annotations or {}
    return made | {"status": {"phase": "Running"}}


def budget(of, name=None, **spec):
    spec["selector"] = {"matchLabels": {"app": of}}
    metadata = {"name": name or of, "namespace": "default"}
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": metadata,
        "spec": spec,
    }


def zonal_claim(name, zone, mode="ReadWriteOnce"):
    """With its volume, and what a pod's spec needs to mount it. Any node reaches the zone None."""
    volume = {"accessModes": [mode], "capacity": {"storage": "1Gi"}}
    volume["csi"] = {"driver": "disk.example.com", "volumeHandle": name}
    if zone:
        volume["nodeAffinity"] = {"required": where(ZONE, "In", zone)}
    claim = named("PersistentVolumeClaim", name, spec={"accessModes": [mode], "volumeName": name})
    mount = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}
    return [named("PersistentVolume", name, spec=volume), claim], mount

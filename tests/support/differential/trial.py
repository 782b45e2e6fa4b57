"""One workload, with a namespace and tainted nodes of its own. Features change it in place."""

from dataclasses import dataclass, field

from tests.support import objects
from tests.support.control_plane import LINGERING_SECONDS, OS, persistent_volume
from tests.support.provision import HOSTNAME, ZONE

TRIAL = "example.com/trial"
# Only replicas have this label, so that no controller adopts another pod.
REPLICA = {"example.com/replica": "true"}
STORAGE = "storage.k8s.io/v1"
DEFAULT_PRIORITY_CLASS = "standard"
_USUAL_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "Job")


def manifest(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def priority_class(name, value, **fields):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def storage_class(name, provisioner, **fields):
    fields |= {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    return manifest(STORAGE, "StorageClass", name, **fields)


def cluster_defaults():
    """What a cluster has only once. No trial's own priority is above the default."""
    storage = storage_class("standard", "standard.example.com")
    storage["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    return [storage, priority_class(DEFAULT_PRIORITY_CLASS, 100, globalDefault=True)]


def taint(key, value="", effect="NoSchedule"):
    """Serves as its own toleration too."""
    return {"key": key, "value": value, "effect": effect}


def claim_spec(class_name, size="1Gi", mode="ReadWriteOnce"):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": size}}}
    return spec | ({} if class_name is None else {"storageClassName": class_name})


def mount(claim):
    return {"name": claim, "persistentVolumeClaim": {"claimName": claim}}


@dataclass
class Node:
    name: str
    room: int  # how many replicas its CPUs hold when it is empty
    labels: dict  # over the trial's `node_labels`; None takes a label away
    taints: list = field(default_factory=list)
    allocatable: dict = field(default_factory=dict)
    cordoned: bool = False


class Trial:
    def __init__(self, number, random):
        self.number, self.random = number, random
        self.name = f"t{number}"
        self.driver = f"{self.name}.example.com"
        self.features = []
        self.turn = 0

        self.kind = random.choice(_USUAL_KINDS)
        self.is_ordered = False
        self.job_fields = lambda replicas: {"parallelism": replicas}
        self.may_preempt = False
        self.millicores = 1000  # a replica's effective request
        self.labels = {"app": self.name}
        self.container = objects.container(cpu="1")
        self.spec = {
            "containers": [self.container],
            "nodeSelector": {TRIAL: self.name},
            "tolerations": [taint(TRIAL, self.name)],
        }
        self.claim_templates = []
        self._spare_replicas = random.randint(1, 2)

        self.node_labels = {TRIAL: self.name, OS: "linux"}
        self.allocatable = {}
        self.nodes = []
        self.objects = []
        self.statuses = []
        self.add_namespace()
        self.a, self.b = self.add_node(zone="a"), self.add_node(zone="b")

    @property
    def replicas(self):
        """More than fit, so that every node's room shows in the count."""
        return sum(node.room for node in self.nodes) + self._spare_replicas

    def in_turn(self, *options):
        """The next option each time that the feature is drawn, so that few draws cover them."""
        return options[self.turn % len(options)]

    def zone(self, letter):
        return f"{self.name}-{letter}"

    def key(self, word):
        """A label key that the nodes of other trials lack."""
        return f"{self.name}.example.com/{word}"

    def cpu(self, replicas):
        return f"{replicas * self.millicores}m"

    def append(self, spec_field, *values):
        self.spec.setdefault(spec_field, []).extend(values)

    def add(self, item):
        self.objects.append(item)
        return item["metadata"]["name"]

    def add_namespace(self, suffix="", labels=None):
        namespace = manifest("v1", "Namespace", self.name + suffix)
        namespace["metadata"]["labels"] = labels or {}
        return self.add(namespace)

    def add_node(self, room=None, *, zone="a", labels=None, **fields):
        name = f"{self.name}-n{len(self.nodes)}"
        room = self.random.randint(2, 3) if room is None else room
        labels = {HOSTNAME: name, ZONE: self.zone(zone)} | (labels or {})
        self.nodes.append(Node(name, room, labels, **fields))
        return self.nodes[-1]

    def add_pod(self, node, *, labels=None, namespace=None, status=None, spec=None, **requests):
        """A pod that is there before the workload. Without a node it is pending."""
        name = f"other-{len(self.objects)}"
        spec = {"tolerations": [taint(TRIAL, self.name)]} | (spec or {})
        pod = objects.pod(name, node and node.name, namespace or self.name, spec, **requests)
        pod["metadata"]["labels"] = labels or {}
        self.add(pod)
        if status:
            self.statuses.append((pod, status))
        return pod

    def add_terminating_pod(self, node, **options):
        pod = self.add_pod(node, **options)
        pod["spec"]["terminationGracePeriodSeconds"] = LINGERING_SECONDS

    def add_priority_class(self, value, **fields):
        return self.add(priority_class(f"{self.name}-{len(self.objects)}", value, **fields))

    def add_storage_class(self, **fields):
        return self.add(storage_class(self.name, self.driver, **fields))

    def add_bound_claim(self, name, mode, *, labels=None, **volume_spec):
        volume_name = f"{self.name}-{name}"
        volume = persistent_volume(volume_name, self.driver, accessModes=[mode], **volume_spec)
        volume["metadata"]["labels"] = labels or {}
        spec = claim_spec("", mode=mode) | {"volumeName": self.add(volume)}
        return self.add(manifest("v1", "PersistentVolumeClaim", name, self.name, spec=spec))

    def give_each_replica_a_claim(self, class_name, size="1Gi", *, ephemeral=False):
        spec = claim_spec(class_name, size)
        # Binding a volume takes a second or more, which is too slow for one replica at a time.
        self.is_ordered = False
        if self.kind == "StatefulSet" and not ephemeral:
            self.claim_templates.append({"metadata": {"name": "data"}, "spec": spec})
        else:
            source = {"volumeClaimTemplate": {"spec": spec}}
            self.append("volumes", {"name": "data", "ephemeral": source})

    def node_manifests(self):
        return [self._node_manifest(node) for node in self.nodes]

    def _node_manifest(self, node):
        labels = {k: v for k, v in (self.node_labels | node.labels).items() if v is not None}
        spec = {"taints": [taint(TRIAL, self.name), *node.taints], "unschedulable": node.cordoned}
        # The remainder is too small for a replica, unless the remainders of nodes are added up.
        size = {"cpu": f"{node.room * self.millicores + 600}m"} | self.allocatable
        return objects.node(node.name, labels=labels, spec=spec, **size | node.allocatable)

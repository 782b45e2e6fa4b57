"""Cluster API's objects on a real API server. `cluster_api_controllers` acts on them."""

import uuid

from tests.support.waiting import until

CORE = "cluster.x-k8s.io"
SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
MARK = "cluster.x-k8s.io/delete-machine"
_INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def define(kube, version="v1beta2"):
    kube.define(f"{CORE}/{version}", "MachineDeployment")
    path = f"{_DEFINITIONS}/machinedeployments.{CORE}"
    [served] = kube.call("GET", path)["spec"]["versions"]
    # As in the real one, a change of status then leaves the generation alone.
    kube.patch(path, {"spec": {"versions": [served | {"subresources": {"status": {}}}]}})
    kube.define(f"{CORE}/{version}", "Machine")
    kube.define(f"{CORE}/{version}", "Cluster")


def permit_the_worker(management, version="v1beta2"):
    """Just what docs/tasks/cluster-api.md requires of a separate management cluster."""
    management.define(f"{_INFRASTRUCTURE}/{version}", "MetalMachineTemplate")
    permit(management, "get", "metalmachinetemplates")
    permit(management, "list,patch", "machinedeployments,machines")
    machines = f"/apis/{CORE}/{version}/namespaces/default/machines"
    until(lambda: management.request("GET", machines, user="worker").status == 200)


def permit(management, verbs, plurals, *options):
    name = uuid.uuid4().hex
    management.kubectl("create", "role", name, f"--verb={verbs}", f"--resource={plurals}", *options)
    management.kubectl("create", "rolebinding", name, f"--role={name}", "--user=worker")


class Group:
    """A MachineDeployment with one Machine. Without `capacity`, its template says the size."""

    def __init__(self, kube, *, most, cluster=None, version="v1beta2", **capacity):
        self.kube, self.version, self.name = kube, version, f"md-{uuid.uuid4().hex[:8]}"
        self.cluster = cluster or f"{self.name}-cluster"
        self.objects = f"/apis/{CORE}/{version}/namespaces/default"
        self.path = f"{self.objects}/machinedeployments/{self.name}"
        noted = {f"{SIZE}min-size": "0", f"{SIZE}max-size": str(most)}
        noted |= {CAPACITY + key: amount for key, amount in capacity.items()}
        reference = {} if capacity else self._add_template()
        template = {"spec": {"version": "v1.33.0", "infrastructureRef": reference}}
        self.make(
            "MachineDeployment", self.name, {"annotations": noted}, replicas=1, template=template
        )
        self.first = self.add_machine("first")
        self.provider = {
            "kind": "clusterapi",
            "namespace": "default",
            "clusterName": self.cluster,
            "prices": {self.name: 1},
        }

    def _add_template(self):
        kind, size = "MetalMachineTemplate", {"cpu": "4", "memory": "16Gi"}
        api_version = f"{_INFRASTRUCTURE}/{self.version}"
        self.kube.create(
            {
                "apiVersion": api_version,
                "kind": kind,
                "metadata": {"name": self.name, "namespace": "default"},
                "status": {"capacity": size, "nodeInfo": {"architecture": "arm64"}},
            }
        )
        is_old = self.version == "v1beta1"
        where = {"apiVersion": api_version} if is_old else {"apiGroup": _INFRASTRUCTURE}
        return where | {"kind": kind, "name": self.name}

    def change_template(self, status):
        templates = f"/apis/{_INFRASTRUCTURE}/{self.version}/namespaces/default"
        self.kube.patch(f"{templates}/metalmachinetemplates/{self.name}", {"status": status})

    def make(self, kind, name, metadata, **spec):
        made = {
            "apiVersion": f"{CORE}/{self.version}",
            "kind": kind,
            "metadata": {"name": name, "namespace": "default", **metadata},
            "spec": spec | {"clusterName": self.cluster},
        }
        self.kube.create(made)

    def add_machine(self, name, machine_set="v1.33.0"):
        """Gives its provider id."""
        labels = {f"{CORE}/deployment-name": self.name, f"{CORE}/set-name": machine_set}
        metadata = {"labels": labels, "finalizers": [f"{CORE}/machine"]}
        self.make("Machine", f"{self.name}-{name}", metadata, providerID=self.provider_id(name))
        return self.provider_id(name)

    def provider_id(self, name):
        return f"metal://{self.name}-{name}"

    def machine_path(self, name):
        return f"{self.objects}/machines/{self.name}-{name}"

    def read(self):
        return self.kube.call("GET", self.path)

    def change(self, changes):
        self.kube.patch(self.path, changes)

    def annotate(self, annotations):
        self.change({"metadata": {"annotations": annotations}})

    def replicas(self):
        return self.read()["spec"]["replicas"]

    def machines(self):
        """The metadata of each, by its short name."""
        ours = f"{self.objects}/machines?labelSelector={CORE}/deployment-name={self.name}"
        return {
            machine["metadata"]["name"].removeprefix(f"{self.name}-"): machine["metadata"]
            for machine in self.kube.call("GET", ours)["items"]
        }

    def doomed(self):
        return [
            name for name, each in self.machines().items() if MARK in each.get("annotations", {})
        ]

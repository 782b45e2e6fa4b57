"""Cluster API's objects on a real API server. No controller runs, so tests make the Machines."""

import uuid

from tests.support.waiting import until

_CORE = "cluster.x-k8s.io/v1beta2"
_INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"
_OBJECTS = f"/apis/{_CORE}/namespaces/default"
_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
_CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"


def define(kube):
    kube.define(_CORE, "MachineDeployment")
    kube.define(_CORE, "Machine")


def permit_the_worker(management):
    """Just what docs/launch.md asks of a separate management cluster."""
    management.define(f"{_INFRASTRUCTURE}/v1beta2", "MetalMachineTemplate")
    rights = {"list,patch": "machinedeployments,machines", "get": "metalmachinetemplates"}
    for verbs, plurals in rights.items():
        name = verbs.replace(",", "-")
        management.kubectl("create", "role", name, f"--verb={verbs}", f"--resource={plurals}")
        management.kubectl("create", "rolebinding", name, f"--role={name}", "--user=worker")
    until(lambda: management.request("GET", f"{_OBJECTS}/machines", user="worker").status == 200)


class Group:
    """A MachineDeployment with one Machine. Without `capacity`, its template says the size."""

    def __init__(self, kube, *, most, cluster=None, **capacity):
        self._kube, self.name = kube, f"md-{uuid.uuid4().hex[:8]}"
        self.cluster = cluster or f"{self.name}-cluster"
        self._path = f"{_OBJECTS}/machinedeployments/{self.name}"
        noted = {f"{_SIZE}min-size": "0", f"{_SIZE}max-size": str(most)}
        noted |= {_CAPACITY + key: amount for key, amount in capacity.items()}
        template = {"spec": {"infrastructureRef": {} if capacity else self._add_template()}}
        self._make(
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
        self._kube.create(
            {
                "apiVersion": f"{_INFRASTRUCTURE}/v1beta2",
                "kind": kind,
                "metadata": {"name": self.name, "namespace": "default"},
                "status": {"capacity": size, "nodeInfo": {"architecture": "arm64"}},
            }
        )
        return {"apiGroup": _INFRASTRUCTURE, "kind": kind, "name": self.name}

    def _make(self, kind, name, metadata, **spec):
        metadata = {"name": name, "namespace": "default", **metadata}
        spec["clusterName"] = self.cluster
        self._kube.create({"apiVersion": _CORE, "kind": kind, "metadata": metadata, "spec": spec})

    def add_machine(self, name):
        """Gives its provider id."""
        member = {"labels": {"cluster.x-k8s.io/deployment-name": self.name}}
        provider_id = f"metal://{self.name}-{name}"
        self._make("Machine", f"{self.name}-{name}", member, providerID=provider_id)
        return provider_id

    def change(self, changes):
        self._kube.patch(self._path, changes)

    def replicas(self):
        return self._kube.call("GET", self._path)["spec"]["replicas"]

    def doomed(self):
        ours = f"{_OBJECTS}/machines?labelSelector=cluster.x-k8s.io/deployment-name={self.name}"
        return [
            machine["metadata"]["name"].removeprefix(f"{self.name}-")
            for machine in self._kube.call("GET", ours)["items"]
            if "cluster.x-k8s.io/delete-machine" in machine["metadata"].get("annotations", {})
        ]

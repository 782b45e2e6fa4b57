"""A stand-in for Cluster API's controllers, which acts only when a test tells it to.

Its rules follow the packages machinedeployment and machineset of kubernetes-sigs/cluster-api:

- A rolling update has a surge of 1 and none unavailable. It grows the new MachineSet first, and
  then shrinks the old ones, the oldest first, as far as the available Machines allow.
- `spec.paused` stops a rollout, but not scaling. The annotation, or a paused Cluster, stops all.
- A MachineSet counts Machines that are being deleted, so a replacement comes after they have gone.
- It deletes those that are being deleted, then the marked, then those without a Node, then by name.
- A Machine's Node is deleted just before the Machine ends.

MachineSets are kept in memory, since fleetcrew may not read them. Each is named for its version.
"""

import itertools

from tests.support import objects
from tests.support.cluster_api import CORE, MARK

UNREGISTERED = "karpenter.sh/unregistered"


def joins(kube, name, provider_id, *taint_keys, **size):
    taints = [{"key": key, "effect": "NoExecute"} for key in (UNREGISTERED, *taint_keys)]
    kube.create(objects.node(name, spec={"providerID": provider_id, "taints": taints}, **size))


def _set_of(machine):
    return machine["labels"][f"{CORE}/set-name"]


class Controllers:
    def __init__(self, group, workload):
        self._group, self._workload = group, workload
        self._sets = {"v1.33.0": 1}
        self._names = (f"m{number:03}" for number in itertools.count(1))
        self._joined = {"first"}
        self.deleted = []

    def node_name(self, machine):
        return f"{self._group.name}-{machine}"

    def settle(self):
        """Until nothing is left to do."""
        while True:
            before = dict(self._sets), set(self._joined), list(self._group.machines())
            self.reconcile()
            self.boot()
            self.finish_deletions()
            if before == (self._sets, self._joined, list(self._group.machines())):
                return

    def reconcile(self):
        """One pass of the MachineDeployment's controller, and one of each MachineSet's."""
        deployment = self._group.read()
        spec, is_halted = deployment["spec"], self._is_halted(deployment)
        if not is_halted:
            self._size_sets(spec)
            for name, replicas in self._sets.items():
                self._size_machines(name, replicas)
        self._report(deployment, is_halted)

    def boot(self):
        for name in sorted(self._group.machines().keys() - self._joined):
            joins(self._workload, self.node_name(name), self._group.provider_id(name))
            self._joined.add(name)

    def finish_deletions(self):
        for name, machine in self._group.machines().items():
            if "deletionTimestamp" in machine:
                self._workload.request("DELETE", f"/api/v1/nodes/{self.node_name(name)}")
                ended = {"metadata": {"finalizers": None}}
                self._group.kube.patch(self._group.machine_path(name), ended)

    def delete(self, name):
        """As a MachineSet does, also to remediate a Machine that has failed its health check."""
        self._group.kube.call("DELETE", self._group.machine_path(name))
        self.deleted.append(name)

    def _is_halted(self, deployment):
        group = self._group
        cluster = group.kube.request("GET", f"{group.objects}/clusters/{group.cluster}").json()
        is_annotated = f"{CORE}/paused" in deployment["metadata"]["annotations"]
        return is_annotated or cluster.get("spec", {}).get("paused", False)

    def _size_sets(self, spec):
        sets, wanted, new = self._sets, spec["replicas"], spec["template"]["spec"]["version"]
        if spec.get("paused"):
            [active] = [name for name in sets if sets[name]] or [new]
            sets[active] = wanted
            return
        room = max(wanted + 1 - sum(sets.values()), 0)
        sets[new] = min(sets.get(new, 0) + room, wanted)
        available = [
            _set_of(machine)
            for name, machine in self._group.machines().items()
            if name in self._joined and "deletionTimestamp" not in machine
        ]
        spare = sum(min(available.count(name), sets[name]) for name in sets) - wanted
        for name in sets:
            if name != new and spare > 0:
                taken = min(sets[name], spare)
                sets[name], spare = sets[name] - taken, spare - taken

    def _size_machines(self, machine_set, replicas):
        own = {n: m for n, m in self._group.machines().items() if _set_of(m) == machine_set}
        for _ in range(replicas - len(own)):
            self._group.add_machine(next(self._names), machine_set)

        def claim_to_stay(name):
            is_marked = MARK in own[name].get("annotations", {})
            return "deletionTimestamp" not in own[name], not is_marked, name in self._joined, name

        for name in sorted(own, key=claim_to_stay)[: max(len(own) - replicas, 0)]:
            if "deletionTimestamp" not in own[name]:
                self.delete(name)

    def _report(self, deployment, is_halted):
        sets = [_set_of(machine) for machine in self._group.machines().values()]
        current = sets.count(deployment["spec"]["template"]["spec"]["version"])
        holds = {"Paused": is_halted, "RollingOut": current < len(sets)}
        conditions = {"conditions": [{"type": k, "status": str(v)} for k, v in holds.items()]}
        status = {"observedGeneration": deployment["metadata"]["generation"], "replicas": len(sets)}
        if self._group.version == "v1beta1":
            status |= {"updatedReplicas": current, "v1beta2": conditions}
        else:
            status |= {"upToDateReplicas": current, **conditions}
        self._group.kube.patch(f"{self._group.path}/status", {"status": status})

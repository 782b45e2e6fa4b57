"""A cluster in which each test has a pool, pods and a service of its own."""

import json
import uuid

from tests.support import objects
from tests.support.kube import write_kubeconfig
from tests.support.provision import instance_type, pool
from tests.support.web import FaultyProxy

POOL = "karpenter.sh/nodepool"
UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
_PODS = "/api/v1/namespaces/default/pods"


class Scene:
    def __init__(self, kube, folder, make_service):
        self.kube, self.folder, self._make_service = kube, folder, make_service
        self.name = f"t{uuid.uuid4().hex[:8]}"
        kube.kubeconfig(folder / "kubeconfig", user="worker")

    def configure(self, types=None, cluster=None, settings=None, **provider):
        types = types or [instance_type("small", 4, 1, zones="ab")]
        (self.folder / "catalog.json").write_text(json.dumps(types))
        entry = {"name": "east", "kubeconfig": "kubeconfig", "instanceTypes": "catalog.json"}
        quick = {"kind": "kwok", "sweepSeconds": 2, "batchLeaseSeconds": 4}
        entry |= {"allow": ["launch"], "provider": quick | provider} | (cluster or {})
        self.service = self._make_service(clusters=[entry], leaseSeconds=3, **settings or {})
        # Printing and applying a role takes longer than most tests, so it is kept while it serves.
        needs = (entry["provider"]["kind"], sorted(provider), cluster, settings)
        if getattr(self.kube, "role_serves", None) != needs:
            self.kube.grant_printed_role("--config", self.service.config, "--cluster", "east")
            self.kube.role_serves = needs

    def serve(self, types=None, workers=1, **options):
        self.configure(types, **options)
        self.service.start_gateway()
        self.workers = [self.service.start_worker("-c", 2) for _ in range(workers)]

    def behind_a_proxy(self, cleanup):
        proxy = cleanup(FaultyProxy(self.kube))
        login = {"token": self.kube.tokens["worker"]}
        write_kubeconfig(self.folder / "kubeconfig", proxy.url, login)
        return proxy

    def pool(self, opted_in="true", **spec):
        made = pool(self.name, **spec)
        made["metadata"]["annotations"] = {"fleetcrew.io/launch": opted_in}
        self.kube.create(made)

    def pod(self, name, on=None, cpu="3", **selector):
        spec = {"nodeSelector": {POOL: self.name, **selector}}
        return self.kube.create(objects.pod(f"{self.name}-{name}", on, spec=spec, cpu=cpu))[0]

    def stuck_pods(self, *names, **options):
        for name in names:
            self.pod(name, **options)
            status = {"status": {"conditions": [UNSCHEDULABLE]}}
            self.kube.patch(f"{_PODS}/{self.name}-{name}/status", status)

    def bind(self, name, node):
        binding = {"metadata": {"name": f"{self.name}-{name}"}, "target": {"name": node}}
        self.kube.call("POST", f"{_PODS}/{self.name}-{name}/binding", binding)

    def delete_pods(self):
        self.kube.call("DELETE", f"{_PODS}?gracePeriodSeconds=0")

    def submit(self):
        request = {"cluster": "east", "mode": "Launch"}
        return self.service.http("POST", "/v1/jobs/provision", json=request).json()

    def launch(self):
        ended = self.service.ended(self.submit())
        assert ended["state"] == "succeeded", ended
        return ended["result"]

    def nodes(self):
        return self.kube.call("GET", f"/api/v1/nodes?labelSelector={POOL}={self.name}")["items"]

    def actions(self):
        return [a["outcome"] for a in self.service.http("GET", "/v1/actions").json()["actions"]]

    def clear(self):
        """Nodes too, since the next test's sweep would adopt them."""
        for path in ("/apis/karpenter.sh/v1/nodepools", _PODS, "/api/v1/nodes"):
            self.kube.call("DELETE", f"{path}?gracePeriodSeconds=0")

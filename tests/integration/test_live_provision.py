"""Plans from a real kube-apiserver, with only the role that `rbac` prints."""

import json

from tests.support import processes
from tests.support.launching import UNSCHEDULABLE
from tests.support.objects import pod
from tests.support.provision import instance_type, pool


def test_only_pods_that_the_scheduler_gave_up_on_get_nodes(kube, tmp_path, make_service):
    kube.grant_printed_role()
    kube.create(pod("stuck", cpu="3"), pod("fresh", cpu="3"))
    stuck = "/api/v1/namespaces/default/pods/stuck/status"
    kube.patch(stuck, {"status": {"conditions": [UNSCHEDULABLE]}})
    catalog, config = tmp_path / "catalog.json", kube.kubeconfig(tmp_path / "kubeconfig")
    catalog.write_text(json.dumps([instance_type("small", 4, 0.5)]))
    cluster = {"name": "live", "kubeconfig": str(config), "instanceTypes": str(catalog)}
    service = make_service(clusters=[cluster | {"allow": ["launch"]}])
    service.start_gateway()
    service.start_worker()

    def job(**fields):
        request = {"cluster": "live", **fields}
        return service.http("POST", "/v1/jobs/provision?wait=60", json=request).json()

    assert [entry["reason"] for entry in job()["result"]["unschedulable"]] == ["NoNodePool"]
    kube.define("karpenter.sh/v1", "NodePool", namespaced=False)
    kube.create(pool())
    assert [new["pods"] for new in job()["result"]["nodes"]] == [["default/stuck"]]
    assert job(mode="Launch")["error"]["code"] == "InvalidRequest", "it has no provider"
    saved = processes.fleetcrew("snapshot", "--kubeconfig", config).stdout
    arguments = ("provision", "--snapshot", "-", "--instance-types", catalog, "-o", "json")
    shown = processes.fleetcrew(*arguments, stdin=saved.encode())
    assert json.loads(shown.stdout)["totalPrice"] == 1, "in a snapshot both pods are pending"

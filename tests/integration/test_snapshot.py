"""`snapshot` of a real kube-apiserver, and what a role from the first release still serves."""

import json

import pytest
import yaml

import fleetcrew
from tests.support import format_one, numa, processes
from tests.support.kube import write_kubeconfig
from tests.support.objects import pod
from tests.support.placing import app, host
from tests.support.provision import pool
from tests.support.waiting import until
from tests.support.web import Answer, FaultyProxy

PODS = 510
DEFAULTS = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "1"}}]}


@pytest.fixture(scope="module", autouse=True)
def _populated(kube):
    kube.grant_printed_role()
    kube.kubectl("apply", "-f", format_one.FOLDER / "role.yaml")
    kube.kubectl(
        "create", "clusterrolebinding", "old", "--clusterrole=fleetcrew", "--user=stranger"
    )
    until(lambda: kube.request("GET", "/api/v1/nodes", user="stranger").status == 200)
    kube.create(host("a"), *(pod(f"p{n}", "elsewhere") for n in range(PODS)))
    metadata = {"name": "defaults", "namespace": "default"}
    kube.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": DEFAULTS})


def saved(kubeconfig, *flags):
    return processes.fleetcrew("snapshot", "--kubeconfig", kubeconfig, *flags)


def test_a_snapshot_holds_what_admission_reads_in_either_format(kube, tmp_path):
    config = kube.kubeconfig(tmp_path / "kubeconfig")

    as_json = json.loads(saved(config).stdout)

    assert yaml.load(saved(config, "-o", "yaml").stdout, yaml.CSafeLoader) == as_json
    result = fleetcrew.run("fit", {"objects": [as_json], "workload": app(9)})
    assert (result["onExistingNodes"], result["warnings"]) == (4, [])


def test_a_list_that_starts_again_is_saved_once_and_one_that_fails_saves_nothing(kube, tmp_path):
    with FaultyProxy(kube) as proxy:
        config = write_kubeconfig(tmp_path / "proxied", proxy.url, {"token": kube.tokens["worker"]})
        answers = [Answer(410, {"kind": "Status", "reason": "Expired"})]
        proxy.fault = lambda asked: "continue=" in asked.path and bool(answers) and answers.pop()
        whole = json.loads(saved(config).stdout)
        answers.append(Answer(404, b""))
        failed = saved(config)

    assert sum(item["kind"] == "Pod" for item in whole["items"]) == PODS
    assert (failed.returncode, failed.stdout) == (1, "")


def test_the_first_releases_role_serves_every_job_and_is_warned_of(kube, tmp_path, monkeypatch):
    config = kube.kubeconfig(tmp_path / "kubeconfig", "stranger")
    monkeypatch.setenv("KUBECONFIG", str(config))

    def run(kind, **request):
        return fleetcrew.run(kind, {"cluster": "test", **request})

    kube.define("karpenter.sh/v1", "NodePool", namespaced=False)
    kube.define("karpenter.k8s.aws/v1", "EC2NodeClass", namespaced=False)
    kube.create(pool(template={"spec": {"nodeClassRef": {"kind": "EC2NodeClass", "name": "a"}}}))
    results = [
        run("fit", workload=app(9, {"priorityClassName": "high", "runtimeClassName": "vm"})),
        run("estimate", workload=app(9)),
        run("provision", instanceTypes=[]),
        run("hints", pod=numa.pod(1)),
    ]
    snapshot = saved(config)

    assert results[0]["onExistingNodes"] == 9
    for result in results:
        assert any("limitranges" in w and "`fleetcrew rbac`" in w for w in result["warnings"])
    assert any("ec2nodeclasses" in warning for warning in results[2]["warnings"])
    assert "EC2NodeClass is left out" in snapshot.stderr
    assert run("status")["nodeSummary"]["totalNum"] == 1
    assert (snapshot.returncode, "LimitRange is left out" in snapshot.stderr) == (0, True)

"""usage on a real API server whose nodes look like EKS's, with nothing but a kubeconfig."""

import json
import re
import threading

import pytest
from click.testing import CliRunner

from fleetcrew import cli
from fleetcrew.kube import quantity
from tests.support import memory
from tests.support.kube import write_kubeconfig
from tests.support.objects import container, deployment, node, pod
from tests.support.processes import ROOT
from tests.support.waiting import until
from tests.support.web import Answer, FaultyProxy

GPU = "nvidia.com/gpu"


def eks_node(name, group, instance_type, capacity_type, **more):
    labels = {
        "eks.amazonaws.com/nodegroup": group,
        "eks.amazonaws.com/capacityType": capacity_type,
        "node.kubernetes.io/instance-type": instance_type,
        "topology.kubernetes.io/region": "us-east-1",
        "topology.kubernetes.io/zone": "us-east-1a",
    }
    made = node(name, labels=labels, spec={"providerID": f"aws:///us-east-1a/i-{name}"}, **more)
    status = made["status"]
    status["allocatable"] = status["capacity"] | {"cpu": "3920m", "memory": "14992392Ki"}
    return made


def owned(item, kind, name, **labels):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    return item | {"metadata": item["metadata"] | {"ownerReferences": [owner], "labels": labels}}


@pytest.fixture(scope="module", autouse=True)
def _populated(kube):
    """The worker's user has the role of the first release."""
    kube.kubectl("apply", "-f", str(ROOT / "tests/fixtures/format-1/role.yaml"))
    kube.kubectl("create", "clusterrolebinding", "old", "--clusterrole=fleetcrew", "--user=worker")
    sandbox = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "kata"}
    sandbox |= {
        "metadata": {"name": "kata"},
        "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}},
    }
    replica_set = deployment("canary", 0) | {"kind": "ReplicaSet"}
    replica_set["metadata"]["namespace"] = "default"
    replica_set["spec"]["selector"] = {"matchLabels": {"app": "canary"}}
    replica_set["spec"]["template"]["metadata"] = {"labels": {"app": "canary"}}
    kube.create(
        sandbox,
        owned(replica_set, "Deployment", "adopter"),
        eks_node("a", "general", "m5.xlarge", "ON_DEMAND"),
        eks_node("b", "gpu", "g4dn.xlarge", "SPOT", **{GPU: "1"}),
    )
    init = [
        container("mesh", sidecar=True, cpu="300m", memory="64Mi"),
        container("migrate", cpu="1", memory="100M"),
    ]
    meshed = pod("web-7c9f-x", "a", spec={"initContainers": init}, cpu="100m", memory="1Gi")
    kube.create(
        owned(meshed, "ReplicaSet", "web-7c9f", **{"pod-template-hash": "7c9f"}),
        owned(pod("canary-x", "a"), "ReplicaSet", "canary"),
        pod("sandboxed", "a", spec={"runtimeClassName": "kata"}, cpu="500m", memory="1G"),
        pod("train", "b", spec={"containers": [container(limits={"cpu": "5", GPU: "1"})]}),
        pod("done", "b", cpu="1"),
        pod("waits", cpu="1"),
    )
    kube.patch("/api/v1/namespaces/default/pods/done/status", {"status": {"phase": "Succeeded"}})
    until(lambda: kube.request("GET", "/api/v1/nodes", user="worker").status == 200)


@pytest.fixture
def usage(kube, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def usage(line, kubeconfig=None):
        path = kubeconfig or kube.kubeconfig(tmp_path / "worker")
        done = CliRunner().invoke(cli.main, ["usage", *line.split()], env={"KUBECONFIG": str(path)})
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "json" in line else done.stdout

    return usage


def test_a_kubeconfig_is_enough_for_prices_which_are_marked_as_estimates(usage):
    table = usage("--by nodeGroup")

    assert "an estimated 0." in table
    assert re.search(r"^general .* ~0\.1976$", table, re.MULTILINE)
    assert "Prices are in USD" in table
    assert "install metrics-server" in table


def test_each_node_agrees_with_kubectl_describe(kube, usage):
    rows, table = usage("--by node -o json")["rows"], usage("--by node")

    assert {row["name"]: row["requested"]["cpu"] for row in rows} == {"a": "2050m", "b": "5"}
    for row in rows:
        described = kube.kubectl("describe", "node", row["name"])
        allocated = described.partition("Allocated resources:")[2]
        amounts = re.findall(rf"^  (cpu|memory|{GPU}) +(\S+)", allocated, re.MULTILINE)
        percents = re.findall(r"^  (?:cpu|memory) +\S+ \((\d+%)\)", allocated, re.MULTILINE)
        [line] = [each for each in table.splitlines() if each.startswith(f"{row['name']} ")]

        assert {name: quantity.parse(text).nanos for name, text in amounts if text != "0"} == {
            name: quantity.parse(text).nanos for name, text in row["requested"].items()
        }
        assert f"({row['pods']} in total)" in described
        assert re.findall(r"\d+%", line)[:2] == percents


def test_an_old_role_names_workloads_by_convention_and_a_new_one_by_their_owners(kube, usage):
    def names(kubeconfig=None):
        return {row["name"] for row in usage("--by workload -o json", kubeconfig)["rows"]}

    both = {"default/Deployment/web", "default/Pod/sandboxed", "default/Pod/train"}

    assert names() == both | {"default/ReplicaSet/canary"}
    assert names(kube.admin_kubeconfig) == both | {"default/Deployment/adopter"}


def test_a_metrics_api_that_fails_costs_only_used(kube, usage, tmp_path, cleanup):
    kube.define(memory.METRICS, "NodeMetrics", namespaced=False)
    used = {"cpu": "1500m", "memory": "2Gi"}
    named = {"apiVersion": memory.METRICS, "kind": "NodeMetrics", "metadata": {"name": "a"}}
    kube.create(named | {"usage": used})
    proxy, has_ended = cleanup(FaultyProxy(kube)), threading.Event()
    kubeconfig = write_kubeconfig(tmp_path / "proxied", proxy.url, {"token": kube.tokens["worker"]})

    def with_metrics(answer, flags=""):
        proxy.fault = lambda asked: answer() if f"{memory.METRICS}/nodes" in asked.path else False
        return usage(f"--by node -o json {flags}", kubeconfig)

    def silence():
        has_ended.wait()

    whole = with_metrics(lambda: False)
    failed = [with_metrics(lambda: Answer(403)), with_metrics(lambda: Answer(503))]
    failed.append(with_metrics(silence, "--request-timeout 5s"))
    has_ended.set()

    assert {row["name"]: row["used"] for row in whole["rows"]} == {"a": used, "b": None}
    for result in failed:
        assert result["rows"] == [row | {"used": None} for row in whole["rows"]]
        assert any("`used` is not known" in warning for warning in result["warnings"])

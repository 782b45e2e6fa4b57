"""Eviction with the real Alertmanager and the real Prometheus, set up from our examples."""

import json

import pytest
import urllib3
import yaml

import fleetcrew
from fleetcrew.stack.supervisor import free_port
from tests.support import hot_node, memory
from tests.support.hot_node import HotNode
from tests.support.kube import KubeApi
from tests.support.memory import GIB, names, reasons
from tests.support.processes import ROOT, Process
from tests.support.service import answers
from tests.support.waiting import until
from tests.support.web import Answer, WebServer


@pytest.fixture
def kube(tmp_path_factory):
    """One server a test, since each serves other metrics."""
    with KubeApi(tmp_path_factory.mktemp("kube")) as api:
        hot_node.prepare(api, metrics=False)
        yield api


@pytest.fixture
def plan(kube, tmp_path, monkeypatch):
    def plan(hot, **cluster):
        cluster |= {"name": "east", "kubeconfig": str(kube.kubeconfig(tmp_path / "kubeconfig"))}
        (tmp_path / "settings.json").write_text(json.dumps({"clusters": [cluster]}))
        monkeypatch.setenv("FLEETCREW_CONFIG", str(tmp_path / "settings.json"))
        return fleetcrew.run("evict", hot.request("Plan"))["nodes"][0]

    return plan


def test_prometheus_supplies_samples_and_fires_our_alert(kube, tmp_path, cleanup, plan):
    hot = HotNode(kube, metrics=False)
    kube.patch(
        f"/api/v1/nodes/{hot.name}/status",
        {"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}},
    )
    series = [
        f"node_memory_MemTotal_bytes {100 * GIB}",
        f"node_memory_MemAvailable_bytes {5 * GIB}",
    ]
    parts = [
        ("large", "", 12),
        ("large", "POD", 50),
        ("large", "a", 5),
        ("large", "a", 4),
        ("large", "b", 7),
        ("medium", "a", 11),
    ]
    series += [
        f'container_memory_working_set_bytes{{namespace="{hot.name}",pod="{pod}",'
        f'container="{name}",id="{number}"}} {used * GIB}'
        for number, (pod, name, used) in enumerate(parts)
    ]
    series += [
        'node_cpu_seconds_total{cpu="0",mode="user"} 7',
        f'container_cpu_usage_seconds_total{{namespace="{hot.name}",pod="large",container="a"}} 7',
    ]
    exporter = cleanup(WebServer(lambda _: Answer(200, "\n".join([*series, ""]).encode())))
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ROOT / "config/prometheus-rules.yaml")],
        "scrape_configs": [
            {
                "job_name": "node",
                "static_configs": [{"targets": [exporter.url.removeprefix("http://")]}],
            }
        ],
    }
    (tmp_path / "prometheus.json").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        hot_node.program("prometheus"),
        "--config.file=prometheus.json",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    source = {"source": "prometheus", "url": f"http://{address}"}
    assert "Prometheus gave no samples" in plan(hot, metrics=source)["message"]
    cleanup(Process(command, tmp_path / "prometheus.log", cwd=tmp_path))
    until(lambda: answers(f"http://{address}/-/ready"))

    [alert] = until(
        lambda: urllib3.request("GET", f"http://{address}/api/v1/alerts").json()["data"]["alerts"]
    )
    node = plan(hot, metrics=source)

    assert alert["labels"]["alertname"] == "NodeMemoryHot"
    assert (node["usedBytes"], node["bytesReleased"], names(node["victims"])) == (
        95 * GIB,
        12 * GIB,
        ["large"],
    )
    assert reasons(node) == {"medium": "NotNeeded", "small": "PodsWithoutMetrics"}

    def used(**request):
        rows = fleetcrew.run("usage", {"cluster": "east", **request})["rows"]
        return next(row["used"] for row in rows if row["name"] == hot.name)

    until(lambda: "cpu" in used(by="node"))  # a rate needs two scrapes
    assert used(by="node") == {"cpu": "0", "memory": "95Gi"}
    assert used(namespace=hot.name) == {"cpu": "0", "memory": "23Gi"}
    twice = 'up or label_replace(up, "copy", "2", "", "")'
    for changes, outcome in (
        ({"nodeQuery": twice}, "NoNodeMetrics"),
        ({"nodeQuery": "0 * node_memory_MemTotal_bytes / 0"}, "NoNodeMetrics"),
        ({"podQuery": "sum("}, "NoNodeMetrics"),
        ({"nodeTimeQuery": "timestamp(node_memory_MemTotal_bytes) - 200"}, "StaleMetrics"),
    ):
        assert plan(hot, metrics=source | changes)["outcome"] == outcome


def test_without_the_metrics_api_koordinator_supplies_samples_and_policy(kube, plan):
    hot, version = HotNode(kube, metrics=False), "slo.koordinator.sh/v1alpha1"
    with pytest.raises(fleetcrew.JobError, match="serves neither") as failure:
        plan(hot)
    assert failure.value.code == "Unsupported"
    for kind in ("NodeMetric", "NodeSLO"):
        kube.define(version, kind, namespaced=False)
    status = {
        "updateTime": hot.now(),
        "nodeMetric": {"nodeUsage": {"resources": {"memory": "95Gi"}}},
        "podsMetric": [
            {"namespace": hot.name, "name": "small", "podUsage": {"resources": {"memory": "10Gi"}}}
        ],
    }
    named = {"apiVersion": version, "metadata": {"name": hot.name}}

    kube.create(named | {"kind": "NodeMetric", "status": status})
    assert names(plan(hot)["victims"]) == ["small"]

    kube.create(named | {"kind": "NodeSLO", "spec": {}})
    assert set(reasons(plan(hot)).values()) == {"NotBestEffort"}


def test_an_alert_through_alertmanager_evicts_the_right_pod(kube, tmp_path, cleanup, make_service):
    kube.define(memory.METRICS, "NodeMetrics", namespaced=False)
    kube.define(memory.METRICS, "PodMetrics")
    hot = HotNode(kube)
    hot.add_budget("large")
    kube.create(*memory.node("landing-place", 10, hot.now()))
    [rule] = yaml.safe_load((ROOT / "config/fleetcrew.yaml").read_text())["rules"]
    rule["request"]["mode"] = "Evict"
    (tmp_path / "alerts.token").write_text("alerts-secret\n")
    service = make_service(
        clusters=[
            {
                "name": "east",
                "kubeconfig": str(kube.kubeconfig(tmp_path / "kubeconfig")),
                "allow": ["evict"],
            }
        ],
        tokens=[{"name": "alerts", "tokenFile": "alerts.token", "scopes": ["trigger"]}],
        rules=[rule],
    )
    service.start_gateway()
    worker = service.start_worker()
    example = (ROOT / "config/alertmanager.yaml").read_text()
    example = example.replace("http://fleetcrew.example:8080", service.url)
    (tmp_path / "alertmanager.yaml").write_text(
        example.replace("/etc/alertmanager/fleetcrew", f"{tmp_path}/alerts")
    )
    address = f"127.0.0.1:{free_port()}"
    command = [
        hot_node.program("prometheus-alertmanager"),
        "--config.file=alertmanager.yaml",
        "--storage.path=data",
    ]
    command += [f"--web.listen-address={address}", "--cluster.listen-address="]
    cleanup(Process(command, tmp_path / "alertmanager.log", cwd=tmp_path))
    until(lambda: answers(f"http://{address}/-/ready"))

    alert = {"labels": {"alertname": "NodeMemoryHot", "instance": f"{hot.name}:9100"}}
    assert urllib3.request("POST", f"http://{address}/api/v2/alerts", json=[alert]).status == 200

    [job] = until(lambda: service.http("GET", "/v1/jobs").json()["jobs"])
    [node] = service.ended(job)["result"]["nodes"]
    assert (hot.evicted(), reasons(node)) == (
        ["medium"],
        {"large": "DisruptionBudget", "small": "NotNeeded"},
    )
    assert hot.events() == [("medium", "evictPodSuccess")]
    [entry] = service.http("GET", "/v1/actions").json()["actions"]
    assert (entry["job"], entry["by"], entry["outcome"]) == (job["id"], "rule:hot", "Evicted")
    assert entry["object"]["uid"] == node["victims"][0]["uid"]
    assert entry["object"]["uid"] in worker.log

"""status and estimate against a real kube-apiserver, with only the role that `rbac` prints."""

import base64
import json
import re
import socket
import sys
import time

import pytest
from kubernetes.config import incluster_config

import fleetcrew
from fleetcrew.kube import quantity
from fleetcrew.stack.supervisor import free_port
from tests.support import processes
from tests.support.kube import write_kubeconfig
from tests.support.objects import container, node, pod, split_at
from tests.support.waiting import until
from tests.support.web import Answer, FaultyProxy, WebServer

PODS = 620
SUMS = ("nodeSummary", "resourceSummary", "ungradedNodes")


@pytest.fixture(scope="module", autouse=True)
def _populated(kube):
    kube.grant_printed_role()
    kube.create(*(node(name, cpu="64", memory="256Gi", pods="400") for name in "ab"))
    kube.create(
        *(pod(f"p{n}", "ab"[n % 2], cpu=f"{n % 7}0m", memory="50M") for n in range(PODS - 1))
    )
    init = [
        container("mesh", sidecar=True, cpu="300m"),
        container("migrate", cpu="2", memory="1Gi"),
    ]
    app = container(cpu="100m") | {"env": [{"name": "KEY", "value": "s3cret"}], "args": ["s3cret"]}
    meshed = pod("meshed", "a", spec={"initContainers": init, "containers": [app]})
    kube.kubectl("apply", "-f", "-", stdin=json.dumps(meshed))
    kube.create(pod("waits", cpu="1"), pod("done", "a", cpu="9"))
    kube.patch("/api/v1/namespaces/default/pods/done/status", {"status": {"phase": "Succeeded"}})
    kube.kubectl("create", "namespace", "shop")
    kube.kubectl("create", "quota", "compute", "--namespace=shop", "--hard=requests.cpu=5")


@pytest.fixture
def use(tmp_path, monkeypatch):
    """Makes a cluster the one that `status()` asks."""

    def use(kubeconfig=None, cluster=None, **settings):
        entry = {"name": "live", **(cluster or {"kubeconfig": str(kubeconfig)})}
        (tmp_path / "settings.json").write_text(json.dumps({"clusters": [entry], **settings}))
        monkeypatch.setenv("FLEETCREW_CONFIG", str(tmp_path / "settings.json"))

    return use


@pytest.fixture
def proxy(kube, tmp_path, use):
    with FaultyProxy(kube) as proxy:
        login = {"token": kube.tokens["worker"]}
        proxy.kubeconfig = write_kubeconfig(tmp_path / "proxied", proxy.url, login)
        use(proxy.kubeconfig)
        yield proxy


def status():
    return fleetcrew.run("status", {"cluster": "live"})


def pods_counted(result):
    return int(result["resourceSummary"]["allocated"]["pods"])


def condition(result, name="Ready"):
    return next(entry for entry in result["conditions"] if entry["type"] == name)


def assert_not_ready(reason, message):
    result = status()
    known = {"observedReady", "observedFault", "conditions"}
    assert result.keys() == known, "unknown numbers must be absent"
    assert (result["observedReady"], condition(result)["status"]) == (False, "False")
    assert condition(result)["reason"] == reason
    assert re.search(message, condition(result)["message"])
    assert_unavailable("estimate", message)


def assert_unavailable(kind, message):
    with pytest.raises(fleetcrew.JobError, match=message) as failure:
        fleetcrew.run(kind, {"cluster": "live"})
    assert failure.value.code == "ClusterUnavailable"


def plugin(tmp_path, source):
    (tmp_path / "plugin.py").write_text(f"import json, pathlib, sys, time\n{source}")
    version = "client.authentication.k8s.io/v1"
    return {
        "exec": {
            "apiVersion": version,
            "command": sys.executable,
            "args": [str(tmp_path / "plugin.py")],
        }
    }


def test_every_door_agrees_with_a_snapshot_and_with_kubectl(kube, tmp_path, make_service):
    config = kube.kubeconfig(tmp_path / "kubeconfig")
    service = make_service(clusters=[{"name": "live", "kubeconfig": str(config)}])
    service.start_gateway()
    service.start_worker()

    live = service.http("POST", "/v1/jobs/status?wait=60", json={"cluster": "live"}).json()[
        "result"
    ]

    sums = {key: live[key] for key in SUMS}
    assert pods_counted(live) == PODS
    assert live["resourceSummary"]["allocating"] == {"cpu": "1", "pods": "1"}
    saved_by_us = processes.fleetcrew("snapshot", "--kubeconfig", config).stdout
    for saved in (saved_by_us, kube.kubectl("get", "nodes,pods", "-A", "-o", "yaml")):
        shown = processes.fleetcrew("status", "--snapshot", "-", "-o", "json", stdin=saved.encode())
        assert json.loads(shown.stdout) == sums
    assert "s3cret" not in saved_by_us
    stock = service.stock_celery().send_task("fleetcrew.status", [{"cluster": "live"}]).get(60)
    assert stock | {"collectedAt": ""} == live | {"collectedAt": ""}
    described = kube.kubectl("describe", "nodes")
    for resource in ("cpu", "memory"):
        per_node = re.findall(rf"^  {resource} +(\S+) \(\d+%\)", described, re.MULTILINE)
        total = quantity.total(map(quantity.parse, per_node)).nanos
        assert total == quantity.parse(live["resourceSummary"]["allocated"][resource]).nanos


def test_a_live_result_has_version_discovery_and_conditions(kube, tmp_path, use):
    use(kube.kubeconfig(tmp_path / "kubeconfig"))

    result = status()

    assert result["observedReady"] is True
    assert result["kubernetesVersion"].startswith("v1.34")
    assert [c["reason"] for c in result["conditions"]] == ["ClusterReady", "Complete"]
    served = {entry["groupVersion"]: entry["resources"] for entry in result["apiEnablements"]}
    assert list(served) == sorted(served)
    assert {"name": "deployments", "kind": "Deployment"} in served["apps/v1"]


def test_estimate_reads_the_live_quota(kube, tmp_path, use):
    use(kube.kubeconfig(tmp_path / "kubeconfig"))
    wanted = {"resourceRequest": {"cpu": "2"}, "namespace": "shop"}

    result = fleetcrew.run("estimate", {"cluster": "live", "replicaRequirements": wanted})

    assert (result["maxReplicas"], result["nodeReplicas"]) == (2, 53)


def test_lists_are_paged_filtered_and_compressed(proxy):
    assert pods_counted(status()) == PODS

    pages = [asked for asked in proxy.asked if asked.path.startswith("/api/v1/pods")]
    assert ["continue=" in page.path for page in pages] == [False, True]
    assert all("limit=500" in page.path and "fieldSelector=" in page.path for page in pages)
    assert proxy.forward(pages[0]).headers["Content-Encoding"] == "gzip"


def test_an_expired_list_starts_again_and_counts_nothing_twice(proxy):
    gone = Answer(410, {"kind": "Status", "reason": "Expired", "metadata": {"continue": "bait"}})
    answers = [gone] * 3
    proxy.fault = lambda asked: "continue=" in asked.path and bool(answers) and answers.pop()

    assert pods_counted(status()) == PODS
    assert not any("bait" in asked.path for asked in proxy.asked)

    answers += [gone] * 4
    assert_unavailable("status", "expired")


def test_a_throttled_page_is_asked_for_again_after_the_wait(proxy):
    asked_at = []

    def throttle_once(asked):
        if "continue=" in asked.path:
            asked_at.append(time.monotonic())
            return len(asked_at) == 1 and Answer(429, b"Too many requests", {"Retry-After": 1})
        return False

    proxy.fault = throttle_once

    assert pods_counted(status()) == PODS
    assert asked_at[1] - asked_at[0] >= 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Answer(429, b"slow down", {"Retry-After": 9999}), "429: slow down"),
        (Answer(503, b"no upstream"), "503: no upstream"),
        (Answer(404, b""), "404"),
        (Answer(200, b"<html>Sign in</html>"), "no Kubernetes list"),
        (Answer(200, {}), "no Kubernetes list"),
        (None, "failed"),
    ],
)
def test_a_list_that_fails_midway_fails_the_job(proxy, answer, message):
    proxy.fault = lambda asked: "continue=" in asked.path and answer

    assert_unavailable("status", message)


def test_an_older_server_is_probed_and_discovered_the_older_way(proxy):
    expected = status()["apiEnablements"]

    def older(asked):
        if asked.path in ("/api", "/apis"):
            asked.headers.replace_header("Accept", "application/json")
        return asked.path == "/readyz" and Answer(404)

    proxy.fault = older

    assert status()["apiEnablements"] == expected
    assert any(asked.path == "/apis/apps/v1" for asked in proxy.asked)


def test_a_broken_aggregated_api_makes_discovery_partial(kube, tmp_path, use):
    use(kube.kubeconfig(tmp_path / "kubeconfig"))
    spec = {
        "group": "broken.example",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
    }
    kube.create(
        {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": "v1.broken.example"},
            "spec": spec | {"service": {"namespace": "default", "name": "absent"}},
        }
    )
    try:
        until(lambda: condition(status(), "CompleteAPIEnablements")["reason"] == "Partial")
        assert "broken.example" not in json.dumps(status()["apiEnablements"])
    finally:
        kube.kubectl("delete", "apiservice", "v1.broken.example")
        until(lambda: condition(status(), "CompleteAPIEnablements")["reason"] == "Complete")


def test_a_missing_permission_fails_the_job_and_names_the_remedy(kube, tmp_path, use):
    use(kube.kubeconfig(tmp_path / "kubeconfig", "stranger"))

    assert_unavailable("status", "403.*fleetcrew rbac")


def test_impersonation_in_a_kubeconfig_is_obeyed(kube, tmp_path, use):
    use(kube.kubeconfig(tmp_path / "kubeconfig", {"token": kube.tokens["admin"], "as": "stranger"}))

    assert_unavailable("status", "403.*stranger")


def test_a_closed_port_is_not_reachable(tmp_path, use):
    use(write_kubeconfig(tmp_path / "kubeconfig", f"https://127.0.0.1:{free_port()}", {}))

    assert_not_ready("ClusterNotReachable", "refused")


def test_a_silent_server_is_not_reachable(tmp_path, use):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        use(write_kubeconfig(tmp_path / "kubeconfig", url, {}), requestTimeoutSeconds=0.5)

        assert_not_ready("ClusterNotReachable", "no answer")


def test_an_unknown_certificate_is_not_reachable(kube, tmp_path, use):
    use(write_kubeconfig(tmp_path / "kubeconfig", kube.url, {"token": kube.tokens["worker"]}))

    assert_not_ready("ClusterNotReachable", "CERTIFICATE_VERIFY_FAILED")


def test_a_server_that_answers_500_is_not_ready(tmp_path, use):
    with WebServer(lambda _: Answer(500, b"[+]ping ok\n[-]etcd failed")) as server:
        use(write_kubeconfig(tmp_path / "kubeconfig", server.url, {}))

        assert_not_ready("ClusterNotReady", r"500: \[-\]etcd failed")


def test_an_auth_provider_without_a_token_is_no_anonymous_call(kube, tmp_path, use):
    use(kube.kubeconfig(tmp_path / "kubeconfig", {"auth-provider": {"name": "azure"}}))

    assert_not_ready("StatusCollectionFailed", "auth-provider")


def test_a_password_in_a_servers_url_is_in_no_message(tmp_path, use):
    use(write_kubeconfig(tmp_path / "kubeconfig", f"https://a:hunter2@127.0.0.1:{free_port()}", {}))

    assert_not_ready("ClusterNotReachable", "to https://127.0.0.1:")


def test_an_expired_login_says_so(kube, tmp_path, use):
    use(kube.kubeconfig(tmp_path / "kubeconfig", {"token": "expired"}))

    assert_not_ready("StatusCollectionFailed", "401.*log in again")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sys.exit('session expired')", "exited with 1: 'session expired'"),
        ("print('{}')", "printed no ExecCredential"),
        ("time.sleep(600)", "gave nothing in 3 s"),
    ],
)
def test_a_failed_exec_plugin_is_an_error_and_no_anonymous_call(
    kube, tmp_path, use, source, message
):
    use(kube.kubeconfig(tmp_path / "kubeconfig", plugin(tmp_path, source)), requestTimeoutSeconds=3)

    assert_not_ready("StatusCollectionFailed", message)


def test_an_exec_plugin_runs_again_only_when_its_token_is_rejected(kube, tmp_path, use):
    source = f"""
runs = pathlib.Path(__file__).with_name("runs")
token = {kube.tokens["worker"]!r} if runs.exists() else "revoked"
runs.open("a").write("x")
print(json.dumps({{"status": {{"token": token}}}}))
"""
    use(kube.kubeconfig(tmp_path / "kubeconfig", plugin(tmp_path, source)))

    assert pods_counted(status()) == pods_counted(status()) == PODS
    assert (tmp_path / "runs").read_text() == "xx"


@pytest.mark.parametrize("from_plugin", [False, True])
def test_a_client_certificate_logs_in(kube, tmp_path, use, from_plugin):
    issued = kube.authority.issue_cert("worker.example", common_name="worker")
    certificate, key = issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()
    login = {
        "client-certificate-data": base64.b64encode(certificate).decode(),
        "client-key-data": base64.b64encode(key).decode(),
    }
    if from_plugin:
        given = {"clientCertificateData": certificate.decode(), "clientKeyData": key.decode()}
        login = plugin(tmp_path, f"print(json.dumps({{'status': {given!r}}}))")
    use(kube.kubeconfig(tmp_path / "kubeconfig", login))

    assert pods_counted(status()) == PODS


def test_an_in_cluster_token_is_read_again_when_it_is_rotated(kube, tmp_path, use, monkeypatch):
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(kube.ca_file))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", kube.url.rpartition(":")[2])
    use(cluster={"inCluster": True})
    (tmp_path / "token").write_text("expired")
    assert status()["observedReady"] is False

    (tmp_path / "token").write_text(kube.tokens["worker"] + "\n")

    assert pods_counted(status()) == PODS


def test_workers_share_thresholds_and_last_known_values(proxy, make_service):
    service = make_service(
        clusters=[{"name": "live", "kubeconfig": str(proxy.kubeconfig)}],
        readyFailureThresholdSeconds=2,
        readySuccessThresholdSeconds=0,
    )
    service.start_gateway()
    first_worker = service.start_worker()

    def ask(**fields):
        return service.client.run("status", {"cluster": "live", **fields})

    healthy = ask()
    assert len(ask(resourceModels=split_at(2))["resourceSummary"]["allocatableModelings"]) == 2
    first_worker.stop()
    service.start_worker()
    proxy.fault = lambda asked: None

    unreachable = ask()
    assert unreachable.pop("observedFault")["reason"] == "ClusterNotReachable"
    assert unreachable == healthy | {"observedReady": False}
    until(lambda: condition(ask())["status"] == "False")
    [row] = service.http("GET", "/v1/clusters").json()["clusters"]
    assert row["status"]["resourceSummary"] == healthy["resourceSummary"]
    assert row["ageSeconds"] >= 2
    assert "allocatableModelings" not in ask(resourceModels=split_at(2))["resourceSummary"]
    shown = service.cli("status", "--cluster", "live")
    assert (shown.returncode, "last known" in shown.stdout) == (1, True)

    proxy.fault = lambda asked: asked.path in ("/version", "/api", "/apis") and Answer(403)
    back = ask()
    assert [entry["reason"] for entry in back["conditions"]] == ["ClusterReady", "Empty"]
    assert back["kubernetesVersion"] == healthy["kubernetesVersion"]
    assert back["apiEnablements"] == healthy["apiEnablements"]

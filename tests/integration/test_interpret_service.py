import base64
import json
import re
from collections import Counter

import jsonpatch
import pytest
import trustme
import urllib3
import yaml

import fleetcrew
from tests.support import scripts
from tests.support.objects import deployment
from tests.support.processes import FLEETCREW, ROOT
from tests.support.service import Service
from tests.support.waiting import until
from tests.support.witness import Witness

POOL = yaml.safe_load((ROOT / "config/examples/workerpool.yaml").read_text())
INTERPRETERS = [str(ROOT / "config/interpreters")]


def context(operation, subject=POOL, **fields):
    request = {
        "uid": "u1",
        "name": "n",
        "operation": operation,
        "object": subject,
        "replicas": 0,
        **fields,
    }
    return {
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterContext",
        "request": request,
    }


def hook(service, body, timeout="30s"):
    reply = service.http(
        "POST", f"/v1/hooks/karmada/{service.token}?timeout={timeout}", token=None, json=body
    )
    assert (reply.status, reply.json()["kind"]) == (200, "ResourceInterpreterContext")
    response = reply.json()["response"]
    assert response.pop("uid") == "u1"
    return response


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its only job worker is kept busy, so whatever answers is the pool for calls."""
    folder = tmp_path_factory.mktemp("karmada")
    (folder / "reader.token").write_text("reader-secret")
    tokens = [{"name": "reader", "tokenFile": "reader.token", "scopes": ["plan"]}]
    settings = {"customizations": INTERPRETERS, "tokens": tokens, "requestTimeoutSeconds": 280}
    with (
        Witness(folder) as witness,
        Service(folder, clusters=[witness.cluster], **settings) as service,
    ):
        service.start_gateway()
        service.start_worker("-c", 1, "-Q", "estimate,interpret")
        service.start_worker("-c", 1, "-Q", "calls")
        service.submit("slow", None)
        until(lambda: witness.count("slow"))
        yield service


def test_karmada_gets_result_fields_from_a_call_that_is_not_listed(service):
    assert hook(service, context("InterpretReplica")) == {
        "successful": True,
        "replicas": 4,
        "replicaRequirements": {"resourceRequest": {"cpu": "2", "memory": "4Gi"}},
    }
    assert hook(service, context("InterpretStatus", deployment())) == {
        "successful": True,
        "rawStatus": {},
    }
    assert service.http("GET", "/v1/jobs?kind=interpret").json()["jobs"] == []
    redis = service.redis.client
    calls = [key for key in redis.keys("fleetcrew:job:*") if redis.hget(key, "kind") == "interpret"]
    assert {0 < redis.ttl(key) <= 60 for key in calls} == {True}
    assert service.token not in "".join(process.log for process in service.processes)


def test_karmada_gets_a_patch_only_if_the_object_changes(service):
    response = hook(service, context("ReviseReplica", replicas=9))

    assert response["patchType"] == "JSONPatch"
    patched = jsonpatch.apply_patch(POOL, json.loads(base64.b64decode(response["patch"])))
    assert patched == POOL | {"spec": POOL["spec"] | {"workers": 9}}
    assert hook(service, context("ReviseReplica", replicas=4)) == {"successful": True}


def documented_rule():
    [block] = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/tasks/interpret.md").read_text(), re.DOTALL
    )
    [webhook] = yaml.safe_load(block)["webhooks"]
    [rule] = webhook["rules"]
    return rule


def as_karmada_takes(service, operation, subject=POOL, **fields):
    """What Karmada's caller goes on with. It refuses an answer that lacks one of these fields."""
    response = hook(service, context(operation, subject, **fields))
    assert response["successful"], response
    required = {
        "InterpretReplica": "replicas",
        "InterpretStatus": "rawStatus",
        "InterpretHealth": "healthy",
        "InterpretDependency": "dependencies",
    }
    if operation in required:
        assert response[required[operation]] is not None
        return response[required[operation]]
    if not response.keys() & {"patch", "patchType"}:
        return subject
    assert response["patchType"] == "JSONPatch"
    return jsonpatch.apply_patch(subject, json.loads(base64.b64decode(response["patch"])))


def test_every_operation_of_the_documented_configuration_is_answered(service):
    rule = documented_rule()
    queued = POOL | {"spec": POOL["spec"] | {"queue": "q-7"}}
    members = [
        {"clusterName": "a", "applied": True, "status": {"readyWorkers": 2}},
        {"clusterName": "b", "applied": True, "status": {"readyWorkers": 5}},
        {"clusterName": "c", "appliedMessage": "refused", "health": "Unknown"},
    ]
    sent = {"Retain": {"observedObject": queued}, "AggregateStatus": {"aggregatedStatus": members}}

    taken = {
        name: as_karmada_takes(service, name, **sent.get(name, {})) for name in rule["operations"]
    }

    assert [*rule["apiGroups"], *rule["apiVersions"]] == POOL["apiVersion"].split("/")
    assert rule["kinds"] == [POOL["kind"]]
    assert taken == {
        "InterpretReplica": 4,
        "ReviseReplica": POOL | {"spec": POOL["spec"] | {"workers": 0}},
        "Retain": queued,
        "AggregateStatus": POOL | {"status": {"readyWorkers": 7}},
        "InterpretStatus": {"readyWorkers": 3},
        "InterpretHealth": False,
        "InterpretDependency": [
            {"apiVersion": "v1", "kind": "Secret", "namespace": "media", "name": "bucket-login"}
        ],
    }


def test_the_documented_operations_take_a_workload_that_no_member_has_reported_on(service):
    new = {key: POOL[key] for key in ("apiVersion", "kind", "metadata")}
    new["spec"] = {"workers": 0, "template": {"spec": {"containers": [{"name": "a"}]}}}
    sent = {"Retain": {"observedObject": new}}

    assert {
        name: as_karmada_takes(service, name, new, **sent.get(name, {}))
        for name in documented_rule()["operations"]
    } == {
        "InterpretReplica": 0,
        "ReviseReplica": new,
        "Retain": new,
        "AggregateStatus": new | {"status": {"readyWorkers": 0}},
        "InterpretStatus": {},
        "InterpretHealth": True,
        "InterpretDependency": [],
    }


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (context("Retain"), 400),
        (context("Prune"), 501),
        (context("InterpretHealth", POOL | {"spec": None}), 500),
    ],
)
def test_karmada_gets_a_failure_in_a_200(service, body, code):
    response = hook(service, body)

    assert (response["successful"], response["status"]["code"]) == (False, code)
    assert response["status"]["message"]


def test_the_hook_refuses_what_it_must_and_takes_no_script_from_a_caller(service):
    def status(token, **options):
        return service.http("POST", f"/v1/hooks/karmada/{token}", token=None, **options).status

    assert [
        status(token, json=context("InterpretHealth")) for token in ("wrong", "reader-secret")
    ] == [401, 403]
    assert status(service.token, json={"request": {}}) == 400
    assert status(service.token, json=context("InterpretHealth", padding="x" * (4 << 20))) == 413
    smuggled = scripts.request("InterpretHealth", "return true")
    assert hook(service, {"request": {"uid": "u1", **smuggled}})["status"]["code"] == 501


def test_a_call_that_nobody_serves_is_dropped_at_its_deadline(make_service):
    service = make_service()
    gateway = service.start_gateway()

    assert hook(service, context("InterpretHealth"), timeout="1s")["status"]["code"] == 504
    assert service.redis.client.llen("calls") == 0

    with pytest.raises(urllib3.exceptions.TimeoutError):
        urllib3.request(
            "POST",
            f"{service.url}/v1/hooks/karmada/{service.token}?timeout=2s",
            json=context("Prune"),
            timeout=1,
            retries=False,
        )
    gateway.kill()
    [record] = service.redis.client.keys("fleetcrew:job:*")
    until(lambda: service.redis.client.ttl(record) < 60)
    service.start_worker()
    until(lambda: service.redis.client.hmget(record, "code", "tries") == ["Timeout", "0"])


def test_the_gateway_serves_https(make_service, tmp_path):
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "tls.pem"
    )
    service = make_service(customizations=INTERPRETERS, tlsCertFile="tls.pem", tlsKeyFile="tls.pem")
    gateway = service.spawn([FLEETCREW, "gateway", "--port", service.port])
    service.start_worker()
    until(lambda: "gateway.listening" in gateway.log)
    karmada = urllib3.PoolManager(ca_cert_data=authority.cert_pem.bytes().decode())
    url = f"https://127.0.0.1:{service.port}/v1/hooks/karmada/{service.token}?timeout=30s"

    assert (
        karmada.request("POST", url, json=context("InterpretHealth")).json()["response"]["healthy"]
        is False
    )


def test_a_worker_process_makes_its_vms_once_and_outlives_runaway_scripts(make_service):
    service = make_service(logLevel="debug", luaPoolSize=3)
    service.start_gateway()
    worker = service.start_worker("-c", 2)
    children = sorted(child.pid for child in worker.descendants())

    def vms_by_process():
        return Counter(map(int, re.findall(r"lua.vm_created pid=(\d+)", worker.log)))

    def answers(number):
        return service.client.run(
            "interpret", scripts.request("InterpretReplica", f"return {number}")
        )["replicas"]

    until(lambda: vms_by_process().total() == 6)
    assert [answers(number) for number in range(40)] == list(range(40))
    assert vms_by_process() == dict.fromkeys(children, 3)

    jobs = [
        service.client.submit("interpret", scripts.request("InterpretStatus", body))
        for body, _ in scripts.RUNAWAYS.values()
    ]
    assert {service.outcome(job) for job in jobs} == {("ScriptError", 1)}
    assert answers(7) == 7
    assert sorted(child.pid for child in worker.descendants()) == children
    assert vms_by_process().total() > 6, "a VM that broke a limit is replaced"


def test_a_live_reference_reads_only_workloads_and_the_kinds_that_the_cluster_names(
    kube, tmp_path, monkeypatch
):
    kube.define("compute.example/v1", "WorkerPool")
    selected = {"matchLabels": {"app": "web"}}
    web = deployment(replicas=3, cpu="1") | {"metadata": {"name": "web", "namespace": "default"}}
    web["spec"] |= {
        "selector": selected,
        "template": web["spec"]["template"] | {"metadata": {"labels": {"app": "web"}}},
    }
    kube.create(web, POOL | {"metadata": {"name": "web", "namespace": "default"}})
    cluster = {"name": "live", "kubeconfig": str(kube.kubeconfig(tmp_path / "kubeconfig"))}
    cluster["interpretKinds"] = ["compute.example/WorkerPool", "compute.example/Absent"]
    (tmp_path / "settings.json").write_text(
        json.dumps({"clusters": [cluster], "customizations": INTERPRETERS})
    )
    monkeypatch.setenv("FLEETCREW_CONFIG", str(tmp_path / "settings.json"))
    kube.grant_printed_role("--cluster", "live")

    def replicas(version, kind, name="web"):
        reference = {"apiVersion": version, "kind": kind, "name": name}
        try:
            return fleetcrew.run(
                "interpret",
                {"operation": "InterpretReplica", "cluster": "live", "objectRef": reference},
            )["replicas"]
        except fleetcrew.JobError as error:
            return error.code

    assert (replicas("apps/v1", "Deployment"), replicas("compute.example/v1", "WorkerPool")) == (
        3,
        4,
    )
    assert replicas("v1", "Secret") == "Forbidden"
    missing = [
        replicas("apps/v1", "Deployment", "other"),
        replicas("v1", "Pod", ".."),
        replicas("apps/v1", "Deployment", "web/scale"),
        replicas("compute.example/v1", "Absent"),
    ]
    assert missing == ["InvalidRequest"] * 4

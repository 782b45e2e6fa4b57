"""The chart: through Helm into a real kube-apiserver, and from there as plain processes."""

import base64
import json
import os
import re
import subprocess
import tomllib

import pytest
import redis
import trustme
import urllib3
import yaml

from fleetcrew import Client
from fleetcrew.queue import names
from fleetcrew.settings import Cluster, Settings
from fleetcrew.stack import programs
from fleetcrew.stack.supervisor import free_port
from tests.support.kube import write_kubeconfig
from tests.support.pods import Pods, templates
from tests.support.processes import ROOT
from tests.support.redis_server import RedisServer
from tests.support.waiting import until

CHART = ROOT / "config/helm/fleetcrew"
MANUAL = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/start/helm.md").read_text(), re.DOTALL)
PASSWORD = 'a "b" \\c $d `e` \'@/%41é\n'
LOGINS = {"admin-token": "t0ken", "redis-password": PASSWORD, "flower-login": "me:fl0wer"}
SCALED = {"pools": {"jobs": {"keda": {"maxReplicas": 5}}}}
VARIANTS = {
    "defaults": {},
    "a-release-whose-name-is-as-long-as-helm-lets-it-be-53": {
        "workers": {"pools": {"fourteen-signs": {"queues": ["fit"], "keda": {"maxReplicas": 2}}}}
    },
    "bare": {
        "redis": {"external": {"host": "redis.example"}},
        "secrets": {name: {"name": ""} for name in ("adminToken", "redisPassword", "flowerLogin")},
        "flower": {"enabled": False},
        "workers": {"serviceAccount": {"name": "theirs"}, **SCALED},
    },
    "placed": {
        "imagePullSecrets": [{"name": "pull"}],
        "nodeSelector": {"pool": "tools"},
        "tolerations": [{"key": "tools", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "system-cluster-critical",
        "gateway": {"service": {"type": "LoadBalancer", "annotations": {"internal": "true"}}},
        "flower": {"envFrom": [{"secretRef": {"name": "oauth"}}], "podLabels": {"team": "7"}},
        "redis": {"bundled": {"storageClassName": "fast", "podAnnotations": {"backup": "yes"}}},
    },
    **{f"manual-{number}": yaml.safe_load(example) for number, example in enumerate(MANUAL)},
}


@pytest.fixture
def helm(tmp_path):
    def run(*arguments, values=None, image="fleetcrew"):
        command = [programs.from_conda_forge("kubernetes-helm") / "helm", *arguments, CHART]
        command += ["--values=-", f"--set=image.repository={image}"]
        homes = {f"HELM_{part}_HOME": str(tmp_path) for part in ("CACHE", "CONFIG", "DATA")}
        return subprocess.run(
            command,
            input=json.dumps(values or {}),
            env=os.environ | homes,
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture
def render(helm):
    def render(values=None):
        done = helm("template", "fleetcrew", values=values)
        assert done.returncode == 0, done.stderr
        return list(filter(None, yaml.safe_load_all(done.stdout)))

    return render


@pytest.fixture(scope="module")
def keda(kube):
    """KEDA's kinds without their schemas, and without KEDA."""
    for kind in ("ScaledObject", "TriggerAuthentication"):
        kube.define("keda.sh/v1alpha1", kind)


@pytest.fixture
def install(kube, keda, helm):
    """Installs into a new, restricted namespace. Gives the notes, and the objects as stored."""

    def install(release, values, secrets=None):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": release, "labels": labels}
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        for name, data in (secrets or {}).items():
            secret = {"metadata": {"name": name}, "stringData": data}
            kube.call("POST", f"/api/v1/namespaces/{release}/secrets", secret)
        place = [f"--kubeconfig={kube.admin_kubeconfig}", f"--namespace={release}"]
        done = helm("install", release, *place, values=values)
        assert done.returncode == 0, done.stderr
        kinds = "deploy,sts,svc,cm,secret,sa,scaledobjects,triggerauthentications"
        stored = kube.kubectl("get", kinds, f"--namespace={release}", "--output=json")
        return done.stdout, json.loads(stored)["items"]

    return install


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def queues_by_pool(objects):
    return {
        component: template["spec"]["containers"][0]["args"][1].removeprefix("--queues=").split(",")
        for component, template in templates(objects).items()
        if component.startswith("worker-")
    }


def start(pods, cleanup):
    for pod in pods:
        cleanup(pod.start())
    for pod in pods:
        until(lambda pod=pod: all(pod.probes()), interval=0.5)


@pytest.mark.parametrize("image", ["", "fleetcrew"])
def test_lint_passes(helm, image):
    done = helm("lint", "--strict", image=image)

    assert done.returncode == 0, done.stdout


def test_the_default_pools_take_every_queue_once_and_calls_alone(render):
    pools = {pool: sorted(queues) for pool, queues in queues_by_pool(render()).items()}

    assert pools == {"worker-jobs": sorted(names.JOB_QUEUES), "worker-calls": [names.CALLS]}


def test_a_kind_that_no_pool_names_goes_to_the_pool_of_fit(render):
    first = ["status", "estimate", "interpret", "evict", "hints", "celery", "usage"]
    pools = {"jobs": {"queues": first}, "plans": {"queues": ["provision", "fit"]}}

    taken = queues_by_pool(render({"workers": {"pools": pools}}))

    assert taken["worker-jobs"] == first
    assert sorted(first + taken["worker-plans"]) == sorted(names.JOB_QUEUES)


def test_the_chart_knows_this_version_and_its_settings():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    settings = json.loads((CHART / "values.schema.json").read_text())["properties"]["settings"]
    cluster = settings["properties"]["clusters"]["items"]

    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    for schema, model in ((settings, Settings), (cluster, Cluster)):
        keys = {field.alias for field in model.model_fields.values()}
        assert set(schema["propertyNames"]["enum"]) == keys, "update values.schema.json"


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("gateway.replica=3", "replica"),
        ("gateway.replicas=three", "gateway.replicas"),
        ("settings.pasued=true", "pasued"),
        ("settings.clusters[0].name=a,settings.clusters[0].alow=evict", "alow"),
        ("settings.adminToken=t0ken", "use `secrets`"),
        ("settings.redisUrl=redis://:secret@host", "use `secrets`"),
        ("files.fleetcrew\\.yaml=text", "another name"),
        ("workers.pools.calls.replicas=0", "calls.replicas"),
        ("workers.pools.calls=null", "no pool takes the queue calls"),
        ("workers.pools.more.queues={stats}", f"use one of: {', '.join(names.QUEUES)}\n"),
        ("workers.pools.jobs.keda.maxReplicas=1", "below replicas"),
        ("workers.serviceAccount.name=a,workers.serviceAccount.annotations.b=c", "annotate"),
        ("redis.external.host=redis://host", "external.host"),
        ("redis.external.tls=true", "give `host` too"),
        ("secrets.redisCa.name=ca", "redis.external.tls"),
        ("secrets.redisPassword.name=", "needs a password"),
        ("secrets.flowerLogin.name=", "needs a login"),
    ],
)
def test_a_mistake_is_refused_by_name(helm, setting, complaint):
    done = helm("template", "fleetcrew", f"--set={setting}")

    assert done.returncode == 1
    assert complaint in done.stderr.replace("/", ".")


def test_it_asks_for_an_image(helm):
    assert "build the Dockerfile" in helm("template", "fleetcrew", image="").stderr


def test_only_workers_get_cluster_credentials_and_only_gateways_get_tokens(render):
    workers = {
        "credentialsSecret": "kubeconfigs",
        "serviceAccount": {"annotations": {"role": "cloud-role"}},
        "env": [{"name": "AWS_REGION", "value": "a"}],
    }
    objects = render({"workers": workers, "gateway": {"filesSecret": "token-files"}})
    [account] = [a for a in of_kind(objects, "ServiceAccount") if "cloud-role" in str(a)]

    def holders(text):
        return {name for name, pod in templates(objects).items() if text in str(pod["spec"])}

    mounted_token = "'automountServiceAccountToken': True"
    for credential in ("kubeconfigs", "AWS_REGION", account["metadata"]["name"], mounted_token):
        assert holders(credential) == {"worker-jobs", "worker-calls", "watcher"}
    assert holders("token-files") == holders("admin-token") == {"gateway"}
    assert of_kind(objects, "Secret") == []


@pytest.mark.parametrize("change", [{"settings": {"paused": True}}, {"files": {"a.yaml": "b"}}])
def test_new_settings_roll_the_pods_that_read_them(render, change):
    before, after = templates(render()), templates(render(change))
    rolled = {component for component in before if before[component] != after[component]}

    assert rolled == {"gateway", "worker-jobs", "worker-calls", "watcher"}


def test_pods_can_be_left_to_reload_their_files(render):
    stay = {"rollOnChange": False}
    pods = templates(render(stay))

    assert pods == templates(render(stay | {"settings": {"paused": True}}))
    assert "subPath" not in str(pods)  # the kubelet never updates such a mount


@pytest.mark.parametrize("settings", [{}, {"jobTimeoutSeconds": 1_000_000.5}])
def test_a_worker_may_finish_its_longest_job(render, settings):
    worker = templates(render({"settings": settings}))["worker-jobs"]["spec"]
    limit = Settings.model_validate(settings).job_timeout_seconds

    assert limit < worker["terminationGracePeriodSeconds"] < limit + 60


def test_keda_gets_a_trigger_per_queue_and_sole_charge_of_the_replicas(render):
    objects = render({"workers": SCALED})
    [scaled] = (each["spec"] for each in of_kind(objects, "ScaledObject"))
    unscaled = [d for d in of_kind(objects, "Deployment") if "replicas" not in d["spec"]]

    assert [scaled["scaleTargetRef"]["name"]] == [d["metadata"]["name"] for d in unscaled]
    assert (scaled["minReplicaCount"], scaled["maxReplicaCount"]) == (2, 5)
    lists = [trigger["metadata"]["listName"] for trigger in scaled["triggers"]]
    assert lists == queues_by_pool(unscaled)["worker-jobs"]


@pytest.mark.parametrize("release", VARIANTS)
def test_the_api_server_accepts_it_and_admits_its_pods_as_restricted(kube, install, release):
    def admission(spec):
        pod = {"metadata": {"name": "trial"}, "spec": spec}
        return kube.request("POST", f"/api/v1/namespaces/{release}/pods?dryRun=All", pod)

    _, objects = install(release, VARIANTS[release])

    assert {"gateway", "worker-jobs", "worker-calls"} <= templates(objects).keys()
    accounts = {a["metadata"]["name"] for a in of_kind(objects, "ServiceAccount")} | {"theirs"}
    for spec in (template["spec"] for template in templates(objects).values()):
        claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
        spec.setdefault("volumes", [claim])  # which a StatefulSet's controller would add
        reply = admission(spec)
        assert reply.status == 201, reply.data
        assert b"violates PodSecurity" in admission(spec | {"securityContext": {}}).data
        assert spec["enableServiceLinks"] is False
        assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
        assert spec["serviceAccountName"] in accounts
    for scaled in of_kind(objects, "ScaledObject"):
        assert len(f"keda-hpa-{scaled['metadata']['name']}") <= 63


def keda_reading(pods, queue):
    """A queue's length, read with nothing but what the chart tells KEDA."""
    [scaled] = of_kind(pods.objects.values(), "ScaledObject")
    [trigger] = [each for each in scaled["spec"]["triggers"] if each["name"] == queue]
    given = dict(trigger["metadata"])
    authentication = pods.objects["TriggerAuthentication", trigger["authenticationRef"]["name"]]
    for entry in authentication["spec"]["secretTargetRef"]:
        given[entry["parameter"]] = pods.secret(entry["name"])[entry["key"]]
    login = {"username": given.get("username"), "password": given["password"]}
    login["db"] = int(given["databaseIndex"])
    if given["enableTLS"] == "true":
        login |= {"ssl": True, "ssl_ca_data": given["ca"]}
    if trigger["type"] == "redis-sentinel":
        sentinels = [address.split(":") for address in given["addresses"].split(",")]
        own_login = {"password": given["sentinelPassword"]}
        client = redis.Sentinel(sentinels, sentinel_kwargs=own_login, **login)
        return client.master_for(given["sentinelMaster"]).llen(given["listName"])
    address = pods.address(given["address"]) if ".svc:" in given["address"] else given["address"]
    return redis.Redis(*address.split(":"), **login).llen(given["listName"])


def test_its_pods_run_jobs_on_a_cluster_behind_an_exec_plugin(kube, install, tmp_path, cleanup):
    kube.grant_printed_role()
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": "%s"}}
    plugin = f"#!/bin/sh\ntouch ~/cache && printf '{json.dumps(credential)}' \"$CLOUD_KEY\"\n"
    login = {"exec": {"apiVersion": version, "command": "sh", "args": ["-c", '"$PLUGIN"']}}
    authority = {"certificate-authority-data": base64.b64encode(kube.ca_file.read_bytes()).decode()}
    kubeconfig = write_kubeconfig(tmp_path / "east", kube.url, login, **authority).read_text()
    secrets = {
        "fleetcrew": LOGINS,
        "kubeconfigs": {"east": kubeconfig},
        "cloud": {"plugin": plugin, "key": kube.tokens["worker"]},
        "tokens": {"karmada": "k4rmada"},
    }
    token = {"name": "k", "tokenFile": "/etc/fleetcrew-gateway/karmada", "scopes": ["trigger"]}
    cloud_key = {"secretKeyRef": {"name": "cloud", "key": "key"}}
    values = {
        "settings": {
            "clusters": [{"name": "east", "kubeconfig": "/etc/fleetcrew-credentials/east"}],
            "tokens": [token],
            "customizations": ["pool.yaml"],
            "schedules": [],
            "maxStoredBytes": 2 << 30,
        },
        "files": {"pool.yaml": (ROOT / "config/interpreters/workerpool.yaml").read_text()},
        "gateway": {"filesSecret": "tokens", "service": {"port": 80}},
        "workers": {
            "credentialsSecret": "kubeconfigs",
            "env": [
                {"name": "PLUGIN", "value": "/opt/cloud/plugin"},
                {"name": "CLOUD_KEY", "valueFrom": cloud_key},
            ],
            "volumes": [{"name": "cloud", "secret": {"secretName": "cloud", "defaultMode": 0o555}}],
            "volumeMounts": [{"name": "cloud", "mountPath": "/opt/cloud"}],
            "pools": {"jobs": {"concurrency": 1, "keda": {"maxReplicas": 3}}},
        },
    }
    notes, objects = install("run", values, secrets)
    pods = Pods(objects, tmp_path)
    forwards = re.findall(r"-n (\S+) port-forward service/(\S+) \d+:(\d+)", notes)
    gateway, flower = (f"http://{pods.address(f'{s}.{n}.svc:{p}')}" for n, s, p in forwards)
    client = Client(gateway, "t0ken")
    assert not any(any(pod.probes()) for pod in pods)

    later = [pods["worker-jobs"], pods["watcher"]]
    start([pod for pod in pods if pod not in later], cleanup)
    job = client.submit("status", {"cluster": "east"})
    pool = yaml.safe_load((ROOT / "config/examples/workerpool.yaml").read_text())
    question = {"request": {"uid": "u", "operation": "InterpretReplica", "object": pool}}
    call = urllib3.request(
        "POST", f"{gateway}/v1/hooks/karmada/k4rmada?timeout=30s", json=question, timeout=40
    )
    assert call.json()["response"]["replicas"] == 4
    assert keda_reading(pods, "status") == 1

    start(later, cleanup)
    result = client.get(job["id"], wait=60)["result"]
    assert (result["observedReady"], result["nodeSummary"]["totalNum"]) == (True, 0)
    assert (pods["worker-jobs"].mounts["/tmp"] / "cache").exists()
    until(lambda: "observedAt" in client.run("status", {"cluster": "east"}))

    flower_login = urllib3.make_headers(basic_auth=LOGINS["flower-login"])
    assert urllib3.request("GET", flower).status == 401
    assert urllib3.request("GET", flower, headers=flower_login).status == 200
    host, port = pods.address("fleetcrew-run-redis.run.svc:6379").split(":")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(host, port).ping()
    server = redis.Redis(host, port, password=PASSWORD)
    assert server.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}
    assert (pods["redis"].mounts["/data"] / "appendonlydir").is_dir()


def test_the_bundled_redis_does_not_start_with_an_empty_password(install, tmp_path, cleanup):
    _, objects = install("open", {}, {"fleetcrew": LOGINS | {"redis-password": ""}})

    server = cleanup(Pods(objects, tmp_path)["redis"].start())

    assert server.wait() != 0
    assert "empty password" in server.log


def redis_server(cleanup, *arguments, **options):
    server = RedisServer(*arguments, **options)
    cleanup(server.process)
    return server


def test_a_gateway_serves_tls_and_reaches_an_external_redis_over_tls(install, tmp_path, cleanup):
    authority, port, pem = trustme.CA(), free_port(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    tls = [f"tls-port {port}", f"tls-cert-file {pem}", f"tls-key-file {pem}", "tls-auth-clients no"]
    server = redis_server(cleanup, tmp_path / "external", *tls)
    server.client.execute_command("ACL", "SETUSER", "a@b", "on", ">pw", "~*", "&*", "+@all")
    ca, own = authority.cert_pem.bytes().decode(), "/etc/fleetcrew-gateway/tls.pem"
    extender = {"port": 8443, "certFile": own, "keyFile": own, "clientCaFile": own}
    external = {"host": "127.0.0.1", "port": port, "database": 3, "username": "a@b", "tls": True}
    values = {
        "redis": {"external": external},
        "secrets": {"redisCa": {"name": "tls"}},
        "settings": {"tlsCertFile": own, "extender": extender},
        "gateway": {"filesSecret": "tls"},
        "workers": SCALED,
    }
    secrets = {
        "fleetcrew": LOGINS | {"redis-password": "pw"},
        "tls": {"ca.crt": ca, "tls.pem": pem.read_text()},
    }
    pods = Pods(install("tls", values, secrets)[1], tmp_path)
    assert "redis" not in templates(pods.objects.values())

    start([pods["gateway"]], cleanup)
    web, schedulers = (pods.address(f"fleetcrew-tls-gateway.tls.svc:{p}") for p in (8080, 8443))
    with urllib3.PoolManager(ca_cert_data=ca, headers={"Authorization": "Bearer t0ken"}) as https:
        https.request("POST", f"https://{web}/v1/jobs/status", json={"objects": []})

    assert keda_reading(pods, "status") == 1
    assert schedulers.partition(":")[2] in pods["gateway"].process.log


def test_a_gateway_finds_an_external_redis_through_sentinel(install, tmp_path, cleanup):
    primary = redis_server(cleanup, tmp_path / "primary")
    watch = [f"sentinel monitor Main 127.0.0.1 {primary.port} 1"]
    watch += [f"sentinel auth-pass Main {primary.password}"]
    sentinel = redis_server(cleanup, tmp_path / "sentinel", *watch, sentinel=True)
    values = {
        "redis": {"external": {"host": "Main", "sentinels": [f"127.0.0.1:{sentinel.port}"]}},
        "secrets": {"sentinelPassword": {"name": "fleetcrew"}},
        "workers": SCALED,
    }
    logins = LOGINS | {"redis-password": primary.password, "sentinel-password": sentinel.password}
    pods = Pods(install("ha", values, {"fleetcrew": logins})[1], tmp_path)

    start([pods["gateway"]], cleanup)
    gateway = pods.address("fleetcrew-ha-gateway.ha.svc:8080")
    Client(f"http://{gateway}", "t0ken").submit("status", {"objects": []})

    assert keda_reading(pods, "status") == primary.client.llen("status") == 1

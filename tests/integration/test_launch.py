"""Launches through the kwok provider, with a real API server and real workers."""

import base64
import json
import threading
import time

import yaml

from fleetcrew.queue.channel import Sender
from fleetcrew.stack.supervisor import free_port
from tests.support import objects
from tests.support.kube import program
from tests.support.launching import POOL
from tests.support.processes import FLEETCREW, ROOT, Process
from tests.support.provision import ZONE
from tests.support.stepping import Stepper
from tests.support.waiting import until
from tests.support.web import Answer


def test_a_burst_of_pods_gets_nodes_and_is_bound(scene, kube, cleanup):
    folder, port = scene.folder, free_port()
    (folder / "trigger").write_text("tr1gger")
    token = {"name": "api", "tokenFile": "trigger", "scopes": ["trigger"]}
    scene.pool()
    options = {"mode": "Launch", "sweepSeconds": 86400, "windowIdleSeconds": 3}
    scene.serve(workers=2, settings={"tokens": [token]}, **options)
    kube.authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := folder / "tls.pem"
    )
    secure = scene.service.spawn(
        [FLEETCREW, "gateway", "--port", port], FLEETCREW_TLS_CERT_FILE=pem
    )
    hook = yaml.safe_load((ROOT / "config/admission.yaml").read_text())
    hook["webhooks"][0]["clientConfig"] = {
        "url": f"https://127.0.0.1:{port}/v1/hooks/admission/east/tr1gger",
        "caBundle": base64.b64encode(kube.authority.cert_pem.bytes()).decode(),
    }
    kube.kubectl("apply", "-f", "-", stdin=json.dumps(hook))
    scheduler = [program("kube-scheduler"), f"--kubeconfig={kube.admin_kubeconfig}"]
    scheduler += ["--secure-port=0", "--leader-elect=false"]
    cleanup(Process(scheduler, folder / "scheduler.log"))
    kube.create(objects.node("tiny", cpu="1"), objects.pod("canary"))

    def pods():
        return kube.call("GET", "/api/v1/namespaces/default/pods")["items"]

    def jobs(kind):
        return scene.service.http("GET", f"/v1/jobs?kind={kind}").json()["jobs"]

    until(lambda: pods()[0]["spec"].get("nodeName") and "gateway.listening" in secure.log)
    until(lambda: all(job["finishedAt"] for job in jobs("provision")))
    earlier = len(jobs("provision"))

    for n in range(6):
        scene.pod(n, **{ZONE: "ab"[n % 2]})

    until(lambda: all(pod["spec"].get("nodeName") for pod in pods()), interval=0.3)
    assert len(jobs("provision")) == earlier + 1
    launches = scene.service.ended(jobs("provision")[0])["result"]["launches"]
    assert {n["spec"]["providerID"] for n in scene.nodes()} == {e["providerID"] for e in launches}
    assert len(launches) == 6
    assert jobs("status")
    assert "tr1gger" not in secure.log
    secure.kill()
    assert scene.pod("unheard")["metadata"]["uid"]
    kube.kubectl("delete", "validatingwebhookconfiguration", "fleetcrew")


def test_racing_jobs_buy_once_within_the_limit_and_only_in_a_pool_that_opted_in(scene, kube):
    scene.pool("false", limits={"cpu": "12"})
    scene.stuck_pods(*range(5))
    scene.serve(workers=2)
    assert scene.launch()["skippedNodePools"] == [{"name": scene.name, "reason": "NotOptedIn"}]
    opt_in = {"metadata": {"annotations": {"fleetcrew.io/launch": "true"}}}
    kube.patch(f"/apis/karpenter.sh/v1/nodepools/{scene.name}", opt_in)
    scene.service.http("PUT", "/v1/pause?action=launch")
    assert scene.service.outcome(scene.submit())[0] == "Paused"
    scene.service.http("DELETE", "/v1/pause?action=launch")

    ended = [scene.service.ended(job) for job in [scene.submit() for _ in range(4)]]

    assert sorted(len(job["result"]["launches"]) for job in ended) == [0, 0, 0, 3]
    assert len(scene.nodes()) == 3
    until(lambda: scene.actions().count("Initialized") == 3)


def test_a_killed_worker_buys_nothing_twice_and_a_failed_batch_stops_no_other(scene, cleanup):
    proxy, is_created = scene.behind_a_proxy(cleanup), threading.Event()
    scene.pool(limits={"cpu": "12"})
    scene.stuck_pods("x", "y", **{ZONE: "a"})
    scene.stuck_pods("refused", **{ZONE: "b"})
    scene.serve(sweepSeconds=86400)
    killing = threading.Lock()

    def fault(asked):
        if asked.method != "POST":
            return False
        if json.loads(asked.body)["metadata"]["labels"][ZONE] == "b":
            return Answer(403, {"message": "not in b"})
        with killing:
            if is_created.is_set():
                return False
            proxy.forward(asked)
            scene.workers[0].kill()
            is_created.set()
            return None

    proxy.fault = fault
    job = scene.submit()
    assert is_created.wait(60)
    scene.service.start_worker("-c", 2)

    launches = scene.service.ended(job)["result"]["launches"]
    assert [bool(launch["providerID"]) for launch in launches] == [True, True, False]
    assert [launch["state"] == "Failed" for launch in launches] == [False, False, True]
    assert "not in b" in launches[2]["error"]["message"]
    assert len(scene.nodes()) == 2


def test_only_our_own_node_that_stays_empty_goes(scene, kube, cleanup):
    proxy = scene.behind_a_proxy(cleanup)
    scene.pool(disruption={"consolidateAfter": "1s"})
    scene.stuck_pods("x", "y")
    scene.serve()
    empty, needed = (f"fleetcrew-{launch['id']}" for launch in scene.launch()["launches"])
    copied = {POOL: scene.name, "karpenter.sh/initialized": "true"}
    copied["fleetcrew.io/launch-id"] = needed.removeprefix("fleetcrew-")
    kube.create(objects.node("a-copy", labels=copied))

    def bind_a_pod_meanwhile(asked):
        if asked.path.endswith(needed) and b'"unschedulable":true' in asked.body:
            proxy.fault = lambda asked: False
            scene.pod("late", on=needed)
        return False

    proxy.fault = bind_a_pod_meanwhile

    until(lambda: {"Deleted", "Uncordoned"} <= set(scene.actions()), interval=0.5)
    left = {node["metadata"]["name"]: node["spec"].get("unschedulable") for node in scene.nodes()}
    assert left == {"a-copy": None, needed: None}, f"only {empty} goes"


def test_the_sweep_launches_unasked_and_plans_again_what_is_not_launched_in_time(scene, cleanup):
    proxy, names = scene.behind_a_proxy(cleanup), []

    def fail_the_first_launch(asked):
        if asked.method != "POST":
            return False
        names.append(json.loads(asked.body)["metadata"]["name"])
        return names[-1] == names[0] and Answer(503)

    proxy.fault = fail_the_first_launch
    scene.pool()
    scene.stuck_pods("x")
    scene.serve(mode="Launch", launchTimeoutSeconds=4)

    until(scene.nodes, interval=0.3)
    jobs = scene.service.http("GET", "/v1/jobs?kind=provision").json()["jobs"]
    # By name, since a job that finds the planner busy is overtaken by a later one.
    results = [scene.service.ended(job)["result"] for job in jobs]
    by_name = {f"fleetcrew-{each['id']}": each for result in results for each in result["launches"]}
    late, [bought] = by_name.pop(names[0]), by_name.values()
    assert (late["state"], late["error"]["code"]) == ("Failed", "Timeout")
    assert [node["spec"]["providerID"] for node in scene.nodes()] == [bought["providerID"]]


def test_a_planner_that_stalls_while_it_sends_loses_no_batch(scene, monkeypatch):
    scene.pool()
    scene.stuck_pods("x")
    scene.configure(batchLeaseSeconds=1)
    send = Sender.send
    monkeypatch.setattr(Sender, "send", lambda *given: time.sleep(1.1) or send(*given))

    Stepper(scene).launch()

    assert len(scene.nodes()) == 1


def test_a_node_that_someone_protects_during_the_sweep_stays(scene, kube, cleanup):
    proxy = scene.behind_a_proxy(cleanup)
    scene.pool()
    scene.stuck_pods("x")
    scene.configure()
    steps = Stepper(scene)
    path = f"/api/v1/nodes/{steps.launch().name}"
    steps.sweep()
    mark = {"annotations": {"fleetcrew.io/cordoned-at": "2020-01-01T00:00:00Z"}}
    kube.patch(path, {"metadata": mark, "spec": {"unschedulable": True}})

    def protect_it(asked):
        if "nodeName" in asked.path:
            kube.patch(path, {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}})
        return False

    proxy.fault = protect_it
    steps.sweep()
    proxy.asked.clear()
    steps.sweep()

    assert [node["spec"].get("unschedulable") for node in scene.nodes()] == [None]
    listings = [asked.path for asked in proxy.asked if asked.path.startswith("/api/v1/nodes?")]
    assert sorted("labelSelector" in path for path in listings) == [False, True], "all, and kwok's"


def test_a_cancelled_launch_buys_no_more_and_its_machines_join_in_a_closed_window(scene, cleanup):
    """A consumer has 32 creates under way at most, so two wait behind those that are held."""
    proxy, is_cancelled = scene.behind_a_proxy(cleanup), threading.Event()
    scene.pool(limits={"cpu": "1000"})
    scene.stuck_pods(*range(34))
    scene.configure(sweepSeconds=86400)
    service, client = scene.service, scene.service.redis.client
    service.start_gateway()
    worker = service.start_worker("-c", 2)
    proxy.fault = lambda asked: asked.method == "POST" and not is_cancelled.wait(120)
    client.set("fleetcrew:planner:east", "another planner", ex=600)
    postponed = scene.submit()["id"]
    until(lambda: client.hexists(f"fleetcrew:job:{postponed}", "postponed"))
    assert service.client.cancel(postponed)["error"]["code"] == "Cancelled"
    client.delete("fleetcrew:planner:east")
    job = scene.submit()
    until(lambda: sum(asked.method == "POST" for asked in proxy.asked) == 32)

    assert service.client.cancel(job["id"])["state"] == "running"
    is_cancelled.set()
    ended = service.ended(job)

    errors = [each["error"]["code"] for each in ended["result"]["launches"] if each["error"]]
    assert (ended["error"]["code"], errors) == ("Cancelled", ["Cancelled"] * 2)
    assert len(scene.nodes()) == 32
    stored = {k: json.loads(v) for k, v in client.hgetall("fleetcrew:launches:east").items()}
    failed = {name for name, launch in stored.items() if launch["state"] == "Failed"}
    assert len(failed) == 2
    assert failed.isdisjoint(client.hkeys("fleetcrew:reserved:east"))
    assert service.client.run("provision", {"cluster": "east"})["summary"]["newNodes"] == 2

    worker.stop()
    settings = json.loads(service.config.read_text())
    hour = (time.gmtime().tm_hour + 12) % 24
    window = {"actions": ["launch"], "schedule": f"0 {hour} * * *", "duration": "1h"}
    settings["clusters"][0]["maintenanceWindows"] = [window]
    settings["clusters"][0]["provider"] |= {"sweepSeconds": 1, "mode": "Launch"}
    service.config.write_text(json.dumps(settings))
    client.delete(*client.keys("fleetcrew:schedule:*"), "none")
    service.start_worker("-c", 2)

    until(lambda: scene.actions().count("Initialized") == 32, interval=0.3)
    assert service.outcome(scene.submit())[0] == "Paused"
    assert len(scene.nodes()) == 32

"""Files change under a gateway and a worker that keep running."""

import json
import ssl
import uuid

import trustme

from fleetcrew.stack.supervisor import free_port
from tests.support.kube import write_kubeconfig
from tests.support.objects import node
from tests.support.processes import FLEETCREW, fleetcrew
from tests.support.waiting import until


def change(service, **keys):
    service.config.write_text(json.dumps(json.loads(service.config.read_text()) | keys))


def mount(folder, files):
    """As the kubelet updates a ConfigMap or a Secret."""
    version = folder / f"..{uuid.uuid4().hex}"
    version.mkdir(parents=True)
    for name, text in files.items():
        (version / name).write_text(text)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").replace(folder / "..data")


def failing(service):
    metrics = service.metrics().items()
    return {name.split('"')[1] for name, value in metrics if "reload_failing" in name and value}


def test_a_mounted_folder_changes_tokens_clusters_and_schedules(make_service, tmp_path):
    service, folder = make_service(), tmp_path / "mounted"
    service.variables["FLEETCREW_CONFIG"] = folder / "settings"
    tokens = [{"name": name, "tokenFile": name, "scopes": ["plan"]} for name in "abc"]
    nightly = {"name": "nightly", "job": "provision", "everySeconds": 86400}
    nightly["clusterSelector"] = {"matchLabels": {"no": "cluster"}}
    settings = {"clusters": [], "tokens": tokens, "schedules": [nightly]}
    files = {"a": "a1", "b": "b1", "c": "c1", "saved": json.dumps(node("n"))}
    mount(folder, files | {"settings": json.dumps(settings)})
    processes = [service.start_gateway(), service.start_worker("-c", 2)]

    def valid():
        asked = ("a1", "a2", "a3", "b1", "c1")
        return {t for t in asked if service.http("GET", "/v1/jobs", token=t).status == 200}

    def page():
        return service.http("GET", "/").data.decode()

    def logged(event):
        return [process.log.count(f'"{event}"') for process in processes]

    assert valid() == {"a1", "b1", "c1"}
    assert logged("schedules.no_status") == [1, 1]
    assert "No schedule runs status for any cluster" in page()

    settings = {"clusters": [{"name": "new", "snapshot": "saved"}], "tokens": tokens[:2]}
    settings |= {"maxJobBodyBytes": 500, "leaseSeconds": 9}
    mount(folder, files | {"a": "a2", "settings": json.dumps(settings)})

    until(lambda: valid() == {"a2", "b1"})
    until(lambda: service.metrics().get('fleetcrew_cluster_has_data{cluster="new"}'))
    until(lambda: logged("settings.restart_needed") == [1, 1])
    assert '"keys": ["leaseSeconds"]' in processes[1].log
    assert service.http("POST", "/v1/jobs/status", json={"objects": ["x" * 500]}).status == 413
    assert "Check the settings" not in page()

    del files["b"]
    mount(folder, files | {"a": "a3", "settings": "# emptied\n"})

    until(lambda: valid() == {"a3"})
    until(lambda: failing(service) == {"settings", "token"} and logged("reload.failed") == [2, 1])
    assert "the last good settings are still in force" in page()
    for _ in range(4):
        assert service.client.run("status", {"cluster": "new"})
    probe = service.variables | {"FLEETCREW_WORKER_PROBE_FILE": processes[1].probe_file}
    until(lambda: fleetcrew("worker", "--probe", **probe).returncode == 0)
    assert logged("reload.failed") == [2, 1]

    mount(folder, files | {"settings": '{"clusters": [], "schedules": []}'})

    until(lambda: logged("reload.recovered") == [2, 1])
    assert valid() == set()
    assert logged("schedules.no_status") == [1, 1]


def test_a_rotated_certificate_is_served_and_half_a_rotation_is_not(make_service, tmp_path):
    service, port = make_service(), free_port()
    old, new = (trustme.CA().issue_cert("127.0.0.1") for _ in range(2))
    old.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    old.private_key_pem.write_to_path(tmp_path / "key")
    change(service, tlsCertFile="cert", tlsKeyFile="key")
    gateway = service.spawn([FLEETCREW, "gateway", "--port", port])
    until(lambda: "gateway.listening" in gateway.log)

    def serves(issued):
        served = ssl.get_server_certificate(("127.0.0.1", port))
        return served == issued.cert_chain_pems[0].bytes().decode()

    new.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    until(lambda: "reload.failed" in gateway.log)
    assert serves(old)

    new.private_key_pem.write_to_path(tmp_path / "key")
    until(lambda: serves(new))


def test_a_running_job_is_stopped_at_its_next_write(scene, cleanup):
    proxy = scene.behind_a_proxy(cleanup)
    scene.pool()
    scene.stuck_pods("a")
    scene.serve(sweepSeconds=86400)
    service = scene.service
    [east] = json.loads(service.config.read_text())["clusters"]
    until(lambda: service.metrics().get('fleetcrew_jobs_total{kind="launch",outcome="succeeded"}'))

    def refusal_after(**keys):
        """The change comes after the job has passed the gate's first check."""
        waiting = [keys]

        def fault(_asked):
            while waiting:
                change(service, **waiting.pop())
            return False

        proxy.fault = fault
        error = service.ended(scene.submit())["error"]
        assert not waiting
        return error["message"]

    assert "is paused" in refusal_after(paused=True)
    change(service, paused=False)
    assert "does not permit" in refusal_after(clusters=[east | {"allow": []}])
    change(service, clusters=[east])
    assert "has left the fleet" in refusal_after(clusters=[])
    assert scene.nodes() == []


def test_a_cluster_that_leaves_is_settled_and_its_pause_can_be_ended(scene, kube, cleanup):
    proxy = scene.behind_a_proxy(cleanup)
    scene.pool(template={"spec": {"startupTaints": [{"key": "boot", "effect": "NoSchedule"}]}})
    scene.stuck_pods("a")
    scene.serve(sweepSeconds=1)
    service, [worker] = scene.service, scene.workers

    def states(query=""):
        listed = service.http("GET", f"/v1/launches{query}").json()["launches"]
        return [launch["state"] for launch in listed]

    scene.launch()
    until(lambda: states() == ["Registered"])
    assert service.http("PUT", "/v1/pause/east?action=evict").status == 200
    change(service, clusters=[])
    (scene.folder / "kubeconfig").write_text("clusters: [")

    until(lambda: failing(service) == {"kubeconfig"} and "settings.reloaded" in worker.log)
    until(lambda: "not in the fleet" in str(scene.submit()))
    assert states() == ["Registered"]
    newcomer = service.start_worker("-c", 1, "-Q", "status")
    until(lambda: "cluster.launches_not_settled" in newcomer.log)

    [bought] = scene.nodes()
    kube.patch(f"/api/v1/nodes/{bought['metadata']['name']}", {"spec": {"taints": None}})
    until(lambda: states("?cluster=east") == ["Initialized"])
    assert states() == []

    service.processes[0].kill()
    service.start_gateway()
    assert service.cli("resume", "east").returncode == 0
    assert service.http("GET", "/v1/pause").json()["pauses"] == []
    assert service.http("PUT", "/v1/pause/east").status == 400
    write_kubeconfig(scene.folder / "kubeconfig", proxy.url, {})
    until(lambda: "reload.recovered" in worker.log)

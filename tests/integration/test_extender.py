"""The extender, with a real API server, a real kube-scheduler and two worker replicas."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from fleetcrew.jobs.hints import reservations
from fleetcrew.model import pod_reader
from fleetcrew.stack.supervisor import free_port
from tests.support import numa, objects
from tests.support.kube import program, write_kubeconfig
from tests.support.processes import ROOT, Process
from tests.support.service import Service
from tests.support.waiting import until
from tests.support.web import Answer, FaultyProxy

TOPOLOGIES = f"/apis/{numa.NRT}/noderesourcetopologies"
PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture(scope="module")
def shared_proxy(kube):
    with FaultyProxy(kube) as proxy:
        yield proxy


@pytest.fixture
def proxy(shared_proxy):
    yield shared_proxy
    shared_proxy.fault = lambda asked: False


@pytest.fixture(scope="module")
def service(kube, shared_proxy, tmp_path_factory):
    """`east` is read directly. `proxied` is the same cluster behind faults."""
    folder = tmp_path_factory.mktemp("extender")
    kube.define(numa.NRT, "NodeResourceTopology", namespaced=False)
    kube.kubeconfig(folder / "kubeconfig")
    write_kubeconfig(folder / "proxied", shared_proxy.url, {"token": kube.tokens["worker"]})
    for name, holder in (("server", "127.0.0.1"), ("client", "east"), ("stranger", "west")):
        issued = kube.authority.issue_cert(holder, common_name=holder)
        issued.private_key_and_cert_chain_pem.write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}-key.pem")
    kube.authority.cert_pem.write_to_path(folder / "ca.pem")
    port = free_port()
    settings = {
        "clusters": [
            {"name": "east", "kubeconfig": "kubeconfig", "allow": ["bind"]},
            {"name": "proxied", "kubeconfig": "proxied", "allow": ["bind"]},
            {
                "name": "watched",
                "kubeconfig": "kubeconfig",
                "defaults": {"hints": {"requireTopology": True}},
            },
        ],
        "extender": {
            "port": port,
            "certFile": "server.pem",
            "keyFile": "server-key.pem",
            "clientCaFile": "ca.pem",
        },
    }
    with Service(folder, leaseSeconds=3, **settings) as service:
        kube.grant_printed_role("--config", service.config, "--cluster", "east")
        service.extender_url = f"https://127.0.0.1:{port}"
        service.start_gateway()
        service.workers = [service.start_worker("-c", 2), service.start_worker("-c", 2)]
        yield service


@pytest.fixture
def node(kube, service):
    """Sixteen free CPUs, in two NUMA nodes of eight."""
    name = f"metal-{uuid.uuid4().hex[:8]}"
    kube.create(objects.node(name, cpu="64", labels={"name": name}), numa.topology(name, 8, 8))
    return name


def new_pods(kube, count, cpu=5, **spec):
    return kube.create(
        *(numa.pod(cpu, name=f"p-{uuid.uuid4().hex[:8]}", **spec) for _ in range(count))
    )


def current(kube, pod):
    return kube.call("GET", f"{PODS}/{pod['metadata']['name']}")


def bound(kube, pods):
    return [pod for pod in pods if current(kube, pod)["spec"].get("nodeName")]


def ask(service, verb, body, cluster="east"):
    reply = service.http("POST", f"/v1/extender/{cluster}/{verb}", json=body)
    assert reply.status == 200, reply.data
    return reply.json()


def bind(service, pod, node, cluster="east"):
    named = pod["metadata"]
    body = {
        "PodName": named["name"],
        "PodNamespace": "default",
        "PodUID": named["uid"],
        "Node": node,
    }
    return ask(service, "bind", body, cluster)["Error"]


def fits(service, node, cpu, cluster="east"):
    return ask(service, "filter", {"Pod": numa.pod(cpu), "NodeNames": [node]}, cluster).get(
        "NodeNames"
    ) == [node]


def promised(service, node, cluster="east"):
    stored = service.redis.client.hvals(f"fleetcrew:hints:{cluster}:reserved:{node}")
    return sorted(holding[0] for entry in stored for holding in json.loads(entry)["holdings"])


def test_a_real_scheduler_binds_what_fits_and_the_rest_once_room_is_freed(
    kube, service, node, cleanup
):
    example = (ROOT / "config/scheduler.yaml").read_text()
    example = example.replace("/etc/fleetcrew-scheduler/kubeconfig", str(kube.admin_kubeconfig))
    example = example.replace("/etc/fleetcrew-scheduler", str(service.folder))
    (service.folder / "scheduler.yaml").write_text(
        example.replace("https://fleetcrew.example:8443", service.extender_url)
    )
    command = [
        program("kube-scheduler"),
        f"--config={service.folder / 'scheduler.yaml'}",
        "--secure-port=0",
    ]
    cleanup(Process(command, service.folder / "scheduler.log"))

    pods = new_pods(kube, 5, schedulerName="fleetcrew-numa", nodeSelector={"name": node})

    def turned_away():
        states = (current(kube, pod) for pod in pods)
        return [p for p in states if " TopologyAffinityError" in str(p["status"].get("conditions"))]

    until(lambda: (len(bound(kube, pods)), len(turned_away())) == (2, 3), interval=0.3)
    assert promised(service, node) == [0, 1]
    [gone, _] = bound(kube, pods)
    pods.remove(gone)
    kube.call("DELETE", f"{PODS}/{gone['metadata']['name']}?gracePeriodSeconds=0")
    until(lambda: len(bound(kube, pods)) == 2, interval=0.3)

    kube.patch(f"{TOPOLOGIES}/{node}", {"zones": numa.topology(node, 8, 8, 8)["zones"]})
    until(lambda: len(bound(kube, pods)) == 3, interval=0.3)
    assert promised(service, node) == [0, 1, 2]
    outcomes = [
        entry["outcome"]
        for entry in service.http("GET", "/v1/actions?cluster=east").json()["actions"]
    ]
    assert (outcomes.count("Bound"), "Requeued" in outcomes) == (4, True)


def test_a_bind_reserves_the_memory_of_an_init_container_until_the_pod_is_initialized(
    kube, service, node
):
    zones = numa.topology(node, 8)["zones"]
    zones[0]["resources"].append({"name": "memory", "allocatable": "8Gi", "available": "8Gi"})
    kube.patch(f"{TOPOLOGIES}/{node}", {"zones": zones})
    [pod] = new_pods(kube, 1, cpu=1, initContainers=[numa.container(1, "8Gi", name="init")])

    assert bind(service, pod, node) == ""
    until(lambda: not fits(service, node, 1))
    initialized = {"conditions": [{"type": "Initialized", "status": "True"}]}
    kube.patch(f"{PODS}/{pod['metadata']['name']}/status", {"status": initialized})
    until(lambda: fits(service, node, 1))


def test_racing_binds_never_promise_a_numa_node_twice(kube, service, node):
    pods = new_pods(kube, 8)

    with ThreadPoolExecutor(8) as threads:
        errors = list(threads.map(lambda pod: bind(service, pod, node), pods))

    assert (errors.count(""), len(bound(kube, pods)), promised(service, node)) == (2, 2, [0, 1])
    assert bind(service, bound(kube, pods)[0], node) == ""
    [judged] = service.client.run(
        "hints", {"cluster": "east", "pod": numa.pod(4), "nodeNames": [node]}
    )["nodes"]
    assert judged["reason"] == "TopologyAffinityError"


@pytest.mark.parametrize("reaches_the_server", [True, False])
def test_a_worker_killed_during_a_bind_keeps_its_promise(
    kube, service, node, proxy, reaches_the_server
):
    first, *others = new_pods(kube, 3)

    def kill_the_workers(asked):
        if not asked.path.endswith("/binding"):
            return False
        proxy.fault = lambda asked: False
        if reaches_the_server:
            proxy.forward(asked)
        for worker in service.workers:
            worker.kill()
            worker.start()
        return None

    proxy.fault = kill_the_workers
    bind(service, first, node, "proxied")

    until(lambda: bind(service, others[0], node, "proxied") == "")
    until(lambda: bind(service, others[1], node, "proxied") == "TopologyAffinityError")
    until(lambda: bind(service, first, node, "proxied") == "")
    assert (bound(kube, [first, *others]), promised(service, node, "proxied")) == (
        [first, others[0]],
        [0, 1],
    )


def test_a_definite_refusal_frees_the_room_and_an_unclear_answer_does_not(
    kube, service, node, proxy
):
    refused, unclear = new_pods(kube, 2)

    proxy.fault = lambda asked: asked.path.endswith("/binding") and Answer(403, {"message": "no"})
    assert (
        "403" in bind(service, refused, node, "proxied"),
        promised(service, node, "proxied"),
    ) == (True, [])
    proxy.fault = lambda asked: asked.path.endswith("/binding") and Answer(504)
    assert (
        "504" in bind(service, unclear, node, "proxied"),
        promised(service, node, "proxied"),
    ) == (True, [0])


def test_a_bind_passes_the_write_gate_and_checks_the_pods_uid(kube, service, node):
    [pod], [unpinned] = new_pods(kube, 1), new_pods(kube, 1, cpu="500m")

    assert "`allow`" in bind(service, pod, node, "watched")
    assert "replaced" in bind(service, {"metadata": pod["metadata"] | {"uid": "other"}}, node)
    service.http("PUT", "/v1/pause/east?action=bind")
    assert "paused" in bind(service, pod, node)
    service.http("DELETE", "/v1/pause/east")

    assert bind(service, unpinned, node) == ""
    assert (bound(kube, [pod, unpinned]), promised(service, node)) == ([unpinned], [])


def test_a_reservation_settles_when_the_topology_counts_its_pod(kube, service, node):
    [pod] = new_pods(kube, 1)
    assert bind(service, pod, node) == ""
    fingerprint = reservations.fingerprint([pod_reader.read(pod)])

    counted = numa.topology(node, 3, 0, nodeTopologyPodsFingerprint=fingerprint)
    kube.patch(f"{TOPOLOGIES}/{node}", {key: counted[key] for key in ("zones", "attributes")})

    until(lambda: fits(service, node, 3) and not fits(service, node, 4))


def test_cpus_that_an_init_container_left_behind_are_not_bound_or_offered_again(kube, service):
    node = f"metal-{uuid.uuid4().hex[:8]}"
    kube.create(objects.node(node, cpu="64"), numa.topology(node, 7, 4))
    new_pods(kube, 1, cpu=1, nodeName=node, initContainers=[numa.container(6, name="init")])
    new_pods(kube, 1, cpu=4, nodeName=node)
    [pod] = new_pods(kube, 1, cpu=5)
    until(lambda: not fits(service, node, 8))

    assert bind(service, pod, node) == "TopologyAffinityError"
    assert not fits(service, node, 5)
    assert fits(service, node, 4)

    # With this many nodes, the job reads their pods in one list.
    others = [f"{node}-{number}" for number in range(20)]
    kube.create(*(numa.topology(name, 7, 4) for name in others))
    request = {"cluster": "east", "pod": numa.pod(5), "nodeNames": [node, *others]}
    judged = service.client.run("hints", request)["nodes"]
    assert [each["name"] for each in judged if each["fits"]] == others


def test_bound_pods_tell_of_the_reservations_that_redis_has_lost(kube, service, node):
    first, second, third = new_pods(kube, 3)
    assert (bind(service, first, node), bind(service, second, node)) == ("", "")

    service.redis.client.delete(*service.redis.client.keys("fleetcrew:hints:east:*"))

    assert bind(service, third, node) == "TopologyAffinityError"
    assert (promised(service, node), fits(service, node, 5)) == ([0, 1], False)


def test_a_lost_reservation_that_the_topology_counts_is_not_counted_twice(kube, service, node):
    [first, second], small = new_pods(kube, 2), new_pods(kube, 3, cpu=3)
    assert (bind(service, first, node), bind(service, second, node)) == ("", "")
    service.redis.client.delete(*service.redis.client.keys("fleetcrew:hints:east:*"))
    fingerprint = reservations.fingerprint([pod_reader.read(first)])
    counted = numa.topology(node, 3, 8, nodeTopologyPodsFingerprint=fingerprint)
    kube.patch(f"{TOPOLOGIES}/{node}", {key: counted[key] for key in ("zones", "attributes")})

    assert [bind(service, pod, node) for pod in small] == ["", "", "TopologyAffinityError"]


def test_a_reservation_that_has_settled_does_not_come_back_from_its_pod(kube, service, node):
    first, second = new_pods(kube, 2)
    assert bind(service, first, node) == ""
    key, uid = f"fleetcrew:hints:east:reserved:{node}", first["metadata"]["uid"]

    def is_swept_away():
        if stored := service.redis.client.hget(key, uid):
            service.redis.client.hset(key, uid, json.dumps(json.loads(stored) | {"settledAt": 1}))
        return not stored

    until(is_swept_away, interval=0.3)

    assert (bind(service, second, node), promised(service, node)) == ("", [0])


def test_filter_and_prioritize_answer_in_the_form_that_the_scheduler_sent(service, node):
    whole = {"metadata": {}, "items": [objects.node(node), objects.node("plain")]}
    until(lambda: all(fits(service, node, 8, cluster) for cluster in ("east", "watched") * 4))

    refused = ask(service, "filter", {"Pod": numa.pod(9), "Nodes": whole, "NodeNames": None})
    strict = ask(service, "filter", {"Pod": numa.pod(8), "NodeNames": [node, "plain"]}, "watched")
    scores = ask(service, "prioritize", {"Pod": numa.pod(8), "NodeNames": [node, "plain"]})

    assert (refused["Nodes"]["items"], refused["FailedNodes"]) == (
        whole["items"][1:],
        {node: "TopologyAffinityError"},
    )
    assert (strict["NodeNames"], strict["FailedAndUnresolvableNodes"]) == (
        [node],
        {"plain": "NoTopology"},
    )
    assert scores == [{"Host": node, "Score": 10}, {"Host": "plain", "Score": 0}]
    assert (
        "quantity" in ask(service, "filter", {"Pod": numa.pod("x"), "NodeNames": [node]})["Error"]
    )


def test_the_listener_takes_only_the_clusters_certificate_and_only_its_routes(kube, service):
    def status(certificate, method="POST", path="/v1/extender/east/filter"):
        options = {"cert_file": str(service.folder / certificate)} if certificate else {}
        with urllib3.PoolManager(ca_certs=str(kube.ca_file), retries=False, **options) as pool:
            body = {"Pod": numa.pod(1), "NodeNames": []}
            return pool.request(method, service.extender_url + path, json=body).status

    assert [
        status("client.pem"),
        status("stranger.pem"),
        status("client.pem", "GET", "/v1/jobs"),
    ] == [200, 403, 404]
    with pytest.raises(urllib3.exceptions.HTTPError):
        status(None)
    assert service.http("POST", "/v1/extender/east/filter", token=None, json={}).status == 401


def test_a_watched_copy_recovers_from_a_dropped_watch_and_from_a_410(
    kube, node, make_service, cleanup, tmp_path
):
    # Its own proxy: a child of the shared workers lists whenever its first sweep reaches it.
    proxy = cleanup(FaultyProxy(kube))
    write_kubeconfig(tmp_path / "kubeconfig", proxy.url, {"token": kube.tokens["worker"]})
    alone = make_service(clusters=[{"name": "east", "kubeconfig": "kubeconfig"}])
    alone.start_gateway()
    alone.start_worker("-c", 1)
    expired = json.dumps({"type": "ERROR", "object": {"code": 410, "message": "too old"}}).encode()
    dropped = []

    def set_free(cpus):
        kube.patch(f"{TOPOLOGIES}/{node}", {"zones": numa.topology(node, cpus)["zones"]})

    def sees_free(cpus):
        return fits(alone, node, cpus) and not fits(alone, node, cpus + 1)

    def lists():
        return sum("topologies?limit" in asked.path for asked in proxy.asked)

    proxy.fault = lambda asked: "watch=true" in asked.path and Answer(200, expired + b"\n")
    until(lambda: sees_free(8))
    set_free(6)
    until(lambda: sees_free(6))

    proxy.fault = lambda asked: "watch=true" in asked.path and dropped.append(asked)
    until(lambda: len(dropped) >= 2)  # by its second try, the worker has noticed the first drop
    listed = lists()
    set_free(4)
    refused = ask(alone, "filter", {"Pod": numa.pod(1), "NodeNames": [node]})
    assert "not synced" in refused["Error"]
    proxy.fault = lambda asked: False

    until(lambda: sees_free(4))
    assert lists() == listed, "a dropped watch goes on from where it was"

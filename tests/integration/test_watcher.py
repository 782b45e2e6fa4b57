"""What watchers do besides the mirror, and where they must do nothing."""

import json
import time

import pytest
import redis

from fleetcrew.model import packed
from fleetcrew.state.mirror import tables
from tests.support import objects
from tests.support.kube import write_kubeconfig
from tests.support.processes import ROOT, fleetcrew
from tests.support.stepping import Stepper
from tests.support.waiting import until
from tests.support.web import Answer, WebServer


def standing(service, cluster="east"):
    client = redis.Redis.from_url(service.redis.url)
    return tables.standing(client, cluster, (packed.NODES, packed.PODS))


def is_fresh(service, cluster="east", since=0):
    return (found := standing(service, cluster)) and found.is_fresh and found.observed_at > since


def await_proof(service):
    since = time.time()
    until(lambda: is_fresh(service, since=since))


def full_lists(proxy):
    paths = (each.path for each in proxy.asked if "watch=" not in each.path)
    wanted = ("/api/v1/pods?limit=500&fieldSelector=status", "/api/v1/nodes?limit=500")
    return [path for path in paths if path.startswith(wanted) and "labelSelector" not in path]


def test_a_pod_gets_its_node_with_no_webhook_and_no_sweep(scene):
    scene.serve(mode="Launch", sweepSeconds=86400)
    scene.pool()
    scene.service.start_watcher()
    until(lambda: is_fresh(scene.service))

    scene.stuck_pods("x")

    assert len(until(scene.nodes)) == 1


def test_sweeps_list_nothing_at_rest_but_take_no_step_from_the_mirror(scene, cleanup):
    scene.configure(mode="Launch")
    proxy, steps = scene.behind_a_proxy(cleanup), Stepper(scene)
    scene.pool(disruption={"consolidateAfter": "10m"})
    scene.stuck_pods("x")
    steps.launch()
    steps.sweep()
    [node] = scene.nodes()
    scene.bind("x", node["metadata"]["name"])
    steps.age_launches()
    steps.sweep()
    scene.stuck_pods("hopeless", cpu="500")
    scene.service.start_watcher()
    await_proof(scene.service)
    proxy.asked.clear()

    steps.sweep()
    assert steps.order(sender="sweep") is None
    assert full_lists(proxy) == []

    scene.delete_pods()
    await_proof(scene.service)
    steps.sweep()
    steps.age_empty_nodes()
    proxy.fault = lambda asked: "watch=" in asked.path and time.sleep(5)
    seen = len(proxy.asked)
    until(lambda: any("pods?watch=" in each.path for each in proxy.asked[seen:]))
    scene.pod("late", on=node["metadata"]["name"])
    steps.sweep()

    assert full_lists(proxy)
    assert "unschedulable" not in scene.nodes()[0]["spec"]


def test_with_the_last_releases_role_it_lists_nothing_and_jobs_work_as_before(
    kube, make_service, tmp_path
):
    role = (ROOT / "tests/fixtures/format-1/role.yaml").read_text()
    kube.kubectl("apply", "-f", "-", stdin=role.replace("name: fleetcrew", "name: earlier"))
    kube.kubectl("create", "clusterrolebinding", "old", "--clusterrole=earlier", "--user=stranger")
    kube.kubeconfig(tmp_path / "kubeconfig", user="stranger")
    service = make_service(clusters=[{"name": "east", "kubeconfig": "kubeconfig"}])
    service.start_gateway()
    service.start_worker("-c", 1)
    watcher = service.start_watcher()

    until(lambda: watcher.log.count("cannot watch resource") == 2)

    result = service.client.run("status", {"cluster": "east"})
    assert (result["observedReady"], result.get("observedAt")) == (True, None)
    assert standing(service) is None
    assert service.metrics()['fleetcrew_cluster_mirror_fresh{cluster="east"}'] == 0


def test_replicas_share_the_fleet_and_follow_its_changes(kube, make_service, tmp_path):
    def holders():
        keys = service.redis.client.keys("fleetcrew:mirror:*:lease")
        held = service.redis.client.mget(keys) if keys else []
        return sorted(held.count(holder) for holder in set(held))

    kube.kubeconfig(tmp_path / "kubeconfig", user="admin")
    clusters = [{"name": f"c{n}", "kubeconfig": "kubeconfig"} for n in range(6)]
    service = make_service(clusters=clusters, leaseSeconds=3)
    first = service.start_watcher()
    until(lambda: holders() == [6])
    service.start_watcher()
    until(lambda: holders() == [3, 3])
    assert first.stop() == 0
    until(lambda: holders() == [6])

    service.config.write_text(json.dumps({"clusters": clusters[:2]}))

    until(lambda: holders() == [2] and is_fresh(service, "c0") and is_fresh(service, "c1"))
    probe = {"FLEETCREW_WORKER_PROBE_FILE": service.processes[-1].probe_file}
    assert fleetcrew("watcher", "--probe", **probe).returncode == 0
    missing = fleetcrew("watcher", "--probe", FLEETCREW_WORKER_PROBE_FILE=tmp_path / "none")
    assert "no watcher has renewed" in missing.stderr


class Scripted(WebServer):
    """An API server with one node, whose version and watches the test sets."""

    version, node = "100", "first"

    def watch(self):
        yield _line("BOOKMARK", {"metadata": {"resourceVersion": self.version}})
        time.sleep(0.2)

    def answer(self, asked):
        if not asked.path.startswith("/api/"):
            return Answer(404)
        if "watch=" in asked.path:
            return Answer(200, self.watch())
        items = [objects.node(self.node)] if "/nodes?limit" in asked.path else []
        return Answer(200, {"metadata": {"resourceVersion": self.version}, "items": items})


def _line(kind, item):
    return json.dumps({"type": kind, "object": item}).encode() + b"\n"


@pytest.fixture
def scripted(make_service, tmp_path, cleanup):
    server = cleanup(Scripted())
    write_kubeconfig(tmp_path / "kubeconfig", server.url, {})
    server.service = make_service(clusters=[{"name": "east", "kubeconfig": "kubeconfig"}])
    server.watcher = server.service.start_watcher()
    until(lambda: is_fresh(server.service))
    return server


def nodes_of(service):
    return set(service.redis.client.hkeys("fleetcrew:mirror:east:nodes")) - {"/"}


def test_a_server_whose_storage_was_restored_is_listed_again(scripted):
    scripted.watch = lambda: iter([])
    scripted.node, scripted.version = "restored", "50"

    until(lambda: nodes_of(scripted.service) == {"restored"})


def test_a_kubeconfig_that_comes_to_name_another_server_is_followed(scripted, tmp_path, cleanup):
    other = cleanup(Scripted())
    other.node, other.version = "other", "200"

    write_kubeconfig(tmp_path / "kubeconfig", other.url, {})

    until(lambda: nodes_of(scripted.service) == {"other"})


def test_watches_that_end_early_prove_nothing(scripted):
    scripted.watch = lambda: iter([])
    seen = len(scripted.asked)
    until(lambda: len(scripted.asked) > seen + 8)
    proven = standing(scripted.service).observed_at

    until(lambda: len(scripted.asked) > seen + 20)

    assert standing(scripted.service).observed_at == proven


def test_a_watch_that_always_fails_is_followed_by_ever_rarer_lists(scripted):
    def lists():
        return sum("/nodes?limit=500" in each.path for each in scripted.asked)

    scripted.watch = lambda: iter([_line("ERROR", {"code": 410, "message": "too old"})])
    seen_at = []
    for count in range(lists(), lists() + 4):
        until(lambda count=count: lists() > count)
        seen_at.append(time.monotonic())

    assert seen_at[3] - seen_at[0] > 0.5 + 1 + 2
    until(lambda: not is_fresh(scripted.service))  # each list is true until its watch fails


def test_it_gives_its_room_to_jobs_when_redis_is_full(scripted):
    client = scripted.service.redis.client

    client.config_set("maxmemory", 1)

    until(lambda: not client.exists("fleetcrew:mirror:east:nodes", "fleetcrew:mirror:east:pods"))
    client.config_set("maxmemory", 0)
    assert scripted.watcher.is_alive

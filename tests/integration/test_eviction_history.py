"""What was evicted before is known on any clock, with any sample, and after Redis has lost it."""

import json
import time

import pytest

from fleetcrew.kube import times
from tests.support import hot_node, memory
from tests.support.hot_node import HotNode
from tests.support.kube import write_kubeconfig
from tests.support.memory import names, reasons
from tests.support.service import Service
from tests.support.waiting import until
from tests.support.web import Answer, FaultyProxy

BUDGET = 3
SPARED = "ReplacesEvictedPod"


@pytest.fixture(scope="module")
def proxy(kube):
    hot_node.prepare(kube)
    with FaultyProxy(kube) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def service(kube, proxy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    write_kubeconfig(folder / "kubeconfig", proxy.url, {"token": kube.tokens["worker"]})
    clusters = [{"name": "east", "kubeconfig": "kubeconfig", "allow": ["evict"]}]
    with Service(folder, clusters=clusters, evictionBudget=BUDGET) as service:
        service.start_gateway()
        service.start_worker("-c", 1)
        yield service


@pytest.fixture(autouse=True)
def _without_a_past(kube, proxy, service):
    proxy.fault = lambda asked: False
    hot_node.forget_events(kube)
    lose_data(service)


def lose_data(service):
    for key in service.redis.client.keys("fleetcrew:evict:*"):
        service.redis.client.delete(key)


def relieve(service, hot, *arguments, **fields):
    request = hot.request(*arguments, memoryEvictCoolTimeSeconds=0, **fields)
    [node] = service.client.run("evict", request)["nodes"]
    return node


def is_event_list(asked):
    return asked.method == "GET" and "/events?" in asked.path


def test_a_cluster_whose_clock_is_ahead_loses_one_pod_for_one_excess(service, kube):
    """The node's clock is 30 s ahead, and the first sample was 29 s old."""
    hot = HotNode(kube)
    hot.resample(30 - 29)
    relieve(service, hot)
    hot.remove_pod("large")
    hot.resample(30 + 10)
    until(lambda: relieve(service, hot, "Plan")["outcome"] != "Cooling", interval=0.3)

    assert (relieve(service, hot)["outcome"], hot.evicted()) == ("AlreadyReleasing", [])


def test_a_terminating_pod_counts_in_a_cluster_whose_clock_is_behind(service, kube, proxy):
    hot = HotNode(kube)
    hot.resample(-150)
    pods = f"/api/v1/namespaces/{hot.name}/pods"
    kube.call("DELETE", f"{pods}/large")
    listed = kube.call("GET", pods)
    listed["items"][0]["metadata"]["deletionTimestamp"] = times.rfc3339(time.time() - 150 + 30)
    proxy.fault = lambda asked: "nodeName" in asked.path and Answer(200, listed)

    assert relieve(service, hot)["outcome"] == "AlreadyReleasing"


@pytest.mark.parametrize("is_answered", [True, False])
def test_an_event_tells_of_an_eviction_that_redis_has_lost(service, kube, proxy, is_answered):
    hot = HotNode(kube)
    proxy.fault = lambda asked: not is_answered and "/eviction" in asked.path and Answer(504)
    relieve(service, hot)
    proxy.fault = lambda asked: False
    hot.remove_pod("large")
    lose_data(service)

    assert relieve(service, hot)["outcome"] == "MetricsPredateEviction"
    hot.resample()
    for mode in ("Plan", "Evict"):
        node = relieve(service, hot, mode)
        assert (node["outcome"], names(node["pending"])) == ("AlreadyReleasing", ["large"])


def test_the_pod_tells_of_an_eviction_that_left_no_event(service, kube, proxy):
    hot = HotNode(kube)
    proxy.fault = lambda asked: asked.path.endswith("/events") and Answer(500)
    relieve(service, hot)
    lose_data(service)
    kube.call("DELETE", f"/apis/{memory.METRICS}/namespaces/{hot.name}/pods/large")

    assert (relieve(service, hot)["outcome"], hot.evicted()) == (
        "MetricsPredateEviction",
        ["large"],
    )


def test_the_fleet_budget_outlives_a_loss(service, kube):
    first, second = HotNode(kube, a=4, b=4, c=4), HotNode(kube)
    assert len(relieve(service, first)["victims"]) == BUDGET
    lose_data(service)

    for mode in ("Plan", "Evict"):
        assert set(reasons(relieve(service, second, mode)).values()) == {"FleetBudget"}
    assert service.redis.client.zcard("fleetcrew:evict:budget") == BUDGET


def test_a_role_that_may_not_list_events_still_evicts_and_warns(service, kube, proxy):
    hot = HotNode(kube)
    proxy.fault = lambda asked: is_event_list(asked) and Answer(403, {"message": "no"})

    result = service.client.run("evict", hot.request())

    assert (hot.evicted(), "fleetcrew rbac" in result["warnings"][0]) == (["large"], True)


def test_a_node_is_relieved_with_a_warning_while_events_cannot_be_listed(service, kube, proxy):
    hot = HotNode(kube)
    proxy.fault = lambda asked: is_event_list(asked) and Answer(500, {"message": "etcd is down"})

    result = service.client.run("evict", hot.request())

    assert (hot.evicted(), "etcd is down" in result["warnings"][0]) == (["large"], True)


def test_an_event_outranks_an_earlier_attempt_that_redis_has_gone_back_to(service, kube):
    hot = HotNode(kube)
    relieve(service, hot)
    hot.remove_pod("large")
    key = f"fleetcrew:evict:node:east:{hot.name}"
    [(uid, stored)] = service.redis.client.hgetall(key).items()
    service.redis.client.hset(
        key, uid, json.dumps(json.loads(stored) | {"time": time.time() - 300})
    )
    hot.resample()

    assert (relieve(service, hot)["outcome"], hot.evicted()) == ("AlreadyReleasing", [])


@pytest.mark.parametrize("loses_data", [False, True])
def test_a_replacement_is_spared_on_any_node_and_an_older_replica_is_not(service, kube, loses_data):
    first, second = HotNode(kube, web=12), HotNode(kube, idle=0)
    second.add_pod("older", 11, namespace=first.name)
    time.sleep(1)  # the API server stamps whole seconds
    relieve(service, first)
    second.add_pod("successor", 12, namespace=first.name)
    if loses_data:
        lose_data(service)

    node = relieve(service, second)

    assert (names(node["victims"]), reasons(node)["successor"]) == (["older"], SPARED)
    assert any("spared until" in pod.get("message", "") for pod in node["passedOver"])


def test_only_a_landing_place_needs_all_pods(service, kube, proxy):
    def lists_of_all_pods():
        paths = [asked.path for asked in proxy.asked]
        return sum(path.startswith("/api/v1/pods?") and "nodeName" not in path for path in paths)

    hot, before = HotNode(kube), lists_of_all_pods()
    assert names(relieve(service, hot, "Plan")["victims"]) == ["large"]
    assert lists_of_all_pods() == before

    node = relieve(service, hot, requireLandingPlace=True)
    assert (set(reasons(node).values()), hot.evicted()) == ({"NoLandingPlace"}, [])
    kube.create(*memory.node("cool", 78, hot.now()))
    relieve(service, hot, requireLandingPlace=True)

    assert (hot.evicted(), lists_of_all_pods()) == (["medium"], before + 2)

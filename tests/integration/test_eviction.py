"""Evictions on a real API server, by workers that have only the printed role."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import fleetcrew
from tests.support import hot_node
from tests.support.hot_node import HotNode
from tests.support.kube import write_kubeconfig
from tests.support.memory import names, reasons
from tests.support.service import Service
from tests.support.waiting import until
from tests.support.web import Answer, FaultyProxy


@pytest.fixture(scope="module")
def shared_proxy(kube):
    hot_node.prepare(kube)
    with FaultyProxy(kube) as proxy:
        path = write_kubeconfig(
            kube.folder / "proxied", proxy.url, {"token": kube.tokens["worker"]}
        )
        proxy.cluster = {"name": "east", "kubeconfig": str(path), "allow": ["evict"]}
        yield proxy


@pytest.fixture
def proxy(shared_proxy):
    shared_proxy.fault = lambda asked: False
    shared_proxy.asked.clear()
    return shared_proxy


@pytest.fixture(scope="module")
def service(shared_proxy, tmp_path_factory):
    others = [{"name": "watched", "allow": []}, {"name": "rehearsed", "allow": ["dryRun"]}]
    clusters = [shared_proxy.cluster | changes for changes in ({}, *others)]
    with Service(tmp_path_factory.mktemp("evict"), clusters=clusters, leaseSeconds=3) as service:
        service.start_gateway()
        service.workers = [service.start_worker("-c", 3), service.start_worker("-c", 3)]
        yield service


@pytest.fixture
def hot(kube, shared_proxy):
    return HotNode(kube)


def relieve(service, hot, *arguments, **fields):
    [node] = service.client.run("evict", hot.request(*arguments, **fields))["nodes"]
    return node


def refusal(service, request):
    with pytest.raises(fleetcrew.JobError) as raised:
        service.client.run("evict", request)
    return raised.value.code


def trail(service, hot):
    actions = service.http("GET", f"/v1/actions?namespace={hot.name}").json()["actions"]
    return [(entry["object"]["name"], entry["outcome"]) for entry in reversed(actions)]


def is_eviction(asked, pod=""):
    return asked.method == "POST" and f"{pod}/eviction" in asked.path


def evictions(proxy):
    return [asked for asked in proxy.asked if is_eviction(asked)]


def test_repeated_and_simultaneous_jobs_evict_no_extra_pod(service, proxy, hot):
    with ThreadPoolExecutor(6) as threads:
        reports = list(threads.map(lambda _: relieve(service, hot), range(6)))

    assert sorted(names(report["victims"]) for report in reports) == [[]] * 5 + [["large"]]
    assert (
        relieve(service, hot, memoryEvictCoolTimeSeconds=0)["outcome"] == "MetricsPredateEviction"
    )
    hot.replace_pod("large")
    hot.resample()
    assert relieve(service, hot, memoryEvictCoolTimeSeconds=0)["outcome"] == "AlreadyReleasing"
    assert relieve(service, hot, "Plan", memoryEvictCoolTimeSeconds=3600)["outcome"] == "Cooling"
    assert (hot.evicted(), len(evictions(proxy))) == ([], 1)
    assert (trail(service, hot), hot.events()) == (
        [("large", "Evicted")],
        [("large", "evictPodSuccess")],
    )


@pytest.mark.parametrize("reaches_the_server", [True, False])
def test_a_worker_killed_before_the_record_evicts_nothing_more(
    service, proxy, hot, reaches_the_server
):
    def kill_the_workers(asked):
        if not is_eviction(asked):
            return False
        if reaches_the_server:
            proxy.forward(asked)
            hot.replace_pod("large")
            hot.resample()
        else:
            service.http("PUT", "/v1/pause")
        for worker in service.workers:
            worker.kill()
            worker.start()
        return None

    proxy.fault = kill_the_workers

    job = service.ended(service.client.submit("evict", hot.request(memoryEvictCoolTimeSeconds=0)))

    service.http("DELETE", "/v1/pause")
    [node] = job["result"]["nodes"]
    assert len(hot.events()) == reaches_the_server, "a paused job leaves no Event either"
    assert (job["tries"], len(evictions(proxy)), hot.evicted()) == (2, 1, [])
    assert (node["outcome"], names(node["victims"]), trail(service, hot)) == (
        ("TargetMet", ["large"], [("large", "Evicted")])
        if reaches_the_server
        else ("Aborted", [], [("large", "Unknown")])
    )


def test_a_redelivered_job_waits_for_a_node_that_another_job_holds(service, proxy, hot):
    lease = f"fleetcrew:evict:lease:east:{hot.name}"
    service.redis.client.set(lease, "another job", ex=600)
    assert relieve(service, hot)["outcome"] == "Busy"

    def kill_the_children(asked):
        proxy.fault = lambda asked: False
        for child in (child for worker in service.workers for child in worker.descendants()):
            child.kill()

    proxy.fault = kill_the_children
    job = service.client.submit("evict", hot.request())

    until(lambda: service.redis.client.zcard("fleetcrew:delayed:evict"), interval=0.01)
    service.redis.client.delete(lease)
    assert (service.outcome(job), hot.evicted()) == (("succeeded", 2), ["large"])


def test_a_pod_that_was_replaced_after_it_was_measured_is_spared(service, proxy, hot):
    proxy.fault = lambda asked: is_eviction(asked) and bool(hot.replace_pod("large"))

    node = relieve(service, hot)

    assert (node["outcome"], names(node["pending"]), hot.evicted()) == (
        "AlreadyReleasing",
        ["large"],
        [],
    )
    assert trail(service, hot) == [("large", "AlreadyGone")]


@pytest.mark.parametrize(("budgets", "reason"), [(1, "DisruptionBudget"), (2, "MultiplePDBs")])
def test_after_a_refusal_by_the_server_the_rest_is_planned_again(
    service, proxy, hot, budgets, reason
):
    def add_budgets(asked):
        for _ in range(budgets * is_eviction(asked, "large")):
            hot.add_budget("large")
        return False

    proxy.fault = add_budgets

    node = relieve(service, hot)

    assert (hot.evicted(), reasons(node)) == (["medium"], {"large": reason, "small": "NotNeeded"})
    assert trail(service, hot) == [("large", reason), ("medium", "Evicted")]
    assert hot.events() == [("large", "evictPodFail"), ("medium", "evictPodSuccess")]


@pytest.mark.parametrize(
    ("answer", "posts", "outcome", "spared"),
    [
        (Answer(400, {"message": "denied by policy"}), 2, "TargetMet", ["Refused", "NotNeeded"]),
        (Answer(429, {"message": "denied by policy"}), 2, "TargetMet", ["Refused", "NotNeeded"]),
        (Answer(403, {"message": "terminating"}), 1, "TargetNotMet", ["Forbidden"] * 3),
        (Answer(429, b"Too many requests", {"Retry-After": 0}), 3, "Aborted", ["Aborted"] * 3),
        (Answer(401), 1, "Aborted", ["Aborted"] * 3),
        (Answer(502), 1, "Aborted", ["Aborted"] * 3),
        (Answer(200, b"<html>"), 1, "Aborted", ["Aborted"] * 3),
        (None, 1, "Aborted", ["Aborted"] * 3),
    ],
)
def test_each_reply_to_an_eviction(service, proxy, hot, answer, posts, outcome, spared):
    proxy.fault = lambda asked: is_eviction(asked, "large") and answer

    node = relieve(service, hot)

    assert (len(evictions(proxy)), node["outcome"], list(reasons(node).values())) == (
        posts,
        outcome,
        spared,
    )
    assert hot.evicted() == ["medium"] * (outcome == "TargetMet")
    assert ("denied by policy" in json.dumps(node)) == ("Refused" in spared)


def test_the_command_points_to_the_role_when_evictions_are_forbidden(service, proxy, hot):
    proxy.fault = lambda asked: is_eviction(asked) and Answer(403, {"message": "no"})
    request = hot.request("DryRun")

    done = service.cli(
        *("evict", "--cluster", request["cluster"], "--node", request["node"]),
        *("--mode", "dry-run", "--enable"),
    )

    assert "fleetcrew rbac" in done.stderr


def test_an_eviction_whose_answer_is_lost_is_confirmed_by_reading_the_pod(service, proxy, hot):
    proxy.fault = lambda asked: is_eviction(asked) and proxy.forward(asked) and None

    assert names(relieve(service, hot)["victims"]) == hot.evicted() == ["large"]


def both(kube, **fields):
    """Two hot nodes in the order of their turns, and a request for just their pods."""
    nodes = sorted((HotNode(kube), HotNode(kube)), key=lambda hot: hot.name)
    theirs = {"include": [hot.name for hot in nodes]}
    return *nodes, nodes[0].request(node=None, evictableNamespaces=theirs, **fields)


def test_an_eviction_that_may_yet_happen_counts_against_the_limits(service, proxy, kube):
    _, second, request = both(kube, maxNoOfPodsToEvictTotal=1)
    proxy.fault = lambda asked: is_eviction(asked) and second.name not in asked.path and Answer(504)

    service.client.run("evict", request)

    assert (len(evictions(proxy)), second.evicted()) == (1, [])


def test_a_job_that_has_evicted_reports_it_though_a_later_read_fails(service, proxy, kube):
    first, second, request = both(kube)
    proxy.fault = lambda asked: f"nodeName%3D{second.name}" in asked.path and Answer(403)

    nodes = {node["name"]: node for node in service.client.run("evict", request)["nodes"]}

    assert names(nodes[first.name]["victims"]) == first.evicted() == ["large"]
    assert (nodes[second.name]["outcome"], second.evicted()) == ("Aborted", [])
    assert "403" in nodes[second.name]["message"]


def test_a_try_that_was_given_up_for_dead_evicts_nothing_when_it_wakes(service, proxy, kube):
    first, second, request = both(kube, maxNoOfPodsToEvictTotal=1)
    is_held, may_wake = threading.Event(), threading.Event()

    def hold_the_first_try(asked):
        if "poddisruptionbudgets" in asked.path and not is_held.is_set():
            is_held.set()
            may_wake.wait(60)
        return False

    proxy.fault = hold_the_first_try
    job = service.client.submit("evict", request)
    assert is_held.wait(60)
    leases, tag = "fleetcrew:leases", service.redis.client.hget(f"fleetcrew:job:{job['id']}", "tag")

    def is_tried_again():
        """Undoes each renewal, as if the first try's worker were cut off from Redis."""
        service.redis.client.zadd(leases, {tag: 1}, xx=True)
        return first.evicted()

    until(is_tried_again, interval=0.01)
    ended = service.ended(job)
    may_wake.set()

    until(lambda: second.evicted() or any("evict.superseded" in w.log for w in service.workers))
    assert (ended["result"]["victimCount"], second.evicted()) == (1, [])


def test_only_mode_evict_in_a_cluster_that_allows_it_evicts(service, proxy, hot, monkeypatch):
    assert names(relieve(service, hot, "Plan", cluster="watched")["victims"]) == ["large"]
    for cluster, mode in (("watched", "DryRun"), ("watched", "Evict"), ("rehearsed", "Evict")):
        assert refusal(service, hot.request(mode, cluster=cluster)) == "Forbidden"
    monkeypatch.setenv("FLEETCREW_CONFIG", str(service.config))
    assert fleetcrew.run("evict", hot.request("Plan"))["victimCount"] == 1
    with pytest.raises(fleetcrew.JobError, match="through a gateway"):
        fleetcrew.run("evict", hot.request())
    assert evictions(proxy) == []

    arguments = (
        "--cluster",
        "rehearsed",
        "--node",
        hot.name,
        "--enable",
        "--threshold",
        90,
        "--lower",
        85,
    )
    shown = service.cli("evict", "--mode", "dry-run", *arguments).stdout

    assert shown.startswith(" DRY RUN")
    assert f"Would go  {hot.name}/large" in shown
    [sent] = evictions(proxy)
    assert (
        sent.path.endswith("?dryRun=All"),
        json.loads(sent.body)["deleteOptions"]["dryRun"],
    ) == (True, ["All"])
    assert (hot.evicted(), hot.events(), trail(service, hot)) == ([], [], [])
    assert service.redis.client.keys(f"*{hot.name}*") == []


def test_stale_or_missing_metrics_evict_nothing(service, proxy, hot):
    proxy.fault = lambda asked: (
        asked.path.startswith("/apis/metrics.k8s.io") and Answer(503, b"down")
    )
    assert relieve(service, hot)["outcome"] == "NoNodeMetrics"
    proxy.fault = lambda asked: "poddisruptionbudgets" in asked.path and Answer(403)
    assert refusal(service, hot.request()) == "ClusterUnavailable"
    hot.resample(-181)

    assert relieve(service, hot)["outcome"] == "StaleMetrics"
    assert evictions(proxy) == []


def test_a_pause_stops_a_running_job_after_what_it_has_done(service, proxy, kube):
    hot = HotNode(kube, first=6, second=5)
    proxy.fault = lambda asked: is_eviction(asked) and service.cli("pause", "east").returncode != 0

    node = relieve(service, hot)

    assert service.cli("resume", "east").stdout.endswith("Nothing is paused there.\n")
    assert (node["outcome"], names(node["victims"]), reasons(node)) == (
        "Aborted",
        ["first"],
        {"second": "Aborted"},
    )
    assert hot.evicted() == ["first"]
    assert f"{hot.name}/first" in service.cli("actions", "--name", "first", "--since", "1h").stdout


def test_an_eviction_on_a_full_redis_is_journaled_and_a_pause_stops_the_next(service, proxy, kube):
    hot, redis = HotNode(kube, first=6, second=5), service.redis.client

    def fill_and_pause(asked):
        redis.config_set("maxmemory", 1)
        if is_eviction(asked):
            service.http("PUT", "/v1/pause")
        return False

    proxy.fault = fill_and_pause
    try:
        node = relieve(service, hot)
    finally:
        proxy.fault = lambda asked: False
        redis.config_set("maxmemory", 0)
        service.http("DELETE", "/v1/pause")

    assert (node["outcome"], trail(service, hot)) == ("Aborted", [("first", "Evicted")])
    assert redis.zcard("fleetcrew:evict:budget") > 0
    assert hot.evicted() == ["first"]


def test_a_job_that_was_queued_before_a_pause_fails_and_the_settings_can_pause_too(
    make_service, proxy, hot
):
    service = make_service(clusters=[proxy.cluster])
    service.start_gateway()
    job = service.client.submit("evict", hot.request())
    service.http("PUT", "/v1/pause?action=evict")
    worker = service.start_worker()
    assert service.outcome(job) == ("Paused", 1)
    worker.stop()

    service.http("DELETE", "/v1/pause")
    service.start_worker(FLEETCREW_PAUSED="true")

    assert refusal(service, hot.request()) == "Paused"
    assert evictions(proxy) == []


def test_racing_jobs_on_different_nodes_stay_within_the_fleet_budget(make_service, proxy, kube):
    hot_node.forget_events(kube)
    service = make_service(clusters=[proxy.cluster], evictionBudget=2)
    service.start_gateway()
    service.start_worker()
    nodes = [HotNode(kube) for _ in range(4)]
    all_have_planned = threading.Barrier(4, timeout=60)
    proxy.fault = lambda asked: "poddisruptionbudgets" in asked.path and all_have_planned.wait() < 0

    with ThreadPoolExecutor(4) as threads:
        reports = list(threads.map(lambda hot: relieve(service, hot), nodes))

    assert sorted(hot.evicted() for hot in nodes) == [[], [], ["large"], ["large"]]
    assert sum(set(reasons(report).values()) == {"FleetBudget"} for report in reports) == 2


def test_nothing_is_evicted_while_redis_is_unreachable(make_service, proxy, hot):
    service = make_service(clusters=[proxy.cluster])
    service.start_gateway()
    worker = service.start_worker()
    proxy.fault = lambda asked: "poddisruptionbudgets" in asked.path and bool(service.redis.kill())

    job = service.client.submit("evict", hot.request())

    until(lambda: worker.log.count("redis.retrying") >= 6)
    assert evictions(proxy) == []
    service.redis.start()
    assert (service.outcome(job), hot.evicted()) == (("succeeded", 1), ["large"])

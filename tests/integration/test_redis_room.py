"""A Redis that is full, and a token that would fill it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetcrew import JobError
from fleetcrew.queue import connection, intake, tries
from fleetcrew.runs import configured
from fleetcrew.settings import Cluster
from fleetcrew.state import windows
from tests.support.objects import node
from tests.support.waiting import until

HOT = {"alertname": "NodeMemoryHighUtilization", "cluster": "west"}


def fill(service, path, request, **options):
    """The jobs that were accepted, and why the next was not."""
    jobs = []
    while (reply := service.http("POST", path, json=request, **options)).status == 202:
        jobs.append(reply.json())
        assert len(jobs) < 500
    assert reply.status == 503, reply.data
    return jobs, reply.json()["detail"]


def padded(size):
    return {"objects": [node("a") | {"padding": "x" * size}]}


@pytest.fixture
def two_clusters(make_service, tmp_path):
    (tmp_path / "saved.json").write_text(json.dumps(node("a")))
    clusters = [{"name": name, "snapshot": "saved.json"} for name in ("east", "west")]
    return lambda **settings: make_service(clusters=clusters, **settings)


def test_a_full_redis_takes_a_pause_and_drains_until_it_accepts_again(two_clusters):
    service = two_clusters()
    service.start_gateway()
    redis = service.redis.client
    stock = service.stock_celery().send_task("fleetcrew.status", [padded(0)])
    remembering = service.client.submit("status", {"cluster": "east"})
    fleet = service.client.submit("status", {"clusters": ["west"]})
    redis.config_set("maxmemory", redis.info()["used_memory"] + (4 << 20))
    jobs, refusal = fill(service, "/v1/jobs/status", padded(200_000))
    room = redis.config_get("maxmemory")["maxmemory"]
    redis.config_set("maxmemory", 1)  # so that it stays full at every step

    assert "maxmemory" in refusal
    assert "maxmemory" in service.http("GET", "/readyz").json()["detail"]
    assert service.http("GET", "/readyz?exclude=maxmemory").status == 200
    assert service.http("PUT", "/v1/pause").json()["paused"]
    assert not service.http("DELETE", "/v1/pause").json()["paused"]
    assert [service.http("GET", path).status for path in ("/", "/metrics")] == [200, 200]
    worker = service.start_worker("-c", 1)
    assert {service.outcome(job) for job in (remembering, fleet, *jobs)} == {("succeeded", 1)}
    assert "maxmemory" in service.ended(fleet)["result"]["clusters"][0]["error"]["message"]
    assert json.loads(until(lambda: redis.get(f"celery-task-meta-{stock.id}")))["result"]
    assert "lease.not_renewed" not in worker.log
    assert "Traceback" not in worker.log

    # Results may fill it too. Only one that there was time to fetch is dropped.
    age = "redis.call('DEL', 'none'); redis.call('HINCRBY', KEYS[1], 'finishedAt', -60000)"
    redis.eval(age, 1, f"fleetcrew:job:{remembering['id']}")
    until(lambda: service.http("GET", f"/v1/jobs/{remembering['id']}").status == 404)

    redis.config_set("maxmemory", room)
    assert service.http("GET", "/readyz").status == 200
    assert service.client.run("status", padded(200_000))["nodeSummary"]["totalNum"] == 1


def test_no_token_takes_all_of_the_queue_or_the_store(two_clusters, tmp_path):
    (tmp_path / "east").write_text("east-secret")
    scopes = ["plan", "trigger"]
    token = {"name": "east", "tokenFile": "east", "scopes": scopes, "clusters": ["east"]}
    service = two_clusters(tokens=[token], maxWaitingJobs=10, maxStoredBytes=30_000)
    service.start_gateway()
    service.start_worker("-c", 1, "-Q", "status")
    as_east = {"token": "east-secret"}
    others = service.ended(service.client.submit("status", {"cluster": "west"}))

    def alert(cluster, name, **options):
        body = {"version": "4", "alerts": [{"labels": HOT | {"cluster": cluster, "node": name}}]}
        return service.http("POST", "/v1/hooks/alertmanager", json=body, **options)

    # Alerts count for the token that sent them, though the rule is their sender.
    statuses = [alert("east", f"n{number}", **as_east).status for number in range(10)]
    assert [status == 503 for status in statuses] == [False] * 8 + [True] * 2
    _, refusal = fill(service, "/v1/jobs/estimate", padded(3500), **as_east)
    assert "token:east would pass its share of the store" in refusal
    assert alert("west", "a").json()["jobs"][0]["duplicate"] is False

    def east_ran(request):
        return service.ended(
            service.http("POST", "/v1/jobs/status", json=request, **as_east).json()
        )

    first = east_ran({"cluster": "east"})
    until(
        lambda: (
            east_ran({"clusters": ["east"]})
            and service.http("GET", f"/v1/jobs/{first['id']}").status == 404
        )
    )
    assert service.ended(others) == others

    service.start_worker("-c", 1)
    until(lambda: not service.redis.client.exists("fleetcrew:held"))


def test_a_fleet_jobs_parts_and_their_results_count_for_its_token(make_service):
    service = make_service()
    alone = configured.load(None, {"FLEETCREW_REDIS_URL": service.redis.url})
    alone = alone.model_copy(update={"max_waiting_jobs": 10, "max_stored_bytes": 10_000})
    shared = alone.model_copy(update={"tokens": ["one", "two"]})
    client, names = connection.connect(alone), [f"c{number}" for number in range(8)]
    fleet = intake.NewJob(kind="fit", request=b"{}", cluster=None, sender="token:east")
    intake.accept(client, shared, fleet)
    client.hset(f"fleetcrew:parts:{fleet.id}", mapping=dict.fromkeys(names, ""))

    def queue_part(name):  # as a worker does, which knows no tokens
        part = intake.NewJob(
            kind="fit", request=b"{}", cluster=name, sender=fleet.sender, part_of=fleet.id
        )
        return intake.accept(client, alone, part).id

    parts = [queue_part(name) for name in names[:-1]]
    with pytest.raises(JobError, match="token:east holds its share of the queue fit"):
        queue_part(names[-1])
    for part in parts:
        tries.finish(client, alone, part, b"1" * 2000)

    other = intake.NewJob(kind="fit", request=b"1" * 1000, cluster=None, sender="token:west")
    assert intake.accept(client, shared, other).queued


def test_a_full_redis_refuses_a_sweeps_new_plan_instead_of_holding_its_slot(make_service):
    service = make_service()
    settings = configured.load(None, {"FLEETCREW_REDIS_URL": service.redis.url})
    cluster = Cluster.model_validate({"name": "east", "provider": {"kind": "kwok"}})
    client = connection.connect(settings)
    client.config_set("maxmemory", 1)

    # A worker would repeat an error of Redis itself until the job's time is up.
    with pytest.raises(JobError, match="maxmemory"):
        windows.trigger(client, settings, cluster, uid="a", mode="Launch", sender="sweep")


def test_a_large_request_waits_for_a_redis_that_is_slow_to_store_it(make_service):
    service = make_service()
    service.start_gateway()
    redis = service.redis.client
    redis.client_pause(600_000, all=False)

    def has_waited():
        return any("b" in each["flags"] and int(each["idle"]) > 3 for each in redis.client_list())

    with ThreadPoolExecutor(1) as threads:
        reply = threads.submit(service.http, "POST", "/v1/jobs/status", json=padded(9 << 20))
        try:
            until(lambda: reply.done() or has_waited())
        finally:
            redis.client_unpause()
    assert reply.result().status == 202

import json
from datetime import datetime

from tests.support.kube import write_kubeconfig
from tests.support.objects import node
from tests.support.processes import BIN
from tests.support.waiting import until
from tests.support.web import Answer, WebServer


def jobs_of(service):
    return service.http("GET", "/v1/jobs?limit=1000").json()["jobs"]


def test_each_slot_fires_once_per_selected_cluster_however_many_replicas_run(
    make_service, tmp_path
):
    (tmp_path / "up.json").write_text(json.dumps(node("a")))
    service = make_service(
        clusters=[
            {"name": "up", "snapshot": "up.json", "labels": {"env": "prod"}},
            {"name": "broken", "snapshot": "absent.json", "labels": {"env": "prod"}},
            {"name": "other", "snapshot": "up.json"},
        ],
        schedules=[
            {
                "name": "fast",
                "job": "status",
                "everySeconds": 2,
                "clusterSelector": {"matchLabels": {"env": "prod"}},
            }
        ],
    )
    service.start_gateway()
    service.start_worker()
    service.start_worker()
    service.start_worker(command=(BIN / "celery", "-A", "fleetcrew.workers", "worker"))
    before = len(jobs_of(service))

    jobs = until(lambda: len(jobs := jobs_of(service)) >= before + 4 and jobs)

    # Failures are all kept, so they show each firing.
    times = [job["createdAt"] for job in jobs if job["cluster"] == "broken"]
    slots = [datetime.fromisoformat(time).timestamp() // 2 for time in times]
    assert len(slots) == len(set(slots)) >= 3
    assert [job["cluster"] for job in jobs if job["state"] == "succeeded"] == ["up"]
    assert "other" not in {job["cluster"] for job in jobs}


def test_a_slot_is_skipped_while_the_run_before_it_is_unfinished(make_service, tmp_path, cleanup):
    server = cleanup(WebServer(lambda _: Answer(429, b"", {"Retry-After": 200})))
    write_kubeconfig(tmp_path / "slow", server.url, {})
    service = make_service(
        clusters=[{"name": "slow", "kubeconfig": "slow"}, {"name": "quick", "snapshot": "absent"}],
        schedules=[{"name": "fast", "job": "estimate", "everySeconds": 1}],
    )
    service.start_gateway()
    service.start_worker()

    until(lambda: sum(job["cluster"] == "quick" for job in jobs_of(service)) >= 4)

    assert [job["state"] for job in jobs_of(service) if job["cluster"] == "slow"] == ["running"]


def test_a_schedule_goes_on_after_the_clock_of_redis_steps_back(make_service):
    service = make_service(
        clusters=[{"name": "only", "snapshot": "absent"}],
        schedules=[{"name": "fast", "job": "estimate", "everySeconds": 1}],
    )
    redis, series = service.redis.client, "fleetcrew:schedule:fast:only"
    in_an_hour_ms = (redis.time()[0] + 3600) * 1000
    redis.hset(series, "slot", in_an_hour_ms)  # what a step back of an hour leaves
    redis.expire(series, 7200)

    service.start_worker("-c", 1)

    until(lambda: redis.zcard("fleetcrew:ended") >= 2)
    assert int(redis.hget(series, "slot")) < in_an_hour_ms

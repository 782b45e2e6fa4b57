"""What happens to jobs, workers and the gateway when Redis or the way to it fails."""

import contextlib
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from fleetcrew.queue.celery_app import App
from fleetcrew.runs import configured
from fleetcrew.stack.supervisor import free_port
from tests.support import witness as witnessing
from tests.support.redis_server import RedisServer
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import until


def held_jobs(service, witness):
    """Two jobs that fill a worker's slots, and a few behind them."""
    jobs = [service.submit(f"job{number}", None) for number in range(6)]
    until(lambda: len(witness.starts) == 2)
    return jobs


def assert_each_ran_once(service, witness, jobs):
    assert [service.outcome(job) for job in jobs] == [("succeeded", 1)] * len(jobs)
    assert {len(starts) for starts in witness.starts.values()} == {1}
    assert all(process.is_alive for process in service.processes)


def test_with_redis_down_the_gateway_answers_503_and_all_recover_without_a_restart(
    witnessed, witness
):
    service = witnessed()
    worker = service.start_worker()

    service.redis.kill()

    refused = service.http("POST", "/v1/jobs/status", json={"objects": []})
    assert (refused.status, refused.json()["code"]) == (503, "Unavailable")
    assert int(refused.headers["Retry-After"]) > 0
    assert [service.http("GET", path).status for path in ("/healthz", "/readyz")] == [200, 503]
    until(lambda: "redis.unreachable" in worker.log)
    service.redis.start()
    assert_each_ran_once(service, witness, [service.submit("after")])


def test_a_gateway_and_a_worker_can_start_before_redis(make_service, witness):
    service = make_service(clusters=[witness.cluster])
    service.redis.kill()
    service.start_gateway()

    with ThreadPoolExecutor(1) as thread:
        starting = thread.submit(service.start_worker)
        until(lambda: len(service.processes) == 2 and "unreachable" in service.processes[1].log)
        service.redis.start()
        starting.result()

    assert_each_ran_once(service, witness, [service.submit("first")])


def test_running_jobs_run_once_through_restarts_that_outlast_their_leases(witnessed, witness):
    service = witnessed()
    service.start_worker()
    jobs = [service.submit(f"job{number}", None) for number in range(2)]
    until(lambda: len(witness.starts) == 2)
    service.start_worker()

    with ThreadPoolExecutor(1) as thread:
        waiter = thread.submit(service.http, "GET", f"/v1/jobs/{jobs[0]['id']}?wait=60")
        for outage_seconds in (0, 4, 0):
            time.sleep(3)
            service.redis.kill()
            time.sleep(outage_seconds)
            service.redis.start()
        witness.released.set()

        assert waiter.result().json()["state"] == "succeeded"
    assert_each_ran_once(service, witness, jobs)


def test_a_result_that_is_ready_during_an_outage_is_stored_after_it(witnessed, witness):
    service = witnessed()
    worker = service.start_worker()
    jobs = held_jobs(service, witness)

    service.redis.kill()
    witness.released.set()
    until(lambda: "redis.retrying" in worker.log)
    service.redis.start()

    assert_each_ran_once(service, witness, jobs)


def test_dropped_connections_start_nothing_twice(witnessed, witness):
    service = witnessed()
    service.start_worker()
    jobs = held_jobs(service, witness)

    for _ in range(3):
        for kind in ("normal", "pubsub"):
            service.redis.client.client_kill_filter(_type=kind, skipme=True)
        time.sleep(1.5)
    witness.released.set()

    assert_each_ran_once(service, witness, jobs)


@pytest.fixture
def proxied(witnessed, cleanup):
    service = witnessed()
    proxy = cleanup(TcpProxy(service.redis.port))
    url = service.redis.url.replace(f":{service.redis.port}/", f":{proxy.port}/")
    service.start_worker(FLEETCREW_REDIS_URL=url)
    return service, proxy


def test_a_worker_resumes_after_its_connections_go_silent(proxied, witness):
    service, proxy = proxied
    service.ended(service.submit("before"))

    proxy.silence_open_connections()

    assert_each_ran_once(service, witness, [service.submit(f"job{n}") for n in range(4)])


def test_a_job_that_was_popped_but_never_reached_the_worker_is_delivered_again(proxied, witness):
    service, proxy = proxied
    proxy.swallow_reply_with = b"fleetcrew_job"

    assert_each_ran_once(service, witness, [service.submit("a")])
    assert proxy.swallow_reply_with is None


def test_a_silent_redis_gives_503_and_no_hang(witnessed):
    service = witnessed()

    service.redis.process.signal(signal.SIGSTOP)
    refused = service.http("GET", "/v1/jobs")
    service.redis.process.signal(signal.SIGCONT)

    assert (refused.status, service.http("GET", "/v1/jobs").status) == (503, 200)


@contextlib.contextmanager
def read_only(client):
    client.replicaof("127.0.0.1", free_port())
    yield
    client.replicaof("NO", "ONE")


@contextlib.contextmanager
def out_of_memory(client):
    client.config_set("maxmemory", 1)
    yield
    client.config_set("maxmemory", 0)


@pytest.mark.parametrize("fault", [read_only, out_of_memory])
def test_no_result_is_lost_while_redis_refuses_writes(witnessed, witness, fault):
    service = witnessed()
    service.start_worker()
    stock = service.stock_celery().send_task(
        "fleetcrew.estimate", [witnessing.request("stock", None)]
    )
    until(lambda: witness.count("stock"))
    jobs = held_jobs(service, witness)
    service.start_worker("-Q", "status")

    with fault(service.redis.client):
        witness.released.set()
        assert service.http("POST", "/v1/jobs/status", json={"objects": []}).status == 503
        time.sleep(6)

    assert stock.get(60)["maxReplicas"] == 0
    assert_each_ran_once(service, witness, jobs)
    assert service.client.run("status", {"objects": []})["ungradedNodes"] == []


def test_jobs_finish_after_a_sentinel_failover(make_service, witness, tmp_path, cleanup):
    def server(name, *config, **options):
        started = RedisServer(tmp_path / name, *config, **options)
        cleanup(contextlib.ExitStack()).callback(started.kill)
        return started

    primary = server("primary", "repl-diskless-sync-delay 0")
    follow = (f"replicaof 127.0.0.1 {primary.port}", f"masterauth {primary.password}")
    replica = server("replica", *follow, password=primary.password)
    until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    sentinel = server(
        "sentinel",
        f"sentinel monitor Jobs 127.0.0.1 {primary.port} 1",
        f"sentinel auth-pass Jobs {primary.password}",
        "sentinel down-after-milliseconds Jobs 2000",
        "sentinel failover-timeout Jobs 5000",
        sentinel=True,
    )
    service = make_service(
        redis=replica,
        clusters=[witness.cluster],
        workerConcurrency=2,
        redisSentinels=[f"127.0.0.1:{free_port()}", f"127.0.0.1:{sentinel.port}"],
        redisSentinelPassword=sentinel.password,
    )
    service.variables["FLEETCREW_REDIS_URL"] = f"redis://:{primary.password}@Jobs/0"
    service.start_gateway()
    service.start_worker()
    jobs = held_jobs(service, witness)
    until(lambda: primary.client.info("replication")["slave0"]["state"] == "online")
    primary.client.set("replicated", 1, ex=600)
    until(lambda: replica.client.get("replicated"))

    primary.kill()
    witness.released.set()

    assert_each_ran_once(service, witness, [*jobs, service.submit("after")])
    control = App(configured.load(service.config, service.variables)).control.inspect(limit=1)
    shown = str([until(control.stats), until(control.conf), *(p.log for p in service.processes)])
    assert sentinel.password not in shown
    assert primary.password not in shown


def test_flower_sees_the_end_of_a_job_just_before_the_connection_drops(witnessed):
    service = witnessed()
    flower = service.start_flower()
    service.start_worker()
    job = service.ended(service.submit("a", 0.3))
    time.sleep(0.04)  # the worker knows of the end, and has not yet published it

    for client in service.redis.client.client_list():
        if client["cmd"] == "brpop":
            service.redis.client.client_kill_filter(_id=client["id"])

    shown = f"{flower.url}/api/task/info/{job['id']}"
    until(lambda: urllib3.request("GET", shown).json()["state"] == "SUCCESS")

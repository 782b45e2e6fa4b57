import json
import resource
import socket
import subprocess
import time

import psutil
import pytest

from fleetcrew.queue import connection, intake
from fleetcrew.runs import configured
from tests.support.objects import node
from tests.support.processes import BIN, FLEETCREW
from tests.support.service import Service
from tests.support.waiting import until
from tests.unit.test_documents import alias_bomb

MIB = 1 << 20
JSON = {"Content-Type": "application/json"}


def padded(size):
    return {"objects": [{"kind": "ConfigMap", "data": "x" * size}]}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A gateway on default limits that has 400 MiB beyond what it needs to start."""
    with Service(tmp_path_factory.mktemp("capped")) as service:
        service.forks = False
        gateway = psutil.Process(service.start_gateway(MALLOC_ARENA_MAX=1).pid)
        cap = gateway.memory_info().vms + 400 * MIB
        gateway.rlimit(psutil.RLIMIT_AS, (cap, cap))
        yield service


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda: b'{"objects": ' + b"[" * (100 * MIB), "maxNesting"),
        (lambda: b'{"objects": ' + b"[" * 200 + b"]" * 200 + b"}", "maxNesting"),
        (lambda: b'{"objects": [' + b"{}," * (30 * MIB), "not JSON"),
        (lambda: b'{"objects": [], "resourceModels": [' + b"{}," * (30 * MIB) + b"{}]}", "MiB"),
        (lambda: b"{" + b"".join(b'"%d":0,' % n for n in range(6_000_000)) + b'"a":0}', "body"),
        (lambda: b"objects: []", "not JSON"),
        (lambda: b"", "not JSON"),
        (lambda: b'{"cluster": "\\ud800"}', "body"),
        (lambda: b'{"cluster": 1e999}', "body"),
        (lambda: b'{"cluster": "caf\xe9"}', "not UTF-8"),
        (lambda: '{"objects": []}'.encode("utf-16"), "not UTF-8"),
        (lambda: alias_bomb().encode(), "not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_by_name_within_the_memory_cap(capped, body, words):
    reply = capped.http("POST", "/v1/jobs/status", body=body(), headers=JSON)

    assert (reply.status, reply.json()["code"]) == (400, "InvalidRequest")
    assert words in reply.json()["detail"]


def test_the_size_limit_holds_for_a_chunked_upload(capped):
    chunks = (b" " * MIB for _ in range(600))

    reply = capped.http("POST", "/v1/jobs/status", body=chunks, headers=JSON)

    assert (reply.status, "maxJobBodyBytes" in reply.json()["detail"]) == (413, True)


@pytest.mark.parametrize(
    ("authorized", "length", "status"), [(False, 1000, 401), (True, 1 << 40, 413)]
)
def test_a_body_that_will_be_refused_is_not_waited_for(capped, authorized, length, status):
    head = ["POST /v1/jobs/status HTTP/1.1", "Host: test", "Content-Type: application/json"]
    head += [f"Content-Length: {length}", "Expect: 100-continue"]
    head += [f"Authorization: Bearer {capped.token}"] * authorized

    with socket.create_connection(("127.0.0.1", capped.port), timeout=30) as caller:
        caller.sendall("\r\n".join([*head, "", ""]).encode())

        assert caller.recv(12) == b"HTTP/1.1 %d" % status


def test_an_alias_bomb_in_a_file_is_refused_within_a_memory_cap():
    done = subprocess.run(
        [FLEETCREW, "status", "--snapshot", "-"],
        input=alias_bomb(30),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (400 * MIB, 400 * MIB)),
    )

    assert (done.returncode, "maxAliasValues" in done.stderr) == (2, True)


@pytest.mark.long
@pytest.mark.timeout(600)  # most of a minute of CPU, which a busy machine stretches
def test_schemathesis_finds_no_server_error(make_service, tmp_path):
    service = make_service()
    service.start_gateway()
    service.start_worker()
    conformance = ("status_code", "content_type", "response_schema")
    checks = ",".join(["not_a_server_error", *(f"{part}_conformance" for part in conformance)])
    command = [BIN / "schemathesis", "run", f"{service.url}/openapi.json", f"--checks={checks}"]
    command += [f"--header=Authorization: Bearer {service.token}", "--max-examples=25", "--seed=1"]
    command += [
        "--phases=coverage,fuzzing",
        "--generation-database=none",
        "--suppress-health-check=all",
    ]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-5000:]
    assert 'outcome="Internal"' not in str(service.metrics())


def test_a_full_queue_answers_503_and_shows_in_the_metrics(make_service):
    service = make_service(maxWaitingJobs=2)
    service.start_gateway()
    jobs = [service.client.submit("status", padded(0)) for _ in range(2)]

    refused = service.http("POST", "/v1/jobs/status", json=padded(0))

    assert (refused.status, "maxWaitingJobs" in refused.json()["detail"]) == (503, True)
    assert "Retry-After" in refused.headers
    assert service.http("POST", "/v1/jobs/estimate", json=padded(0)).status == 202
    service.stock_celery().send_task("fleetcrew.status", [padded(0)], priority=9)
    assert service.metrics()['fleetcrew_queue_length{queue="status"}'] == 2
    for queue in ("status", "celery"):
        until(
            lambda q=queue: (
                service.metrics()[f'fleetcrew_queue_oldest_job_age_seconds{{queue="{q}"}}'] > 0
            )
        )
    service.start_worker("-Q", "status")
    for job in jobs:
        service.ended(job)
    metrics = service.metrics()
    assert metrics['fleetcrew_queue_oldest_job_age_seconds{queue="status"}'] == 0
    assert metrics['fleetcrew_jobs_total{kind="status",outcome="succeeded"}'] == 2
    assert metrics['fleetcrew_job_duration_seconds_bucket{kind="status",le="+Inf"}'] == 2


def test_a_large_request_waits_by_key_and_goes_when_its_job_ends(make_service):
    service = make_service()
    service.start_gateway()
    redis = service.redis.client

    job = service.client.submit("status", padded(MIB))

    assert len(redis.lindex("status", 0)) < 1000
    assert redis.strlen(f"fleetcrew:request:{job['id']}") > MIB
    service.start_worker()
    assert service.outcome(job) == ("succeeded", 1)
    assert redis.keys("fleetcrew:request:*") == []


def test_at_the_storage_limit_the_oldest_ended_jobs_go_and_unfinished_ones_stay(make_service):
    service = make_service(maxStoredBytes=10_000)
    service.start_gateway()
    service.start_worker("-Q", "status")
    ended = [
        service.ended(service.client.submit("status", {"objects": [node("a")]})) for _ in range(5)
    ]

    waiting = service.client.submit("estimate", padded(9000))
    refused = service.http("POST", "/v1/jobs/estimate", json=padded(2000))

    assert (refused.status, "maxStoredBytes" in refused.json()["detail"]) == (503, True)
    kept = [job["id"] for job in service.http("GET", "/v1/jobs").json()["jobs"]]
    assert kept == [waiting["id"], ended[-1]["id"], ended[-2]["id"]]


def test_an_ended_job_expires_with_all_its_traces_and_a_waiting_one_does_not(make_service):
    service = make_service(jobRetentionSeconds=2)
    service.start_gateway()
    service.start_worker("-Q", "status")
    waiting = service.client.submit("estimate", padded(0), idempotency_key="waits")
    ended = service.client.submit("status", padded(0), idempotency_key="ends")

    until(lambda: service.http("GET", f"/v1/jobs/{ended['id']}").status == 404)

    redis = service.redis.client
    until(lambda: redis.zrange("fleetcrew:jobs", 0, -1) == [waiting["id"]])
    assert (
        redis.exists("fleetcrew:ended", "fleetcrew:sizes"),
        redis.hget("fleetcrew:stored", "results"),
    ) == (0, "0")
    assert (
        service.client.submit("estimate", padded(0), idempotency_key="waits")["id"] == waiting["id"]
    )
    assert service.client.submit("status", padded(0), idempotency_key="ends")["id"] != ended["id"]


def test_a_delayed_job_holds_no_slot_and_starts_when_it_is_due(make_service):
    service = make_service()
    service.start_gateway()
    service.start_worker("-c", 1)
    settings = configured.load(None, {"FLEETCREW_REDIS_URL": service.redis.url})
    request = json.dumps(padded(0)).encode()
    later = intake.NewJob(
        kind="status", request=request, cluster=None, sender="test", delay_seconds=4
    )
    sent_at = time.monotonic()

    intake.accept(connection.connect(settings), settings, later)

    assert service.metrics()['fleetcrew_queue_delayed{queue="status"}'] == 1
    sooner = service.ended(service.client.submit("status", padded(0)))
    assert sooner["finishedAt"] < service.ended({"id": later.id})["startedAt"]
    assert time.monotonic() - sent_at >= 4

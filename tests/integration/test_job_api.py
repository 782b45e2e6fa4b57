import base64
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import fleetcrew
from tests.support.objects import node, split_at
from tests.support.service import Service

SNAPSHOT = {"objects": [node("a")]}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    for name in ("east", "west"):
        (folder / f"{name}.json").write_text(json.dumps(node(name)))
    tokens = [
        {"name": "reader", "scopes": ["plan"]},
        {"name": "alerts", "scopes": ["trigger"]},
        {"name": "eastern", "scopes": ["plan"], "clusters": ["east"]},
    ]
    for token in tokens:
        token["tokenFile"] = f"{token['name']}.token"
        (folder / token["tokenFile"]).write_text(f"{token['name']}-secret\r\n", "utf-16")
    clusters = [{"name": name, "snapshot": f"{name}.json"} for name in ("east", "west", "lost")]
    with Service(folder, clusters=clusters, tokens=tokens) as service:
        service.start_gateway()
        service.workers = [service.start_worker(), service.start_worker()]
        yield service


def assert_problem(reply, status, code, words=""):
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/problem+json")
    assert reply.json()["code"] == code
    assert words in reply.json()["detail"]


def test_a_job_is_accepted_and_can_be_waited_for_at_its_location(service):
    accepted = service.http("POST", "/v1/jobs/status", json=SNAPSHOT)
    job = service.http("GET", accepted.headers["Location"] + "?wait=60").json()

    assert (accepted.status, accepted.json()["state"]) == (202, "queued")
    assert job["createdAt"] <= job["startedAt"] <= job["finishedAt"]
    assert {key: value for key, value in job.items() if not key.endswith("At")} == {
        "id": accepted.json()["id"],
        "kind": "status",
        "cluster": None,
        "state": "succeeded",
        "tries": 1,
        "result": fleetcrew.run("status", SNAPSHOT),
        "error": None,
    }


def test_a_failure_is_final_and_reaches_the_client_with_its_code(service):
    reply = service.http("POST", "/v1/jobs/estimate?wait=60", json={"cluster": "lost"})

    assert (reply.status, reply.json()["state"], reply.json()["tries"]) == (200, "failed", 1)
    with pytest.raises(fleetcrew.JobError, match=r"lost\.json") as failure:
        service.client.run("estimate", {"cluster": "lost"})
    assert failure.value.code == "ClusterUnavailable"


def test_200_jobs_with_different_models_on_two_replicas_each_get_their_own_answer(service):
    objects = [node(f"n{cpus}", cpu=cpus) for cpus in range(200)]
    splits = random.Random(2).sample(range(1, 201), 200)
    before = [worker.log.count("job.succeeded") for worker in service.workers]

    def grades(at):
        result = service.client.run(
            "status", {"objects": objects, "resourceModels": split_at(at, at)}
        )
        return result["resourceSummary"]["allocatableModelings"]

    with ThreadPoolExecutor(200) as threads:
        assert list(threads.map(grades, splits)) == [
            [{"grade": 0, "count": at}, {"grade": at, "count": 200 - at}] for at in splits
        ]
    assert all(
        w.log.count("job.succeeded") > n for w, n in zip(service.workers, before, strict=True)
    )


@pytest.mark.parametrize("options", [{}, {"queue": "status"}, {"priority": 7}, {"countdown": 0.2}])
def test_a_stock_celery_client_gets_the_result(service, options):
    sent = service.stock_celery().send_task("fleetcrew.status", [SNAPSHOT], **options)

    assert (
        sent.get(60) == service.client.get(sent.id)["result"] == fleetcrew.run("status", SNAPSHOT)
    )


@pytest.mark.parametrize(
    "arguments",
    [[], [{"clustr": "east"}], [SNAPSHOT, SNAPSHOT], [{"__type__": "x", "__value__": 1}]],
)
def test_a_stock_celery_client_gets_the_error(service, arguments):
    with pytest.raises(fleetcrew.JobError) as failure:
        service.stock_celery().send_task("fleetcrew.status", arguments).get(60)

    assert failure.value.code == "InvalidRequest"


def test_the_list_is_newest_first_paged_filtered_and_without_results(service):
    sent = [service.client.submit("estimate", {"cluster": "west"}) for _ in range(5)]
    for job in sent:
        service.ended(job)
    query = "/v1/jobs?kind=estimate&cluster=west&state=succeeded&limit=3"

    first = service.http("GET", query).json()
    second = service.http("GET", f"{query}&cursor={first['next']}").json()

    assert [job["id"] for job in first["jobs"] + second["jobs"]] == [
        job["id"] for job in sent[::-1]
    ]
    assert second["next"] is None
    assert "result" not in first["jobs"][0]
    assert sent[-1]["id"] in service.cli("jobs", "--cluster", "west").stdout
    assert json.loads(service.cli("jobs", sent[0]["id"]).stdout)["result"]["maxReplicas"] == 110


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code", "words"),
    [
        ("POST", "/v1/jobs/status", {"clustr": "east"}, 400, "InvalidRequest", "mean 'cluster'"),
        ("POST", "/v1/jobs/status", {"cluster": "eats"}, 400, "InvalidRequest", "mean 'east'"),
        ("POST", "/v1/jobs/status", {"objects": 3}, 400, "InvalidRequest", "objects"),
        ("POST", "/v1/jobs/status", [], 400, "InvalidRequest", "object"),
        ("POST", "/v1/jobs/status?wait=61", SNAPSHOT, 400, "InvalidRequest", "wait"),
        ("POST", "/v1/jobs/status?wait=nan", SNAPSHOT, 400, "InvalidRequest", "wait"),
        ("POST", "/v1/jobs/status", None, 415, "InvalidRequest", "application/json"),
        ("POST", "/v1/jobs/statis", SNAPSHOT, 404, "NotFound", "mean 'status'"),
        ("GET", "/v1/jobs/nothing", None, 404, "NotFound", "nothing"),
        ("GET", "/v1/jobs?state=done", None, 400, "InvalidRequest", "state"),
        ("GET", "/v2", None, 404, "NotFound", "/docs"),
    ],
)
def test_a_refusal_is_a_problem_that_names_its_cause(
    service, method, path, body, status, code, words
):
    assert_problem(service.http(method, path, json=body), status, code, words)


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/jobs/any", "/v1/clusters", "/metrics"])
def test_reading_needs_a_token_with_the_scope_plan(service, path):
    assert_problem(service.http("GET", path, token=None), 401, "Unauthorized")
    assert_problem(service.http("GET", path, token="wr\xf6ng"), 401, "Unauthorized")
    assert_problem(service.http("GET", path, token="alerts-secret"), 403, "Forbidden", "plan")
    basic = {"Authorization": "Basic " + base64.b64encode(b"anyone:reader-secret").decode()}
    assert service.http("GET", path, headers=basic).status in (200, 404)


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/docs", "/openapi.json"])
def test_probes_and_the_reference_need_no_token(service, path):
    assert service.http("GET", path, token=None).status == 200
    assert "py.warnings" not in service.processes[0].log


def test_a_token_sees_nothing_of_a_cluster_outside_its_own(service):
    eastern = fleetcrew.Client(service.url, "eastern-secret")
    visible = [
        eastern.submit("status", SNAPSHOT),
        service.client.submit("status", {"cluster": "east"}),
    ]
    hidden = [service.client.submit("status", r) for r in (SNAPSHOT, {"cluster": "west"})]

    def ask(method, path, **options):
        return service.http(method, path, token="eastern-secret", **options)

    listed = {job["id"] for job in ask("GET", "/v1/jobs?limit=1000").json()["jobs"]}
    assert [job["id"] in listed for job in visible + hidden] == [True, True, False, False]
    assert [ask("GET", f"/v1/jobs/{job['id']}").status for job in visible + hidden] == [
        200,
        200,
        404,
        404,
    ]
    assert [row["name"] for row in ask("GET", "/v1/clusters").json()["clusters"]] == ["east"]
    for name in ("west", "nowhere"):
        assert_problem(ask("POST", "/v1/jobs/status", json={"cluster": name}), 403, "Forbidden")


def test_clusters_show_their_last_status_and_its_age(service):
    result = service.client.run("status", {"cluster": "east"})

    rows = {row["name"]: row for row in service.http("GET", "/v1/clusters").json()["clusters"]}

    assert rows["east"]["status"] == result
    assert rows["east"]["ageSeconds"] >= 0
    assert (rows["lost"]["status"], rows["lost"]["ageSeconds"]) == (None, None)


def test_an_idempotency_key_gives_the_first_job_of_the_same_token_and_request(service):
    request = {"cluster": "east", "resourceModels": []}

    def submit(body, client=service.client, kind="status"):
        return client.submit(kind, body, idempotency_key="order-1")["id"]

    with ThreadPoolExecutor(8) as threads:
        [first] = set(threads.map(submit, [request] * 8))

    assert submit(dict(reversed(request.items()))) == first
    assert submit(request, fleetcrew.Client(service.url, "reader-secret")) != first
    for other in ({"body": {"cluster": "west"}}, {"body": request, "kind": "estimate"}):
        with pytest.raises(fleetcrew.JobError) as refusal:
            submit(**other)
        assert refusal.value.code == "Conflict"


def test_every_log_line_is_json(service):
    service.client.run("status", SNAPSHOT)

    for process in service.processes:
        assert all(
            {"event", "level", "time"} <= json.loads(line).keys()
            for line in process.log.splitlines()
        )

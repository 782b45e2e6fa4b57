"""Fleet requests through the queue."""

import json
import time

import pytest

import fleetcrew
from tests.support import witness as witnessing
from tests.support.objects import deployment, node, pod
from tests.support.provision import instance_type
from tests.support.service import Service
from tests.support.terminal import on_a_terminal
from tests.support.waiting import until

CPUS = {"east": 4, "lab": 2, "west": 8}
QUESTIONS = {
    "status": {},
    "estimate": {"replicaRequirements": {"resourceRequest": {"cpu": "1"}}},
    "interpret": {"operation": "InterpretReplica", "object": deployment(replicas=2)},
    "evict": {},
    "hints": {"pod": pod("p", cpu="1")},
    "provision": {"instanceTypes": [instance_type("small", 4, 0.1)]},
    "fit": {"workload": deployment(replicas=6, cpu="1")},
    "usage": {"by": "node"},
    "check": {"manifests": [deployment(replicas=6, cpu="1")]},
    "drill": {"each": "node"},
    "consolidate": {},
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    clusters = [{"name": name, "snapshot": f"{name}.json"} for name in (*CPUS, "lost")]
    for cluster in clusters[:3]:
        name = cluster["name"]
        cluster["labels"] = {"env": "dev" if name == "lab" else "prod"}
        (folder / f"{name}.json").write_text(json.dumps(node(name, cpu=CPUS[name])))
    clusters[-1]["defaults"] = {"evict": {"mode": "DryRun"}}
    tokens = [
        {"name": "reader", "scopes": ["plan"], "tokenFile": "reader"},
        {"name": "eastern", "scopes": ["plan"], "tokenFile": "eastern", "clusters": ["east"]},
    ]
    for token in tokens:
        (folder / token["name"]).write_text(token["name"])
    with Service(folder, clusters=clusters, tokens=tokens) as service:
        service.start_gateway()
        service.start_worker("-c", 1)  # a fleet job that waited would leave no slot for its parts
        yield service


def names(result):
    return [row["name"] for row in result["clusters"]]


@pytest.mark.parametrize("kind", QUESTIONS)
def test_every_kind_gives_each_cluster_the_answer_that_it_gives_alone(service, kind, monkeypatch):
    monkeypatch.setenv("FLEETCREW_CONFIG", str(service.config))
    request = QUESTIONS[kind] | {"clusters": ["west", "east", "west"]}
    alone = [
        {"name": name, "result": fleetcrew.run(kind, QUESTIONS[kind] | {"cluster": name})}
        for name in ("east", "west")
    ]

    assert service.client.run(kind, request) == {"clusters": alone}
    assert fleetcrew.run(kind, request) == {"clusters": alone}


def test_a_cluster_that_fails_fails_only_its_row_and_its_own_job(service):
    job = service.ended(service.client.submit("estimate", {"clusterSelector": {}}))

    errors = {row["name"]: row.get("error", {}).get("code") for row in job["result"]["clusters"]}
    assert (job["state"], job["cluster"], job["tries"]) == ("succeeded", None, 1)
    assert errors == {"east": None, "lab": None, "lost": "ClusterUnavailable", "west": None}
    assert service.client.get(f"{job['id']}.lost")["error"]["code"] == "ClusterUnavailable"


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"clusterSelector": {"matchLabels": {"env": "prod"}}}, ["east", "west"]),
        ({"clusterSelector": {"matchLabels": {"env": "none"}}}, []),
        ({"clusters": []}, []),
        ({"clusters": ["lab"], "cluster": None, "clusterSelector": None}, ["lab"]),
    ],
)
def test_the_gateway_and_a_stock_client_select_the_same_clusters(service, where, expected):
    assert names(service.client.run("status", where)) == expected
    sent = service.stock_celery().send_task("fleetcrew.status", [where])
    assert names(sent.get(60)) == expected


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"clusters": ["east", "wset"]}, "did you mean 'west'"),
        ({"clusters": "east"}, "clusters: expected a valid list"),
        ({"clusters": ["east"], "cluster": "west"}, "only one of"),
        ({"clusterSelector": {}, "objects": []}, "only one of"),
        ({"clusterSelector": {"env": "prod"}}, "clusterSelector: unknown key 'env'"),
        ({"clusterSelector": {}, "resourceModel": []}, "did you mean 'resourceModels'"),
        ({"clusters": [], "resourceModel": []}, "did you mean 'resourceModels'"),
    ],
)
def test_a_wrong_fleet_request_is_refused_whole(service, given, words):
    reply = service.http("POST", "/v1/jobs/status", json=given)

    assert (reply.status, reply.json()["code"]) == (400, "InvalidRequest")
    assert words in reply.json()["detail"]


def test_a_token_gets_only_its_own_clusters_and_sees_only_its_own_fleet_jobs(service):
    eastern = fleetcrew.Client(service.url, "eastern")
    someone_elses = service.client.submit("status", {"clusterSelector": {}})

    assert names(eastern.run("status", {"clusterSelector": {}})) == ["east"]
    for refused, code in (
        (lambda: eastern.run("status", {"clusters": ["east", "west"]}), "Forbidden"),
        (lambda: eastern.get(someone_elses["id"]), "NotFound"),
    ):
        with pytest.raises(fleetcrew.JobError) as failure:
            refused()
        assert failure.value.code == code


def test_one_cluster_whose_defaults_would_write_makes_the_request_need_that_scope(service):
    def status_of(request):
        return service.http("POST", "/v1/jobs/evict", json=request, token="reader").status

    assert status_of({"clusterSelector": {}}) == 403
    assert status_of({"clusterSelector": {}, "mode": "Plan"}) == 202


def held_in_both(witnessed, witness, **settings):
    service = witnessed([witness.cluster | {"name": "second"}], **settings)
    request = witnessing.request("held", None) | {"cluster": None, "clusterSelector": {}}
    return service, request


def test_a_fleet_job_outlives_its_workers_and_a_restart_of_redis(witnessed, witness):
    service, request = held_in_both(witnessed, witness)
    doomed = service.start_worker()
    job = service.client.submit("estimate", request)
    sent = service.stock_celery().send_task("fleetcrew.status", [{"clusterSelector": {}}])
    until(lambda: witness.count("held") == 2)
    assert service.client.get(job["id"])["state"] == "running"

    doomed.kill()
    service.redis.process.stop()
    service.redis.start()
    witness.released.set()
    service.start_worker()

    rows = service.ended(job)["result"]["clusters"]
    assert [row["result"]["maxReplicas"] for row in rows] == [0, 0]
    assert names(service.stock_celery().AsyncResult(sent.id).get(60)) == ["second", "witness"]
    assert service.redis.client.hget("fleetcrew:stored", "requests") == "0"


def test_rows_are_kept_although_the_jobs_of_their_clusters_are_forgotten(witnessed, witness):
    saved = witness.cluster | {"name": "quick", "defaults": {}}
    held = {"estimate": {"replicaRequirements": {"namespace": "slow--held"}}}
    service = witnessed([saved, saved | {"name": "slow", "defaults": held}], jobRetentionSeconds=1)
    service.start_worker()
    job = service.client.submit("estimate", {"clusters": ["quick", "slow"]})
    until(lambda: witness.count("slow"))
    until(lambda: service.http("GET", f"/v1/jobs/{job['id']}.quick").status == 404)

    witness.released.set()

    assert all("result" in row for row in service.ended(job)["result"]["clusters"])


def test_at_its_deadline_it_ends_and_a_part_that_has_not_begun_never_does(witnessed, witness):
    service, request = held_in_both(witnessed, witness, jobTimeoutSeconds=1)
    service.start_worker("-Q", "celery")

    sent = service.stock_celery().send_task("fleetcrew.estimate", [request])

    assert [row["error"]["code"] for row in sent.get(60)["clusters"]] == ["Timeout"] * 2
    service.start_worker("-Q", "estimate")
    assert service.outcome({"id": f"{sent.id}.second"}) == ("Timeout", 0)
    assert witness.count("held") == 0


def test_after_the_workers_were_away_past_its_deadline_its_parts_still_count(witnessed, witness):
    service, request = held_in_both(witnessed, witness, jobTimeoutSeconds=2)
    leaving = service.start_worker("-Q", "celery")
    sent = service.stock_celery().send_task("fleetcrew.estimate", [request])
    until(lambda: service.redis.client.exists("fleetcrew:delayed:celery"))
    leaving.kill()
    time.sleep(4)

    service.start_worker("-c", 3)
    until(lambda: witness.count("held") == 2)
    witness.released.set()

    assert all("result" in row for row in sent.get(60)["clusters"])


def test_a_full_queue_fails_only_the_rows_that_find_no_room(witnessed, witness):
    service, request = held_in_both(witnessed, witness, maxWaitingJobs=1)
    service.start_worker("-c", 1)
    witness.released.set()

    first, second = service.client.run("estimate", request)["clusters"]

    assert (first["result"]["maxReplicas"], second["error"]["code"]) == (0, "Unavailable")


def test_a_terminal_follows_the_parts_of_its_own_fleet_job(witnessed, witness, tmp_path):
    (tmp_path / "saved.json").write_text(json.dumps(node("a")))
    (tmp_path / "app.json").write_text(json.dumps(deployment(replicas=1, cpu="1")))
    service = witnessed([{"name": "saved", "snapshot": "saved.json"}])
    service.start_worker()
    service.client.run("estimate", {"clusters": ["saved"]})
    witness.holds_every_request = True

    code, drawn = on_a_terminal(
        *("estimate", "--all-clusters", "-f", tmp_path / "app.json"),
        watch=lambda drawn: "1/2" in drawn and witness.released.set(),
        FLEETCREW_GATEWAY=service.url,
        FLEETCREW_TOKEN=service.token,
    )

    assert code == 0
    assert "waiting for witness" in drawn

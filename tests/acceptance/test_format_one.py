"""What users stored with the first release opens whole. Never edit a fixture to make this pass."""

import json

import msgspec
import pytest
import yaml

import fleetcrew
from fleetcrew.runs import configured
from tests.support import format_one, numa, processes
from tests.support.format_one import FOLDER, assert_holds
from tests.support.service import Service
from tests.support.waiting import until

RESULTS = format_one.read("snapshot-results.json")
JOBS = format_one.read("redis-answers.json")["jobs"]
CUSTOM_KINDS = {"NodePool", "NodeResourceTopology", "NodeMetrics", "NodeSLO", "PodMetrics"}


@pytest.mark.parametrize("kind", RESULTS)
def test_the_snapshot_gives_the_results_that_it_gave(kind):
    request = RESULTS[kind]["request"] | {"objects": [format_one.read("snapshot.json")]}

    assert_holds(fleetcrew.run(kind, request), RESULTS[kind]["result"])


def test_every_key_of_the_settings_keeps_its_value():
    def as_written(value):
        if hasattr(value, "get_secret_value"):
            return value.get_secret_value()
        return str(value.relative_to(FOLDER))

    loaded = configured.load(FOLDER / "settings.yaml", {}).model_dump(by_alias=True)

    written = msgspec.json.decode(msgspec.json.encode(loaded, enc_hook=as_written))
    assert_holds(written, yaml.safe_load((FOLDER / "settings.yaml").read_text()))


def test_the_settings_find_the_snapshot_and_the_catalog_beside_them():
    done = processes.fleetcrew(
        *("provision", "--cluster", "saved", "-o", "json"),
        FLEETCREW_CONFIG=FOLDER / "settings.yaml",
    )

    assert_holds(json.loads(done.stdout), RESULTS["provision"]["result"])


@pytest.fixture(scope="module")
def cluster(kube):
    """The cluster of the snapshot, live again."""
    items = format_one.Rebased().read("snapshot.json")["items"]
    custom = {(i["apiVersion"], i["kind"]) for i in items if i["kind"] in CUSTOM_KINDS}
    for api_version, kind in custom:
        kube.define(api_version, kind, namespaced=kind == "PodMetrics")
    for name in ("batch", "shop"):
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    for item in items:
        del item["metadata"]["resourceVersion"]
        kube.create(item)
        if item["kind"] in ("Pod", "PodDisruptionBudget", "ResourceQuota"):
            path = f"{kube.collection(item)}/{item['metadata']['name']}/status"
            kube.patch(path, {"status": item["status"]})
    return kube


@pytest.fixture(scope="module")
def service(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-one")
    east = {
        "name": "east",
        "kubeconfig": str(cluster.kubeconfig(folder / "kubeconfig")),
        "allow": ["evict", "launch"],
        "instanceTypes": str(FOLDER / "catalog.json"),
        "provider": {"kind": "kwok"},
    }
    saved = {"snapshot": str(FOLDER / "snapshot.json")}
    clusters = [
        east,
        saved | {"name": "saved", "labels": {"env": "test"}},
        saved | {"name": "west"},
    ]
    sweep = {"name": "sweep", "job": "status", "everySeconds": 2}
    sweep["clusterSelector"] = {"matchLabels": {"env": "test"}}
    with Service(folder, clusters=clusters, schedules=[sweep], leaseSeconds=3) as service:
        cluster.grant_printed_role("--config", service.config, "--cluster", "east")
        service.start_gateway()
        stored = format_one.Rebased()
        stored.restore(service.redis.client)
        service.earlier = stored.read("redis-answers.json")
        # Read now, because a worker goes on from here.
        service.answers = {p: service.http("GET", p).json() for p in service.earlier["answers"]}
        service.counters = service.metrics()
        service.start_worker("-c", 2)
        yield service


def result_of(service, label):
    ended = service.ended({"id": JOBS[label]})
    assert ended["state"] == "succeeded", ended
    return ended["result"]


def test_jobs_clusters_actions_pauses_and_counters_read_as_they_did(service):
    assert_holds(service.answers, service.earlier["answers"])
    assert_holds(service.counters, service.earlier["counters"])


def test_an_idempotency_key_still_gives_its_job(service):
    again = service.client.submit("status", {"cluster": "east"}, idempotency_key="nightly")

    assert again["id"] == JOBS["idempotent"]
    with pytest.raises(fleetcrew.JobError, match="another request"):
        service.client.submit("status", {"cluster": "west"}, idempotency_key="nightly")


def test_a_stock_celery_client_gets_its_old_result_and_that_of_its_waiting_task(service):
    for label in ("celeryEnded", "celeryQueued"):
        result = service.stock_celery().AsyncResult(JOBS[label]).get(60)
        assert_holds(result, RESULTS["estimate"]["result"])


def test_queued_and_delayed_jobs_finish(service):
    assert_holds(result_of(service, "queued"), RESULTS["estimate"]["result"])
    assert result_of(service, "delayed")["summary"]["pending"] == 1


def test_a_schedule_replaces_the_success_that_it_had_kept(service):
    path = f"/v1/jobs/{JOBS['scheduled']}"

    assert service.answers[path]["state"] == "succeeded"
    until(lambda: service.http("GET", path).status == 404)


def test_a_leased_eviction_goes_on_from_its_journal_and_takes_no_second_pod(service, cluster):
    [node] = result_of(service, "leased")["nodes"]

    [action] = service.http("GET", "/v1/actions?name=medium").json()["actions"]
    namesake = cluster.call("GET", "/api/v1/namespaces/batch/pods/medium")["metadata"]
    assert [victim["uid"] for victim in node["victims"]] == [action["object"]["uid"]]
    assert action["outcome"] == "Evicted"
    assert "deletionTimestamp" not in namesake


def test_an_eviction_is_remembered(service):
    request = {"cluster": "east", "node": "hot", "memoryEvictCoolTimeSeconds": 3600}

    [node] = service.client.run("evict", request)["nodes"]

    assert node["outcome"] == "Cooling"


def test_a_reservation_still_holds_its_room(service):
    def fits(cluster):
        request = {"cluster": cluster, "pod": numa.pod(5)}
        return [node["fits"] for node in service.client.run("hints", request)["nodes"]]

    assert (fits("east"), fits("west")) == ([False], [True])


def test_a_launch_drains_its_channel_and_buys_the_planned_node_once(service, cluster):
    [planned] = format_one.read("redis.json")["keys"]["fleetcrew:launches:east"]["value"]

    [launch] = result_of(service, "launching")["launches"]

    nodes = cluster.call("GET", "/api/v1/nodes?labelSelector=fleetcrew.io/launch-id")["items"]
    assert launch["id"] == planned
    assert [node["spec"]["providerID"] for node in nodes] == [launch["providerID"]]


def test_a_fleet_job_keeps_the_part_that_it_had_and_gets_the_other(service):
    rows = [{"name": name, "result": RESULTS["fit"]["result"]} for name in ("saved", "west")]

    assert_holds(result_of(service, "fleet"), {"clusters": rows})
    assert service.outcome({"id": f"{JOBS['fleet']}.saved"}) == ("succeeded", 1)

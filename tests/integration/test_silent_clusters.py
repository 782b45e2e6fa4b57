"""Clusters that do not answer hold no slots, get honest answers, and are noticed when back."""

import re

import pytest

from fleetcrew.clusters.api_server import ApiServer
from fleetcrew.clusters.failures import SilenceError
from fleetcrew.queue import connection
from fleetcrew.settings import Cluster, Settings
from fleetcrew.state.silences import Silences
from tests.support import witness as witnessing
from tests.support.silence import SilentClusters
from tests.support.waiting import until

HOUR = 3600


def silent(service):
    pattern = re.compile(r'fleetcrew_cluster_silent_seconds\{cluster="(.*)"\}')
    return {found[1] for name in service.metrics() if (found := pattern.fullmatch(name))}


def record(service, job):
    return service.http("GET", f"/v1/jobs/{job['id']}").json()


def test_one_slot_serves_a_healthy_cluster_past_thirty_that_were_seen_silent(
    witnessed, witness, tmp_path, cleanup
):
    """No request times out within this test, so a job that reached one would hold the slot."""
    fleet = cleanup(SilentClusters(tmp_path, 30))
    service = witnessed(fleet.clusters, requestTimeoutSeconds=HOUR, jobTimeoutSeconds=HOUR)
    client, first, others = service.redis.client, fleet.names[0], fleet.names[1:]
    finder = service.start_worker("-c", 1)
    service.client.submit("estimate", {"cluster": first})
    until(lambda: silent(service) == {first})
    finder.kill()
    for name in others:
        for key, value in client.hgetall(f"fleetcrew:silence:{first}").items():
            client.hset(f"fleetcrew:silence:{name}", key, value)
        client.expire(f"fleetcrew:silence:{name}", HOUR)

    service.start_worker("-c", 1)
    waiting = [service.client.submit("estimate", {"cluster": name}) for name in fleet.names]
    healthy = service.client.submit("estimate", witnessing.request("behind-them"))

    assert service.outcome(healthy) == ("succeeded", 1)
    assert [record(service, job)["finishedAt"] for job in waiting] == [None] * 30


def test_every_kind_of_silence_gets_an_honest_answer_and_a_return_is_noticed(
    witnessed, witness, tmp_path, cleanup
):
    fleet = cleanup(SilentClusters(tmp_path, 30))
    service = witnessed(
        fleet.clusters,
        requestTimeoutSeconds=1,
        jobTimeoutSeconds=30,
        readyFailureThresholdSeconds=0,
        readySuccessThresholdSeconds=0,
    )
    service.start_worker("-c", 2)
    witness.holds_every_request = True
    everywhere = {"clusterSelector": {}}

    def refusals():
        rows = service.client.run("estimate", everywhere, timeout=200)["clusters"]
        errors = [row["error"] for row in rows]
        return all("silent since" in error["message"] for error in errors) and errors

    for error in until(refusals, seconds=200):
        assert error["code"] == "ClusterUnavailable"
        assert re.search(r"silent since 20\S+Z.* tried again .* after 20\S+Z", error["message"])
    assert silent(service) == {"witness", *fleet.names}
    [ready] = service.client.run("status", {"cluster": "witness"})["conditions"]
    assert (ready["status"], ready["reason"]) == ("False", "ClusterNotReachable")

    witness.released.set()

    def is_ready():
        result = service.ended(service.client.submit("status", {"cluster": "witness"}))["result"]
        return result and result["conditions"][0]["status"] == "True"

    until(is_ready)
    until(lambda: silent(service) == set(fleet.names))


def test_a_slow_list_does_not_hold_back_its_clusters_other_jobs(witnessed, witness):
    service = witnessed(requestTimeoutSeconds=HOUR)
    service.start_worker()
    slow = service.submit("slow", None)
    until(lambda: any(asked.path.endswith("nodes?limit=1") for asked in witness.asked))

    assert service.outcome(service.submit("next")) == ("succeeded", 1)
    until(lambda: not silent(service))
    assert record(service, slow)["state"] == "running"


class TestTheSharedState:
    @pytest.fixture
    def client(self, make_service):
        client = connection.connect(Settings.model_validate({"redisUrl": make_service().redis.url}))
        client.hset("fleetcrew:job:j", "state", "running")
        return client

    def test_a_job_fails_only_after_a_probe_that_began_in_its_time(self, client):
        silences = Silences(client, HOUR)
        assert silences.suspect("east", 2 * HOUR).must_probe
        client.hincrby("fleetcrew:silence:east", "probedAt", -HOUR * 1000)

        found = silences.of("east", "j")

        assert (found.is_confirmed, found.must_probe, found.wait_seconds > 0) == (True, True, True)
        client.hincrby("fleetcrew:silence:east", "probedAt", -HOUR * 1000)
        client.hincrby("fleetcrew:job:j", "askedAt", -HOUR * 1000)
        assert silences.of("east", "j").wait_seconds == 0

    def test_just_after_one_silence_each_other_cluster_is_probed_once(self, client):
        silences = Silences(client, HOUR)
        silences.suspect("slow", 2)
        assert silences.of("west", "j") is None

        silences.suspect("east", HOUR)

        assert silences.of("west", "j").must_probe
        silences.end("west")
        assert silences.of("west", "j") is None

    def test_it_is_dropped_when_the_clock_steps_back(self, client):
        silences = Silences(client, 32)
        silences.suspect("east", 2)
        client.hincrby("fleetcrew:silence:east", "probedAt", HOUR * 1000)

        assert silences.of("east") is None


def test_headers_that_drip_end_at_the_requests_timeout(tmp_path):
    with SilentClusters(tmp_path, 5) as silent:
        [dripping] = (each for each in silent.clusters if "dripping-headers" in each["name"])
        server = ApiServer(Cluster(**dripping), timeout_seconds=0.5, deadline=float("inf"))
        with pytest.raises(SilenceError, match="no answer"):
            server.read("/version")

"""Cancelling jobs, timed pauses and maintenance windows, with real workers and a real cluster."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from fleetcrew import Client, JobError
from fleetcrew.kube import times
from tests.support import hot_node, objects, witness
from tests.support.hot_node import HotNode
from tests.support.kube import write_kubeconfig
from tests.support.memory import names, reasons
from tests.support.service import Service
from tests.support.waiting import until
from tests.support.web import FaultyProxy
from tests.support.witness import Witness

OPENS = (datetime.now(UTC) + timedelta(hours=12)).replace(minute=0, second=0, microsecond=0)
TOKENS = {
    "planner": {"scopes": ["plan"]},
    "pauser": {"scopes": ["plan", "pause"]},
    "western": {"scopes": ["write"], "clusters": ["west"]},
}


@pytest.fixture(scope="module")
def service(kube, tmp_path_factory):
    """Its worker has one slot, and leaves the queue `fit` alone."""
    folder = tmp_path_factory.mktemp("cancel")
    hot_node.prepare(kube)
    for name in TOKENS:
        (folder / name).write_text(name)
    tokens = [{"name": name, "tokenFile": name} | more for name, more in TOKENS.items()]
    with FaultyProxy(kube) as proxy, Witness(folder) as seen:
        write_kubeconfig(folder / "proxied", proxy.url, {"token": kube.tokens["worker"]})
        east = {"name": "east", "kubeconfig": "proxied", "allow": ["evict"]}
        window = {"actions": ["evict"], "schedule": f"0 {OPENS.hour} * * *", "duration": "1h"}
        always = window | {"schedule": "@daily", "duration": "25h", "timeZone": "Asia/Tokyo"}
        clusters = [east | {"maintenanceWindows": [window, always]}, east | {"name": "west"}]
        clusters += [seen.cluster, east | {"name": "closed", "maintenanceWindows": [window]}]
        with Service(folder, clusters=clusters, tokens=tokens, leaseSeconds=3) as service:
            service.proxy, service.witness = proxy, seen
            service.start_gateway()
            service.start_worker("-c", 1, "--queues", "status,estimate,evict")
            yield service


def code_of(call, *arguments):
    with pytest.raises(JobError) as raised:
        call(*arguments)
    return raised.value.code


def cancel_at_the_first_eviction(service, job_id):
    answers = []

    def fault(asked):
        if asked.path.endswith("/eviction") and not answers:
            answers.append(service.http("DELETE", f"/v1/jobs/{until(job_id)}").status)
        return False

    service.proxy.fault = fault
    return answers


def test_a_waiting_job_ends_at_once_for_whoever_may_cancel_it(service):
    planner, pauser, western = (Client(service.url, name) for name in TOKENS)
    request = {"cluster": "east", "workload": objects.pod("one")}
    own, other = (planner.submit("fit", request)["id"] for _ in range(2))

    assert code_of(pauser.cancel, own) == "Forbidden"
    assert code_of(western.cancel, own) == code_of(planner.cancel, "none") == "NotFound"
    assert planner.get(own)["state"] == "queued"
    job = planner.cancel(own)

    assert (job["state"], job["error"]["code"], job["tries"]) == ("failed", "Cancelled", 0)
    assert planner.cancel(own) == job
    assert "cancelled by token:admin" in service.cli("cancel", other).stdout
    assert service.redis.client.llen("fit") == 0
    assert service.metrics()['fleetcrew_jobs_total{kind="fit",outcome="Cancelled"}'] == 2


def test_a_fleet_job_that_reads_ends_with_its_parts_and_wakes_its_caller(service):
    request = witness.request("held", None) | {"cluster": None, "clusters": ["west", "witness"]}
    job = service.client.submit("estimate", request)
    until(lambda: service.witness.count("held"))
    behind = service.submit("behind")

    with ThreadPoolExecutor(1) as threads:
        caller = threads.submit(service.ended, job)
        service.client.cancel(behind["id"])
        service.client.cancel(job["id"])
        assert caller.result()["error"]["code"] == "Cancelled"
    service.witness.released.set()

    assert service.outcome(after := service.submit("after"))[0] == "succeeded"
    part = service.client.get(f"{job['id']}.witness")
    assert (part["error"]["code"], part["result"]) == ("Cancelled", None)
    assert service.witness.count("behind") == 0
    assert code_of(service.client.cancel, after["id"]) == "Conflict"
    assert service.client.get(after["id"])["state"] == "succeeded"


@pytest.mark.parametrize("is_fleet", [False, True])
def test_an_eviction_stops_at_the_gate_and_reports_what_it_did(service, kube, is_fleet):
    hot, job = HotNode(kube, first=6, second=5), {}
    where = {"cluster": None, "clusters": ["east", "west"]} if is_fleet else {}
    answers = cancel_at_the_first_eviction(service, lambda: job.get("id"))

    job |= service.client.submit("evict", hot.request(**where))
    ended = service.ended(job)

    assert (answers, ended["error"]["code"], hot.evicted()) == ([202], "Cancelled", ["first"])
    result = ended["result"]
    if is_fleet:
        east, west = result["clusters"]
        assert west["error"]["code"] == "Cancelled"
        result = east["result"]
    [node] = result["nodes"]
    assert (names(node["victims"]), reasons(node)) == (["first"], {"second": "Aborted"})


def test_a_timed_pause_ends_by_itself_and_shortens_no_other(service, kube):
    request = HotNode(kube).request("DryRun", cluster="west")
    earlier = {"cluster": "west", "action": "bind", "by": "token:a", "at": None, "reason": "old"}
    service.redis.client.hset("fleetcrew:pauses", "west:bind", json.dumps(earlier))

    shown = service.cli("pause", "west", "--for", "2h").stdout
    state = service.http("PUT", "/v1/pause/west?for=1s", token="pauser").json()

    bind, _, evict, _ = state["pauses"]
    assert bind == earlier | {"until": None}
    assert times.parse(evict["until"]) - times.parse(evict["at"]) == pytest.approx(7200, abs=1)
    assert evict["until"] in shown
    assert code_of(service.client.run, "evict", request) == "Paused"
    resumed = service.cli("resume", "west").stdout
    assert "Resumed bind in west (paused by token:a: old).\n" in resumed
    assert service.http("PUT", "/v1/pause/west?for=soon").status == 400

    service.http("PUT", "/v1/pause/west", json={"for": "1s"})
    until(lambda: service.outcome(service.client.submit("evict", request))[0] == "succeeded")
    assert service.http("GET", "/v1/pause/west").json() == {"paused": False, "pauses": []}
    assert not service.redis.client.exists("fleetcrew:pauses")


def test_a_closed_window_stops_writes_and_shows_with_its_end(service, kube):
    hot, opens = HotNode(kube), times.rfc3339(OPENS.timestamp())
    kube.patch(f"/api/v1/nodes/{hot.name}", {"spec": {"unschedulable": True}})

    with pytest.raises(JobError, match=f"until {opens}.*no maintenance window is open"):
        service.client.run("evict", hot.request(cluster="closed"))

    assert hot.evicted() == []
    assert service.client.run("evict", hot.request("DryRun", cluster="closed"))["nodes"]
    shown = service.cli("status", "--cluster", "closed").stdout
    assert f"1 cordoned: {hot.name}" in shown
    assert opens in shown
    assert opens in service.http("GET", "/").data.decode()
    metrics, labels = service.metrics(), '{action="evict",cluster="closed"}'
    gauges = ("writes_paused", "window_closed", "writes_paused_until_seconds")
    assert [metrics[f"fleetcrew_cluster_{g}{labels}"] for g in gauges] == [0, 1, OPENS.timestamp()]

"""A rollout in which the workers' defaults write, and the gateway's do not."""

import json
import secrets

import pytest
import redis

from fleetcrew import Client, validation
from fleetcrew.queue import intake
from fleetcrew.settings import Settings
from tests.support import hot_node, memory
from tests.support.hot_node import HotNode
from tests.support.service import Service
from workers import timers


@pytest.fixture(scope="module")
def service(kube, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rollout")
    hot_node.prepare(kube)
    kube.kubeconfig(folder / "kubeconfig")
    secret = secrets.token_hex(12)
    (folder / "token").write_text(secret)
    cluster = {"name": "east", "kubeconfig": "kubeconfig", "allow": ["evict", "launch"]}
    cluster["provider"] = {"kind": "kwok"}
    rule = {"job": "evict", "request": {"policy": memory.POLICY}}
    evicting = rule | {"request": rule["request"] | {"mode": "Evict"}}
    settings = {
        "tokens": [{"name": "planner", "tokenFile": "token", "scopes": ["plan", "trigger"]}],
        "rules": [
            {"name": "plans", "match": {"alertname": "Plans"}, **rule},
            {"name": "evicts", "match": {"alertname": "Evicts"}, **evicting},
        ],
    }
    with Service(folder, clusters=[cluster], **settings) as service:
        cluster["defaults"] = {"evict": {"mode": "Evict"}, "provision": {"mode": "Launch"}}
        newer = folder / "newer.json"
        newer.write_text(json.dumps({"clusters": [cluster], "schedules": []}))
        service.secret, service.planner = secret, Client(service.url, secret)
        service.start_gateway()
        service.start_worker("-c", 1, FLEETCREW_CONFIG=newer)
        yield service


@pytest.fixture
def hot(kube, service):
    return HotNode(kube)


def without_mode(hot):
    return {"cluster": "east", "node": hot.name, "policy": memory.POLICY}


def through_hook(service, hook, body, media_type="application/json"):
    options = {"token": service.secret, "headers": {"Content-Type": media_type}}
    reply = service.http("POST", f"/v1/hooks/{hook}/east", body=json.dumps(body), **options)
    return service.ended(reply.json()["jobs"][0])


def alert(service, name, hot):
    alerts = [{"status": "firing", "labels": {"alertname": name, "node": hot.name}}]
    return through_hook(service, "alertmanager", {"version": "4", "alerts": alerts})


def by_job(service, hot):
    return service.ended(service.planner.submit("evict", without_mode(hot)))


def by_launch(service, _hot):
    return service.ended(service.planner.submit("provision", {"cluster": "east"}))


def by_fleet_job(service, hot):
    request = without_mode(hot) | {"cluster": None, "clusters": ["east"]}
    return service.planner.run("evict", request)["clusters"][0]


def by_event(service, hot):
    event = {"specversion": "1.0", "id": hot.name, "source": "test", "type": "fleetcrew.job.evict"}
    event["data"] = without_mode(hot)
    return through_hook(service, "cloudevents", event, "application/cloudevents+json")


def by_rule(service, hot):
    return alert(service, "Plans", hot)


@pytest.mark.parametrize("door", [by_job, by_launch, by_fleet_job, by_event, by_rule])
def test_a_workers_defaults_do_not_turn_a_plan_into_a_write(service, hot, door):
    error = door(service, hot).get("error") or {}

    assert (hot.evicted(), error.get("code")) == ([], "Forbidden")
    assert "`defaults`" in error["message"]


def test_whoever_may_write_still_does_and_a_plan_still_plans(service, kube):
    by_token, by_fleet, by_alert, by_celery, planned = nodes = [HotNode(kube) for _ in range(5)]

    service.client.run("evict", without_mode(by_token))
    service.client.run("evict", without_mode(by_fleet) | {"cluster": None, "clusters": ["east"]})
    alert(service, "Evicts", by_alert)
    service.stock_celery().send_task("fleetcrew.evict", [without_mode(by_celery)]).get(60)

    assert service.planner.run("evict", planned.request("Plan"))["victimCount"] == 1
    assert [hot.evicted() for hot in nodes] == [["large"]] * 4 + [[]]


def test_a_schedule_that_plans_where_it_fired_does_not_write_on_another_worker(service, hot):
    request = {"node": hot.name, "policy": memory.POLICY}
    schedule = {"name": "plans", "job": "evict", "everySeconds": 60, "request": request}
    firing = validation.parse(Settings, {"clusters": [{"name": "east"}], "schedules": [schedule]})

    with redis.Redis.from_url(service.redis.url) as client:
        [job] = timers.of(firing, client)[0].jobs()
        intake.accept(client, firing, job)

    error = service.ended({"id": job.id}).get("error") or {}
    assert (hot.evicted(), error.get("code")) == ([], "Forbidden")

import base64
import hashlib
import hmac
import json
import time
import uuid

import pytest

from tests.support.service import Service

HOT = {"alertname": "NodeMemoryHighUtilization", "cluster": "east"}
JSON = {"Content-Type": "application/json"}
STRUCTURED = {"Content-Type": "application/CloudEvents+json; charset=utf-8"}
BATCH = {"Content-Type": "application/cloudevents-batch+json"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Without workers, so that each queued request can be read."""
    folder = tmp_path_factory.mktemp("hooks")
    tokens = [{"name": scope, "scopes": [scope]} for scope in ("trigger", "plan", "pause")]
    tokens.append({"name": "western", "scopes": ["write"], "clusters": ["west"]})
    for token in tokens:
        token["tokenFile"] = token["name"]
        (folder / token["name"]).write_text(token["name"])
    clusters = [
        {"name": "east", "labels": {"env": "prod"}},
        {"name": "west", "defaults": {"evict": {"mode": "Evict"}}},
    ]
    rule = {
        "name": "hot",
        "match": {"alertname": "Hot|Warm"},
        "job": "evict",
        "request": {"mode": "Evict"},
    }
    rule["clusterSelector"] = {"matchLabels": {"env": "prod"}}
    with Service(folder, clusters=clusters, tokens=tokens, rules=[rule]) as service:
        service.start_gateway()
        yield service


def queued(service, job):
    return json.loads(service.redis.client.get(f"fleetcrew:request:{job['id']}"))


def alerts(service, *labels, path="", token="trigger", status="firing"):
    body = {"version": "4", "alerts": [{"status": status, "labels": each} for each in labels]}
    reply = service.http("POST", f"/v1/hooks/alertmanager{path}", token=token, json=body)
    assert reply.status == 202, reply.data
    return reply.json()


def reasons(answer):
    return [entry["reason"] for entry in answer["ignored"]]


def test_the_rule_and_never_the_payload_says_what_is_done(service):
    ours = {
        "alertname": "Warm",
        "cluster": "east",
        "node": "n1",
        "instance": "other",
        "mode": "Plan",
    }
    stock = HOT | {"cluster": "west", "instance": "192.0.2.7:9100", "mode": "Evict"}

    first, second = alerts(service, ours, stock)["jobs"]

    assert queued(service, first) == {"mode": "Evict", "cluster": "east", "node": "n1"}
    assert queued(service, second) == {
        "mode": "Plan",
        "policy": {"enable": True},
        "cluster": "west",
        "node": "192.0.2.7:9100",
    }


def test_alerts_about_one_target_collapse_for_a_minute(service):
    before = set(service.redis.client.keys("fleetcrew:once:*"))

    jobs = alerts(
        service, HOT | {"node": "n2", "replica": "a"}, HOT | {"node": "n2", "replica": "b"}
    )["jobs"]
    jobs += alerts(service, HOT | {"node": "n2", "cluster": "elsewhere"}, path="/east")["jobs"]

    assert [(job["id"], job["duplicate"]) for job in jobs] == [
        (jobs[0]["id"], d) for d in (False, True, True)
    ]
    [key] = set(service.redis.client.keys("fleetcrew:once:*")) - before
    assert 0 < service.redis.client.ttl(key) <= 60


def test_an_unusable_alert_is_ignored_by_name_and_fails_no_other(service):
    answer = alerts(
        service,
        {"alertname": "Hotter", "cluster": "east"},
        {"alertname": "Hot", "cluster": "west", "node": "n"},
        None,
        HOT | {"cluster": "north", "node": "n"},
        {"alertname": HOT["alertname"], "node": "n"},
        HOT | {"job": "kube-state-metrics", "instance": "192.0.2.9:8080"},
        HOT
        | {
            "alertname": "KubeNodeEviction",
            "eviction_signal": "allocatableMemory.available",
            "node": "n3",
        },
    )

    assert reasons(answer) == ["NoRule"] * 3 + ["UnknownCluster"] * 2 + ["NoNode"]
    assert [job["kind"] for job in answer["jobs"]] == ["evict"]
    assert (
        service.metrics()['fleetcrew_triggers_ignored_total{hook="alertmanager",reason="NoNode"}']
        == 1
    )
    assert reasons(alerts(service, HOT | {"node": "n"}, token="western")) == ["UnknownCluster"]


def test_only_marked_rules_act_on_a_resolved_alert(service):
    answer = alerts(
        service, HOT | {"node": "n"}, HOT | {"alertname": "KubeNodeUnreachable"}, status="resolved"
    )

    assert (reasons(answer), [job["kind"] for job in answer["jobs"]]) == (["Resolved"], ["status"])


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"token": None, "json": {}}, 401),
        ({"token": "plan", "json": {}}, 403),
        ({"json": {"version": "1", "alerts": []}}, 400),
        ({"json": {"version": "4", "alerts": {}}}, 400),
        ({"body": b"{}"}, 415),
        ({"body": b" " * (5 << 20), "headers": JSON}, 413),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_bad_delivery_is_refused(service, options, status):
    assert service.http("POST", "/v1/hooks/alertmanager", **options).status == status


def test_a_delivery_that_failed_is_not_taken_for_a_duplicate(make_service):
    service = make_service(clusters=[{"name": "only"}], maxWaitingJobs=1)
    service.start_gateway()
    first, second = ({"alertname": HOT["alertname"], "node": name} for name in "ab")
    body = {"version": "4", "alerts": [{"labels": first}, {"labels": second}]}

    refused = service.http("POST", "/v1/hooks/alertmanager", json=body)
    assert (refused.status, "Retry-After" in refused.headers) == (503, True)
    service.redis.client.rpop("evict")

    assert [job["duplicate"] for job in alerts(service, first, second, token=...)["jobs"]] == [
        True,
        False,
    ]


def test_grafana_needs_its_signature_when_a_secret_is_set_and_then_no_token(make_service, tmp_path):
    (tmp_path / "hmac").write_text("shared")
    service = make_service(
        clusters=[{"name": "east"}], grafanaHmacSecretFile="hmac", grafanaTimestampHeader="X-Sent"
    )
    service.start_gateway(FLEETCREW_ADMIN_TOKEN="")
    labels = [HOT | {"node": "n"}, {"alertname": "TestAlert", "instance": "Grafana"}]
    body = json.dumps(
        {"version": "1", "alerts": [{"status": "firing", "labels": each} for each in labels]}
    )

    def send(secret=b"shared", age=0):
        sent = str(int(time.time()) - age)
        signature = hmac.new(secret, f"{sent}:{body}".encode(), hashlib.sha256).hexdigest()
        headers = JSON | {"X-Sent": sent, "X-Grafana-Alerting-Signature": signature}
        return service.http("PUT", "/v1/hooks/grafana", token=None, body=body, headers=headers)

    assert (len(send().json()["jobs"]), reasons(send().json())) == (1, ["NoRule"])
    assert [send(b"wrong").status, send(age=400).status] == [401, 401]
    assert service.http("POST", "/v1/hooks/grafana", body=body, headers=JSON).status == 401
    assert service.http("POST", "/v1/hooks/alertmanager", body=body, headers=JSON).status == 404


def event(**changes):
    named = {
        "specversion": "1.0",
        "id": uuid.uuid4().hex,
        "source": "/tests/é",
        "type": "fleetcrew.job.status",
    }
    return named | {"data": {"cluster": "east"}} | changes


def send_event(service, body, headers=STRUCTURED, path="", token="plan"):
    return service.http(
        "POST", f"/v1/hooks/cloudevents{path}", token=token, body=json.dumps(body), headers=headers
    )


def test_a_cloud_event_is_the_same_event_in_every_mode(service):
    sent = event()
    binary = JSON | {
        "CE-SpecVersion": "1.0",
        "ce-id": f'"{sent["id"]}"',
        "ce-source": "/tests/%C3%A9",
        "ce-type": sent["type"],
    }
    encoded = sent | {"data": None, "data_base64": base64.b64encode(b"{}").decode()}

    replies = [
        send_event(service, sent),
        send_event(service, {}, binary, path="/east?access_token=plan", token=None),
        send_event(service, [encoded, sent | {"source": "other"}], BATCH, path="/east"),
    ]

    jobs = [job for reply in replies for job in reply.json()["jobs"]]
    assert [job["id"] == jobs[0]["id"] for job in jobs] == [True, True, True, False]
    assert queued(service, jobs[0]) == {"cluster": "east"}


def test_a_bad_event_is_refused_alone_and_ignored_in_a_batch(service):
    evicting = event(type="fleetcrew.job.evict", data={"cluster": "west"})
    bad = [
        event(id=""),
        event(data={"clustr": 1}),
        event(data_base64="e30="),
        evicting,
        event(data={"cluster": "north"}),
    ]

    assert [send_event(service, each).status for each in bad] == [400, 400, 400, 403, 400]
    answer = send_event(service, [*bad, 7, event(type="other"), event()], BATCH).json()
    assert reasons(answer) == [*["Invalid"] * 4, "UnknownCluster", "Invalid", "NoRule"]
    assert len(answer["jobs"]) == 1
    assert (
        send_event(service, event(), {"Content-Type": "application/cloudevents+avro"}).status == 415
    )
    assert send_event(service, event(), token="trigger").status == 403


def test_the_webhook_handshake_of_cloud_events(service):
    reply = service.http(
        "OPTIONS", "/v1/hooks/cloudevents", headers={"WebHook-Request-Origin": "bus.example"}
    )

    assert (reply.headers["Allow"], reply.headers["WebHook-Allowed-Origin"]) == (
        "POST",
        "bus.example",
    )


def test_a_job_that_writes_needs_the_scope_write_even_by_a_clusters_default(service):
    def status(token, **request):
        return service.http("POST", "/v1/jobs/evict", token=token, json=request).status

    assert [status("plan", cluster="east", mode=mode) for mode in ("Plan", "DryRun", "Evict")] == [
        202,
        403,
        403,
    ]
    assert [status(token, cluster="west") for token in ("plan", "western")] == [403, 202]


def test_pauses_show_who_and_why_and_respect_scopes_and_clusters(service):
    def paused(path="", token="plan"):
        state = service.http("GET", f"/v1/pause{path}", token=token).json()
        return state["paused"], [(pause["cluster"], pause["action"]) for pause in state["pauses"]]

    for method, path, token in (
        ("PUT", "", "plan"),
        ("PUT", "", "western"),
        ("PUT", "/east", "western"),
        ("DELETE", "", "pause"),
    ):
        assert service.http(method, f"/v1/pause{path}", token=token).status == 403
    reply = service.http(
        "PUT", "/v1/pause/east?action=evict", token="pause", json={"reason": "upgrade"}
    )

    [pause] = reply.json()["pauses"]
    assert (pause["by"], pause["reason"], bool(pause["at"])) == ("token:pause", "upgrade", True)
    assert (paused(), paused("/east")) == (
        (False, [("east", "evict")]),
        (True, [("east", "evict")]),
    )
    assert paused("/east?action=bind") == paused(token="western") == (False, [])
    service.http("PUT", "/v1/pause")
    service.http("DELETE", "/v1/pause?action=bind")
    assert paused("/west") == (True, [(None, "drain"), (None, "evict"), (None, "launch")])

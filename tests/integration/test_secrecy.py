import base64
import contextlib
import json

import psutil
import urllib3

from tests.support import witness as witnessing
from tests.support.objects import node
from tests.support.waiting import until

MARK = "classified"


def test_flower_lists_jobs_and_nothing_shows_a_secret_a_request_or_a_result(witnessed, witness):
    service = witnessed(logLevel="debug")
    flower = service.start_flower()
    service.start_worker()
    events = service.redis.client.pubsub()
    events.psubscribe("*")
    stock = service.stock_celery()
    # The first names the node in its result, and the second quotes the request in its error.
    requests = [{"objects": [node(MARK, pods="0")]}, {"objects": [node("a", cpu=MARK)]}]

    ids = [service.ended(service.client.submit("status", request))["id"] for request in requests]
    ids += [stock.send_task("fleetcrew.status", [request]).id for request in requests]
    ids.append(stock.send_task("fleetcrew.unknown", [MARK]).id)
    running = stock.send_task("fleetcrew.estimate", [witnessing.request(MARK, None)])
    service.http("GET", f"/v1/jobs?token={service.token}", token=MARK)
    until(lambda: witness.count(MARK))

    def page(path):
        return urllib3.request("GET", flower.url + path, timeout=30).data.decode()

    def states():
        tasks = json.loads(page("/api/tasks"))
        return [tasks.get(task_id, {}).get("state") for task_id in ids]

    until(lambda: states() == ["SUCCESS", "FAILURE", "SUCCESS", "FAILURE", "FAILURE"])
    [name] = until(lambda: json.loads(page("/api/workers?refresh=1")))
    details = f"/api/workers?refresh=1&workername={name}"
    workers = until(lambda: running.id in (text := page(details)) and text)
    assert '"estimate"' in page("/api/queues/length")
    shown = [workers, *map(page, ("/api/tasks", "/broker", "/metrics", f"/worker/{name}"))]
    shown += [
        page(f"{path}/{task_id}") for task_id in ids for path in ("/task", "/api/task/result")
    ]
    shown += [process.log for process in service.processes]
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):  # it has ended since it was listed
            shown.append(str(process.cmdline()))
    shown += celery_events(events)
    for secret in (MARK, service.token, service.redis.password):
        assert [
            text[max(text.find(secret) - 300, 0) :][:400] for text in shown if secret in text
        ] == []


def celery_events(subscription):
    heard = iter(lambda: subscription.get_message(timeout=0.05), None)
    sent = [json.loads(m["data"]) for m in heard if "celeryev" in str(m["channel"])]
    bodies = [base64.b64decode(message["body"]).decode() for message in sent]
    assert any("task-succeeded" in body for body in bodies)
    return bodies

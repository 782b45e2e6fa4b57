"""Reservations, batch windows and the admission hook, on a real Redis."""

from concurrent.futures import ThreadPoolExecutor

import redis

from fleetcrew import settings
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.state import windows
from fleetcrew.state.gate import Gate, Write
from fleetcrew.state.launches import Launches, Order
from tests.support.waiting import until

EAST = {"name": "east", "context": "unused", "allow": ["launch"]}


def test_racing_reservations_never_pass_a_limit(make_service):
    service = make_service(clusters=[EAST])
    loaded, client = settings.load(service.config, {}), redis.Redis.from_url(service.redis.url)
    shared = Launches(client, "east", "job")
    who = {"action": "launch", "job": "job", "sender": "test"}
    gate = Gate(client=client, settings=loaded, cluster=loaded.clusters[0], **who)
    alike = {"state": "Planned", "pool": "p", "instance_type": "m", "planned_at": 0, "labels": {}}
    alike |= {"taints": (), "startup_taints": (), "allocatable": {}}
    launches = [
        Launch(id=str(n), capacity={"cpu": 4}, limits={"cpu": 16}, **alike) for n in range(20)
    ]
    shared.take_lease(60)
    shared.begin(Order({}, launches))
    shared.observe({"p": {"cpu": 4}}, [], [])

    def admitted():
        def ask(launch):
            write = Write(kind="Node", namespace="", name=launch.name, uid=launch.id, reason="")
            return None if shared.admit_create(gate, write, launch) else launch

        with ThreadPoolExecutor(10) as threads:
            return list(filter(None, threads.map(ask, launches)))

    first, second, third = admitted()
    assert admitted() == [first, second, third]
    shared.observe({"p": {"cpu": 8}}, [first], [])
    shared.move(second, second.failed("Timeout", "its machine may exist"))
    assert admitted() == [first, third]
    shared.forget(second)
    assert len(admitted()) == 3


def test_admission_allows_everything_and_only_a_real_pod_opens_a_window(make_service):
    provider = {"kind": "kwok", "windowIdleSeconds": 500, "windowMaxSeconds": 100}
    service = make_service(clusters=[EAST | {"provider": provider}])
    service.start_gateway()

    def review(uid, path="", token=..., **more):
        asked = {"uid": "r", "operation": "CREATE", "resource": {"resource": "pods"}}
        body = {"request": asked | {"object": {"metadata": {"uid": uid}}} | more}
        reply = service.http("POST", f"/v1/hooks/admission{path}", json=body, token=token)
        assert reply.json()["response"] == {"uid": "r", "allowed": True}

    def jobs():
        return service.http("GET", "/v1/jobs").json()["jobs"]

    review("dry", dryRun=True)
    review("stranger", token="wrong")
    review("mighty token in the path", f"/east/{service.token}")
    review("elsewhere", "/west")
    review("bound", object={"spec": {"nodeName": "a"}})
    review("odd", object=7)
    for uid in "aab":
        review(uid)

    until(lambda: len(service.redis.client.keys("fleetcrew:trigger:*")) >= 2 and jobs())
    [job] = jobs()
    assert len(service.redis.client.keys("fleetcrew:trigger:*")) == 2
    assert 0 < windows.seconds_left(service.redis.client, "east", "Plan", job["id"]) <= 100
    assert service.http("POST", "/v1/hooks/admission", json={"request": {}}).status == 400
    service.redis.kill()
    review("with Redis down")

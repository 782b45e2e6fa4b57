"""An empty node goes within its pool's budgets, and never once it is back at work."""

import contextlib
import json
import time

import pytest

from fleetcrew.errors import JobError
from fleetcrew.state.gate import Gate
from tests.support.aws import account, moto_url  # noqa: F401
from tests.support.stepping import Stepper
from tests.support.waiting import until
from tests.support.web import Answer

# ruff: noqa: F811 - a fixture is imported by its name

CORDONED_AT = "fleetcrew.io/cordoned-at"
UNCORDON = {"spec": {"unschedulable": None}}


def leave_empty(scene, steps):
    """Until the next sweep, which may cordon them."""
    steps.sweep()
    scene.delete_pods()
    steps.age_launches()
    steps.sweep()
    steps.age_empty_nodes()


def cordoned(scene):
    return [n["metadata"]["name"] for n in scene.nodes() if n["spec"].get("unschedulable")]


def age_cordons(scene):
    for name in cordoned(scene):
        mark = {"annotations": {CORDONED_AT: "2020-01-01T00:00:00Z"}}
        scene.kube.patch(f"/api/v1/nodes/{name}", {"metadata": mark})


@pytest.fixture
def proxy(scene, cleanup):
    return scene.behind_a_proxy(cleanup)


@pytest.fixture
def due(scene, proxy, account):
    """One instance, which the next sweep removes."""
    scene.pool()
    scene.stuck_pods("x")
    steps = account.stepper()
    steps.launch()
    [instance] = account.running()
    account.join(instance)
    steps.sweep()
    leave_empty(scene, steps)
    steps.sweep()
    assert cordoned(scene) == [instance]
    age_cordons(scene)
    return steps, instance


def test_a_pools_budgets_set_the_pace(scene, kube):
    def allow(nodes):
        disruption = {"budgets": [{"nodes": nodes}, {"nodes": "0", "reasons": ["Drifted"]}]}
        path = f"/apis/karpenter.sh/v1/nodepools/{scene.name}"
        kube.patch(path, {"spec": {"disruption": disruption}})

    def sweep():
        age_cordons(scene)
        steps.sweep()
        return len(scene.nodes()), len(cordoned(scene))

    scene.pool()
    allow("0")
    scene.stuck_pods(*range(7))
    scene.configure()
    steps = Stepper(scene)
    steps.launch_all()
    leave_empty(scene, steps)

    assert [sweep(), sweep()] == [(7, 0), (7, 0)]
    allow("20%")
    assert [sweep(), sweep(), sweep()] == [(7, 2), (5, 0), (5, 1)]
    allow("0")
    assert sweep() == (5, 0)


def test_a_closed_window_begins_no_removal_and_takes_a_cordon_back(scene):
    scene.pool()
    scene.stuck_pods("x")
    scene.configure()
    steps = Stepper(scene)
    steps.launch()
    leave_empty(scene, steps)
    steps.sweep()
    assert cordoned(scene)
    age_cordons(scene)
    settings, hour = json.loads(scene.service.config.read_text()), (time.gmtime().tm_hour + 12) % 24
    window = {"actions": ["launch"], "schedule": f"0 {hour} * * *", "duration": "1h"}
    settings["clusters"][0]["maintenanceWindows"] = [window]
    scene.service.config.write_text(json.dumps(settings))

    for _ in range(2):
        Stepper(scene).sweep()
        assert (len(scene.nodes()), cordoned(scene)) == (1, [])


@pytest.mark.parametrize("freezes", ["after its gate", "as its request leaves"])
def test_a_frozen_sweep_spares_a_node_that_went_back_to_work(
    scene, kube, proxy, account, due, monkeypatch, freezes
):
    steps, instance = due
    admit, has_frozen = Gate.admit, []

    def freeze():
        if not has_frozen:
            has_frozen.append(True)
            steps.end_lease()
            kube.patch(f"/api/v1/nodes/{instance}", UNCORDON)
            scene.pod("late", on=instance)
            steps.sweep()

    if freezes == "after its gate":
        monkeypatch.setattr(Gate, "admit", lambda *a, **k: admit(*a, **k) or freeze())
    else:
        proxy.fault = lambda asked: bool(asked.method == "DELETE" and freeze())
    with contextlib.suppress(JobError):  # it has lost its lease
        steps.sweep()

    assert has_frozen
    assert (list(account.running()), len(scene.nodes())) == ([instance], 1)


def test_a_removal_that_dies_after_the_node_is_finished_even_if_redis_is_emptied(
    scene, proxy, account, due
):
    steps, _ = due

    def empty_redis(asked):
        if asked.method == "DELETE":
            scene.service.redis.client.flushall()
        return False

    proxy.fault = empty_redis
    with pytest.raises(JobError, match="lease"):
        steps.sweep()
    assert (len(account.running()), scene.nodes()) == (1, [])
    steps.sweep()
    steps.age_launches()
    steps.sweep()
    steps.sweep()

    assert (account.running(), steps.launches.all()) == ({}, [])


def test_a_node_that_someone_uncordons_gets_its_time_again(scene, kube, due):
    steps, instance = due
    kube.patch(f"/api/v1/nodes/{instance}", UNCORDON)

    steps.sweep()
    steps.sweep()

    assert (len(scene.nodes()), cordoned(scene)) == (1, [])


def test_a_removal_spares_an_instance_that_was_copied_with_its_tags(scene, account, due):
    steps, instance = due
    tags = account.running()[instance]["Tags"]
    copied = {tag["Key"]: tag["Value"] for tag in tags if "fleetcrew" in tag["Key"]}
    launched = account.running()[instance]["LaunchTime"]
    until(lambda: time.time() > launched.timestamp() + 1)  # EC2 counts in whole seconds
    copy = account.start(copied | {"fleetcrew.io/cluster": "west/nodes"})

    for _ in range(3):
        steps.sweep()

    assert (list(account.running()), steps.launches.all()) == ([copy], [])


def test_a_machine_stays_while_any_of_its_nodes_holds_work(scene, account, due):
    steps, instance = due
    account.join(instance, name="a-new-hostname", taints=())
    scene.pod("busy", on="a-new-hostname")

    steps.sweep()

    assert list(account.running()) == [instance]


def test_a_late_registration_whose_answer_is_lost_keeps_its_machine(scene, proxy, account):
    def lose_the_answer(asked):
        return asked.method == "PATCH" and proxy.forward(asked) and Answer(504)

    scene.pool()
    scene.stuck_pods("x")
    steps = account.stepper()
    steps.launch()
    [instance] = account.running()
    account.join(instance)
    steps.age_launches()
    proxy.fault = lose_the_answer

    steps.sweep()

    assert (list(account.running()), len(scene.nodes())) == ([instance], 1)

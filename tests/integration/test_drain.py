"""A drain ends with no node cordoned and no machine astray, whatever befalls it."""

import json

import pytest
import redis

import fleetcrew
from fleetcrew import settings
from fleetcrew.queue import tries
from tests.support import placing
from tests.support.control_plane import scheduling_failure
from tests.support.draining import DEPLOYMENTS, Drained
from tests.support.provision import instance_type
from tests.support.stepping import Stepper
from tests.support.waiting import until

TYPES = [instance_type("small", 2, 0.1), instance_type("large", 16, 0.5)]
REPLICAS = 4


@pytest.fixture
def oversized(scene, cleanup):
    """Four pods are left on a node that was bought for fourteen. Two small nodes would do."""

    def make(budgets=(), **options):
        scene.pool(disruption={"consolidateAfter": "0s", "budgets": list(budgets)})
        drained.serve(TYPES, **options)
        drained.deploy(14, "1")
        drained.play_until(
            lambda state: sum(map(bool, map(scheduling_failure, state.of("Pod")))) == 14
        )
        scene.launch()
        drained.settle_at(14)
        scene.kube.patch(f"{DEPLOYMENTS}/web", {"spec": {"replicas": REPLICAS}})
        drained.settle_at(REPLICAS)
        # A launch is for its pods until the scheduler has had time to bind them.
        Stepper(scene).age_launches()
        until(lambda: not any(each.has_promises for each in Stepper(scene).launches.all()))
        assert drained.types() == ["large"]
        drained.watch_readiness()
        return drained

    drained = Drained(scene, cleanup)
    yield make
    drained.clear()


def test_a_drain_goes_on_after_its_worker_is_killed_at_each_stage(oversized):
    drained = oversized()
    drained.kube.create(placing.budget("web", maxUnavailable=1))
    drained.play_until(
        lambda state: state.of("PodDisruptionBudget")[0]["status"]["disruptionsAllowed"]
    )
    [worker], job = drained.scene.workers, drained.submit()

    for stage in ("Launching", "Cordoning", "Evicting", "Removing"):
        if stage == "Removing":
            drained.play_until(lambda _: drained.record["stage"] != "Evicting")
        else:
            drained.await_stage(stage)
        worker.kill()
        worker = drained.service.start_worker("-c", 2)

    [report] = drained.play_to_the_end(job)["result"]["drains"]
    assert (report["outcome"], report["evictions"], len(report["launches"])) == ("Done", 4, 2)
    drained.play_until(drained.is_tidy)
    assert drained.types() == ["small", "small"]
    assert drained.fewest_ready == REPLICAS - 1
    assert drained.scene.actions().count("Evicted") <= REPLICAS


def pause(drained, _job):
    assert drained.service.cli("pause", "east").returncode == 0


def cancel(drained, job):
    assert drained.service.http("DELETE", f"/v1/jobs/{job['id']}").status == 202


@pytest.mark.parametrize(("halt", "word"), [(pause, "paused"), (cancel, "cancelled")])
def test_a_halted_drain_uncordons_its_node_and_evicts_no_more(oversized, halt, word):
    drained = oversized()
    job = drained.submit()
    until(lambda: drained.record.get("evicted"))

    halt(drained, job)

    [report] = drained.service.ended(job)["result"]["drains"]
    assert (report["outcome"], report["evictions"]) == ("Stopped", 1)
    assert word in report["message"]
    assert not any(node["spec"].get("unschedulable") for node in drained.scene.nodes())
    drained.service.cli("resume", "east")
    drained.play_until(drained.is_tidy)
    assert drained.types() == ["large", "small"]


def test_after_redis_is_emptied_a_sweep_uncordons_and_the_next_drain_buys_no_more(oversized):
    drained = oversized()
    drained.submit()
    until(lambda: drained.record.get("evicted"))

    drained.service.redis.client.flushall()

    drained.play_until(drained.is_tidy)
    assert drained.types() == ["large", "small"]
    assert drained.play_to_the_end(drained.submit())["result"]["drains"][0]["outcome"] == "Done"
    drained.play_until(drained.is_tidy)
    assert drained.types() == ["small", "small"]


def test_a_replacement_that_stays_pending_stops_the_drain_and_spares_the_node(oversized):
    drained = oversized()
    [old], job = drained.scene.nodes(), drained.submit()
    drained.await_stage("Cordoning")

    for name in {n["metadata"]["name"] for n in drained.scene.nodes()} - {old["metadata"]["name"]}:
        taints = [{"key": "surprise", "effect": "NoSchedule"}]
        drained.kube.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": taints}})

    [report] = drained.play_to_the_end(job)["result"]["drains"]
    assert (report["outcome"], report["evictions"]) == ("Stopped", 1)
    assert report["message"] == "a pod of default/Deployment/web stays pending"
    drained.play_until(drained.is_tidy)
    assert (drained.types(), drained.fewest_ready) == (["large"], REPLICAS - 1)
    again = drained.service.ended(drained.submit())["result"]
    assert ([each["reason"] for each in again["kept"]], again["drains"]) == (["RecentlyFailed"], [])


def test_nothing_is_drained_without_the_allow_entry(oversized):
    drained = oversized(allow=["launch", "evict"])
    before = drained.scene.actions()

    with pytest.raises(fleetcrew.JobError, match="add drain to its `allow`"):
        drained.service.client.run("consolidate", {"cluster": "east", "mode": "Drain"})

    plan = drained.service.client.run("consolidate", {"cluster": "east"})
    assert plan["steps"]
    assert "does not allow drain" in plan["warnings"][0]
    assert drained.scene.actions() == before


def test_only_our_own_nodes_and_no_only_replica_are_drained(oversized):
    drained = oversized(budgets=[{"nodes": "0", "reasons": ["Empty"]}])
    labels = drained.scene.nodes()[0]["metadata"]["labels"]
    copy = placing.host("copy", labels=labels, cpu="100m")
    drained.kube.create(copy)
    drained.kube.patch(f"{DEPLOYMENTS}/web", {"spec": {"replicas": 1}})
    drained.settle_at(1)

    refused = drained.service.ended(drained.submit())["result"]
    allowed = drained.play_to_the_end(drained.submit(evictOnlyReplicas=True))["result"]

    assert [each["reason"] for each in refused["kept"]] == ["NotLaunched", "OnlyReplica"]
    assert [each["outcome"] for each in allowed["drains"]] == ["Done"]


def test_a_cluster_that_leaves_the_fleet_keeps_no_cordon(oversized):
    drained = oversized()
    job = drained.submit()
    until(lambda: drained.record.get("evicted"))

    written = json.loads(drained.service.config.read_text())
    drained.service.config.write_text(json.dumps(written | {"clusters": []}))

    [report] = drained.service.ended(job)["result"]["drains"]
    assert "has left the fleet" in report["message"]
    assert not any(node["spec"].get("unschedulable") for node in drained.scene.nodes())


def test_a_drain_whose_job_is_lost_holds_no_cordon(oversized):
    drained = oversized()
    job = drained.submit()
    until(lambda: drained.record.get("evicted"))
    [worker], client = drained.scene.workers, redis.Redis.from_url(drained.service.redis.url)
    worker.kill()

    lost = fleetcrew.JobError("its worker died in each try", "WorkerLost")
    tries.finish(client, settings.load(drained.service.config, {}), job["id"], lost)
    Stepper(drained.scene).end_lease()

    def is_released():
        Stepper(drained.scene).sweep()
        return not any(node["spec"].get("unschedulable") for node in drained.scene.nodes())

    until(is_released, interval=1)
    assert drained.record["stage"] == "Evicting", "the record has not lapsed yet"

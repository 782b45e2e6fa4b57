"""A burst of pods with rules, the real controllers and scheduler, and machines that are slow."""

import os
import random

import pytest

from tests.support import cloud
from tests.support.control_plane import ControlPlane, node_of, scheduling_failure
from tests.support.placing import apart, app, spread, term
from tests.support.provision import HOSTNAME, ZONE, instance_type

BOOT_SECONDS = 60
DEPLOYMENTS, REPLICAS = 20, 15
CATALOG = [
    instance_type(f"c{cpus}", cpus, round(cpus**0.9 / 20, 4), gibibytes=4 * cpus, zones="abc")
    for cpus in (2, 4, 8, 16)
]


def deployments(dice):
    for name in (f"app{number}" for number in range(DEPLOYMENTS)):
        by_zone, by_host = (
            spread(term(ZONE, name, whenUnsatisfiable="DoNotSchedule")),
            apart(term(HOSTNAME, name)),
        )
        rules = dice.choice([by_zone, by_host, by_zone | by_host])
        cpu, memory = dice.choice(["250m", "500m", "1", "2"]), dice.choice(["512Mi", "2Gi", "4Gi"])
        made = app(REPLICAS, rules, name=name, cpu=cpu, memory=memory)
        made["metadata"]["namespace"] = "default"
        made["spec"]["selector"] = {"matchLabels": {"app": name}}
        yield made


@pytest.mark.long
@pytest.mark.timeout(600)  # pods that were crowded out wait for a second boot
def test_a_burst_buys_nothing_more_while_its_machines_boot(scene, kube, cleanup):
    machines, plane = cleanup(cloud.Cloud(kube, CATALOG, BOOT_SECONDS)), ControlPlane(kube)
    scene.pool(disruption={"consolidateAfter": "Never"})
    scene.configure(CATALOG, mode="Launch", sweepSeconds=3, **machines.provider())
    kube.create(*deployments(random.Random(int(os.environ.get("BURST_SEED", "1")))))

    def untried(state):
        return DEPLOYMENTS * REPLICAS - sum(bool(scheduling_failure(p)) for p in state.of("Pod"))

    def pending(state):
        machines.boot()
        return sum(not node_of(pod) for pod in state.of("Pod"))

    with plane.running():
        plane.wait_for(untried)
        scene.service.start_gateway()
        scene.service.start_worker("-c", 2, **cloud.LOGIN)
        plane.wait_for(pending)

    jobs = scene.service.http("GET", "/v1/jobs?kind=provision&limit=200").json()["jobs"]
    plans = [scene.service.ended(job)["result"] for job in reversed(jobs)]
    first = next(plan for plan in plans if plan["launches"])
    count = len(first["nodes"])
    ordered, later = machines.instances[:count], machines.instances[count:]
    ratio = sum(each.price for each in machines.instances) / first["totalPrice"]
    print(f"{len(plans)} plans, {count} + {len(later)} machines, {ratio:.3f} times the first plan")
    assert first["summary"]["onNewNodes"] == DEPLOYMENTS * REPLICAS
    assert len(plans) > 10
    assert all(each.launched_at > max(o.joins_at for o in ordered) for each in later)
    assert ratio <= 1.1

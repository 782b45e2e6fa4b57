"""Rollouts leave launched nodes half empty, and scheduled drains win the price back."""

import json
import time

import pytest

from tests.support import placing
from tests.support.draining import DEPLOYMENTS, Drained, ready_pods
from tests.support.provision import instance_type

REPLICAS, MOST_AWAY = 60, 6
PRICES = {f"c{cpus}": round(cpus**0.95 / 25, 4) for cpus in (2, 4, 8, 16, 32)}
TYPES = [instance_type(name, name[1:], price, 4 * int(name[1:])) for name, price in PRICES.items()]
_QUIET_JOBS = 4


@pytest.mark.long
@pytest.mark.timeout(900)
def test_scheduled_drains_bring_the_price_back_after_two_rollouts_and_then_stop(scene, cleanup):
    drained = Drained(scene, cleanup)
    scene.pool(disruption={"consolidateAfter": "0s", "budgets": [{"nodes": "50%"}]})
    drained.serve(TYPES, mode="Launch")
    drained.deploy(
        REPLICAS, "450m", strategy={"rollingUpdate": {"maxSurge": "50%", "maxUnavailable": 0}}
    )
    drained.settle_at(REPLICAS)

    def price():
        return sum(PRICES[name] for name in drained.types())

    fresh = price()
    for version in ("2", "3"):
        template = {"metadata": {"labels": {"version": version}}}
        drained.kube.patch(f"{DEPLOYMENTS}/web", {"spec": {"template": template}})
        drained.play_until(lambda state, version=version: _is_at(version, state))
    drained.kube.create(placing.budget("web", maxUnavailable=MOST_AWAY))
    drained.play_until(drained.is_tidy)
    swollen, began_at = price(), time.monotonic()
    drained.watch_readiness()
    quiet = set()

    settings = json.loads(drained.service.config.read_text())
    schedule = {
        "name": "tidy",
        "job": "consolidate",
        "everySeconds": 3,
        "request": {"mode": "Drain"},
    }
    drained.service.config.write_text(json.dumps(settings | {"schedules": [schedule]}))
    drained.play_until(
        lambda state: drained.is_tidy(state) and _has_stopped(drained.service, quiet)
    )

    evictions, seconds = scene.actions().count("Evicted"), time.monotonic() - began_at
    print(
        f"{fresh:.3f} -> {swollen:.3f} -> {price():.3f} in {seconds:.0f} s, {evictions} evictions"
    )
    assert swollen > 1.25 * fresh
    assert price() <= 1.1 * fresh
    assert REPLICAS - MOST_AWAY <= drained.fewest_ready < REPLICAS


def _is_at(version, state):
    versions = [pod["metadata"]["labels"].get("version") for pod in ready_pods(state)]
    return len(state.of("Pod")) == REPLICAS and versions == [version] * REPLICAS


def _has_stopped(service, quiet):
    """Whether several jobs in a row have found no step. `quiet` collects them."""
    for job in service.http("GET", "/v1/jobs?kind=consolidate&limit=1").json()["jobs"]:
        if found := service.http("GET", f"/v1/jobs/{job['id']}").json().get("result"):
            quiet.add(job["id"])
            if found["steps"]:
                quiet.clear()
    return len(quiet) >= _QUIET_JOBS

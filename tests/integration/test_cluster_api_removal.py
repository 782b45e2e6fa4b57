"""Removals and replacements, against a stand-in for Cluster API's controllers."""

import contextlib
import json

import pytest
from msgspec.structs import replace

from fleetcrew.jobs.launching.steps import Action, Step
from fleetcrew.providers.base import ProviderError, RetryableError
from fleetcrew.providers.clusterapi import ClusterApi
from fleetcrew.tasks.provision import acting
from tests.support import cluster_api
from tests.support.cluster_api import MARK, SIZE
from tests.support.cluster_api_scene import manage, management_cluster, planned
from tests.support.launching import POOL
from tests.support.stepping import Stepper
from tests.support.waiting import until
from tests.support.web import Answer

UPGRADE = {"spec": {"template": {"spec": {"version": "v1.34.0"}}}}


@pytest.fixture(scope="module")
def management(tmp_path_factory):
    with management_cluster(tmp_path_factory.mktemp("management")) as api:
        yield api


@pytest.fixture(scope="module")
def older_management(kube):
    cluster_api.define(kube, "v1beta1")
    cluster_api.permit_the_worker(kube, "v1beta1")
    return kube


@pytest.fixture
def managed(request, scene, cleanup):
    version = getattr(request, "param", "v1beta2")
    api = request.getfixturevalue("management" if version == "v1beta2" else "older_management")
    return manage(scene, api, cleanup, version=version)


in_both_versions = pytest.mark.parametrize("managed", ["v1beta1", "v1beta2"], indirect=True)


def provider(scene):
    """That of a new job."""
    return Stepper(scene).launcher().provider


def launch(scene, group, *ids):
    for each in ids:
        provider(scene).create(planned(each, group))
        group.controllers.settle()
        provider(scene).confirm(each)


def try_to_delete(scene, launch_id):
    with contextlib.suppress(ProviderError):
        provider(scene).delete(launch_id)


def held(scene):
    found = provider(scene).machines()
    return {m.launch_id: m.provider_id.rpartition("-")[2] for m in found if m.launch_id}


def removable(scene):
    return [machine.launch_id for machine in provider(scene).machines() if machine.is_removable]


def node_of(scene, group, machine):
    return scene.kube.call("GET", f"/api/v1/nodes/{group.controllers.node_name(machine)}")


@in_both_versions
def test_nothing_is_removed_from_the_moment_a_rollout_is_asked_for(scene, managed):
    launch(scene, managed, "a")
    managed.change(UPGRADE)

    for _ in ("before the controller has seen it", "with a surge Machine"):
        try_to_delete(scene, "a")
        assert (managed.replicas(), managed.doomed(), removable(scene)) == (2, [], [])
        managed.controllers.reconcile()

    managed.controllers.settle()
    own = held(scene)["a"]
    managed.controllers.deleted.clear()
    provider(scene).delete("a")
    managed.controllers.settle()
    assert (managed.controllers.deleted, managed.replicas()) == ([own], 1)


def test_a_rollout_that_begins_just_before_the_write_stops_it(scene, managed):
    launch(scene, managed, "a")

    def upgrade_first(asked):
        if "machinedeployments/" in asked.path:
            managed.change(UPGRADE)
        return False

    managed.proxy.fault = upgrade_first
    try_to_delete(scene, "a")

    assert managed.replicas() == 2


@in_both_versions
@pytest.mark.parametrize("paused", ["spec", "annotation", "cluster"])
def test_nothing_is_removed_while_paused(scene, managed, paused):
    launch(scene, managed, "a")
    if paused == "spec":
        managed.change({"spec": {"paused": True}})
    elif paused == "annotation":
        managed.annotate({"cluster.x-k8s.io/paused": ""})
    else:
        managed.make("Cluster", managed.cluster, {}, paused=True)
    managed.controllers.reconcile()

    try_to_delete(scene, "a")

    assert (managed.replicas(), managed.doomed(), removable(scene)) == (2, [], [])


def test_a_role_that_may_read_the_cluster_sees_its_pause_at_once(scene, management, managed):
    launch(scene, managed, "a")
    managed.make("Cluster", managed.cluster, {}, paused=True)
    assert removable(scene) == ["a"]

    cluster_api.permit(management, "get", "clusters", f"--resource-name={managed.cluster}")

    until(lambda: not removable(scene))


def test_removals_ahead_of_a_slow_controller_cost_only_their_own_machines(scene, managed):
    launch(scene, managed, "a", "b", "c", "d")
    managed.annotate({f"{SIZE}min-size": "3"})
    sweep = provider(scene)

    sweep.delete("b")
    sweep.delete("d")
    sweep.delete("d")
    with pytest.raises(RetryableError, match="minimum"):
        sweep.delete("c")
    with pytest.raises(RetryableError, match="yet to delete"):
        sweep.create(planned("e", managed))

    assert [m.launch_id for m in sweep.machines() if m.is_leaving] == ["b", "d"]
    managed.controllers.settle()
    assert managed.controllers.deleted == ["m002", "m004"]


@pytest.mark.parametrize("other", ["marked", "remediated"])
def test_the_replica_does_not_come_off_another_machine(scene, managed, other):
    launch(scene, managed, "a")
    if other == "marked":
        managed.kube.patch(managed.machine_path("first"), {"metadata": {"annotations": {MARK: ""}}})
    else:
        managed.controllers.delete("first")

    try_to_delete(scene, "a")

    assert managed.replicas() == 2


def test_a_machine_whose_removal_was_cut_short_does_not_go_in_anothers_place(scene, managed):
    launch(scene, managed, "kept", "removed")
    managed.proxy.fault = lambda asked: "machinedeployments/" in asked.path and Answer(503)
    with pytest.raises(RetryableError):
        provider(scene).delete("kept")
    managed.proxy.fault = lambda asked: False

    provider(scene).delete("removed")

    assert (managed.doomed(), managed.replicas()) == (["m002"], 2)


def test_a_time_out_takes_no_working_machine_after_someone_has_reset_the_replicas(scene, managed):
    steps = Stepper(scene)
    steps.launch()
    managed.change({"spec": {"replicas": 1}})

    steps.age_launches()
    steps.sweep()
    steps.sweep()

    assert (managed.replicas(), steps.launches.all()) == (1, [])


def test_a_launch_that_someone_scaled_away_takes_no_other_machine(scene, managed):
    launch(scene, managed, "a")
    managed.controllers.delete("first")
    managed.controllers.settle()
    managed.change({"spec": {"replicas": 1}})
    managed.controllers.settle()

    provider(scene).delete("a")

    assert (list(managed.machines()), managed.replicas(), held(scene)) == (["m002"], 1, {})


def test_a_replacement_and_a_first_machine_go_to_one_launch_each(scene, managed):
    launch(scene, managed, "a")
    managed.controllers.delete("m001")
    managed.controllers.finish_deletions()
    provider(scene).create(planned("b", managed))
    assert held(scene) == {"a": "", "b": ""}

    managed.controllers.settle()

    assert held(scene) == {"b": "m002", "a": "m003"}


def test_a_decision_about_one_machine_does_not_remove_its_replacement(scene, managed):
    launch(scene, managed, "a")
    sweep = provider(scene)
    sweep.machines()
    managed.controllers.delete("m001")
    managed.controllers.settle()

    with pytest.raises(RetryableError, match="has passed"):
        sweep.delete("a")


def test_the_annotation_of_an_earlier_release_is_read_and_completed(scene, managed):
    managed.change({"spec": {"replicas": 2}})
    managed.controllers.settle()
    managed.annotate({"launch.fleetcrew.io/a": json.dumps({"machine": f"{managed.name}-m001"})})
    assert (held(scene), removable(scene)) == ({"a": "m001"}, ["a"])

    launch(scene, managed, "b")
    managed.controllers.delete("m001")
    managed.controllers.settle()

    assert held(scene) == {"a": "m003", "b": "m002"}


@pytest.mark.parametrize("cause", ["rollout", "remediation"])
def test_machines_that_cluster_api_made_by_itself_are_registered(scene, managed, cause):
    steps, controllers = Stepper(scene), managed.controllers
    launched = steps.launch()
    controllers.settle()
    steps.sweep()

    if cause == "rollout":
        managed.change(UPGRADE)
    else:
        controllers.delete("first")
        controllers.delete("m001")
    controllers.settle()
    steps.sweep()

    nodes = [node_of(scene, managed, name) for name in managed.machines()]
    assert [node["spec"].get("taints") for node in nodes] == [None, None]
    labels = [node["metadata"]["labels"] for node in nodes]
    assert [each[POOL] for each in labels] == [scene.name, scene.name]
    assert {each.get("fleetcrew.io/launch-id") for each in labels} == {launched.id, None}


def test_a_removal_that_a_rollout_overtook_spares_a_replacement_at_work(scene, managed):
    steps, controllers = Stepper(scene), managed.controllers
    steps.launch()
    controllers.settle()
    steps.sweep()
    managed.change(UPGRADE)
    controllers.reconcile()
    controllers.boot()
    steps.sweep()
    [record] = steps.launches.all()
    steps.launches.move(record, replace(record, removal="Deleting"))
    controllers.delete("m001")
    controllers.finish_deletions()

    steps.sweep()

    [record] = steps.launches.all()
    assert (record.removal, record.node) == ("", controllers.node_name("m002"))


def test_the_machine_of_a_node_that_was_deleted_by_hand_is_collected(scene, kube, managed):
    steps, controllers = Stepper(scene), managed.controllers
    steps.launch()
    controllers.settle()
    steps.sweep()
    steps.sweep()
    assert scene.nodes()[0]["metadata"]["labels"]["karpenter.sh/initialized"] == "true"
    kube.call("DELETE", f"/api/v1/nodes/{controllers.node_name('m001')}")

    steps.sweep()
    steps.age_launches()
    steps.sweep()
    controllers.settle()
    steps.sweep()

    assert (controllers.deleted, managed.replicas(), steps.launches.all()) == (["m001"], 1, [])


def empty_for_long(scene, managed, count):
    """Launches whose Nodes the next sweep may cordon."""
    steps = Stepper(scene)
    scene.stuck_pods(*(f"y{number}" for number in range(count - 1)))
    assert len(steps.launch_all()) == count
    scene.delete_pods()
    managed.controllers.settle()
    steps.sweep()
    steps.age_launches()
    steps.sweep()
    steps.age_empty_nodes()
    return steps


def cordoned(scene):
    return [node["metadata"]["name"] for node in scene.nodes() if node["spec"].get("unschedulable")]


def age_cordons(scene):
    long_ago = {"fleetcrew.io/cordoned-at": "2020-01-01T00:00:00Z"}
    for name in cordoned(scene):
        scene.kube.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": long_ago}})


def test_no_more_nodes_are_cordoned_than_the_group_can_spare(scene, managed):
    steps = empty_for_long(scene, managed, 4)
    managed.annotate({f"{SIZE}min-size": "3"})

    for _ in range(2):
        steps.sweep()
        assert len(cordoned(scene)) == 2
    age_cordons(scene)
    steps.sweep()
    managed.controllers.settle()
    steps.sweep()

    assert managed.replicas() == 3
    assert [node["spec"].keys() for node in scene.nodes()] == [{"providerID"}] * 2


def test_a_condemned_node_counts_while_its_removal_fails(scene, managed):
    steps = empty_for_long(scene, managed, 3)
    steps.sweep()
    managed.annotate({f"{SIZE}min-size": "3"})
    managed.proxy.fault = lambda asked: asked.method == "PATCH" and Answer(403)
    age_cordons(scene)

    for _ in range(2):
        steps.sweep()
        steps.age_empty_nodes()
        tainted = [n["metadata"]["name"] for n in scene.nodes() if n["spec"].get("taints")]
        assert (len(tainted), cordoned(scene)) == (1, tainted)


def test_the_removals_of_a_sweep_share_a_listing(scene, managed, monkeypatch):
    monkeypatch.setattr(f"{ClusterApi.__module__}._REMOVALS_SHARE_A_LISTING_SECONDS", 600)
    steps = empty_for_long(scene, managed, 4)
    steps.sweep()
    age_cordons(scene)
    managed.proxy.asked.clear()

    steps.sweep()

    assert managed.replicas() == 1
    # For the launches, for the catalog, and for all the removals.
    assert sum("/machines?" in asked.path for asked in managed.proxy.asked) == 3


def test_a_node_that_cluster_api_is_deleting_stays_cordoned(scene, managed):
    steps = empty_for_long(scene, managed, 1)
    steps.sweep()
    age_cordons(scene)
    managed.controllers.delete("m001")

    steps.sweep()

    assert cordoned(scene) == [managed.controllers.node_name("m001")]


def test_a_group_that_is_being_deleted_does_not_grow(scene, managed):
    managed.change({"metadata": {"finalizers": ["cluster.x-k8s.io/machinedeployment"]}})
    managed.kube.call("DELETE", managed.path)

    assert (Stepper(scene).launch(), managed.replicas()) == (None, 1)


def test_one_removal_does_not_pass_another_on_to_a_replacement(scene, managed):
    steps = empty_for_long(scene, managed, 2)
    steps.sweep()
    age_cordons(scene)
    launcher = steps.launcher()
    first, second = (each for each in launcher.provider.machines() if each.launch_id)
    managed.controllers.delete(second.provider_id.rpartition("-")[2])
    managed.controllers.settle()
    record = steps.launches.get(first.launch_id)
    [node] = [each for each in launcher.live.nodes() if each.name == record.node]

    with launcher.lease():
        acting.take(launcher, record, Step(Action.CONDEMN, record), node)

    with pytest.raises(RetryableError, match="has passed"):
        launcher.provider.delete(second.launch_id)

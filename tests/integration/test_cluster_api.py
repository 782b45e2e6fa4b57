"""Cluster API on a real API server."""

import pytest

from fleetcrew.providers import base
from tests.support import cluster_api, objects
from tests.support.kube import KubeApi, write_kubeconfig
from tests.support.stepping import Stepper
from tests.support.waiting import until
from tests.support.web import Answer, FaultyProxy


def joins(kube, name, provider_id, *taint_keys):
    keys = ("karpenter.sh/unregistered", *taint_keys)
    taints = [{"key": key, "effect": "NoExecute"} for key in keys]
    kube.create(objects.node(name, spec={"providerID": provider_id, "taints": taints}))


def test_cluster_api_grows_to_its_maximum_and_removes_the_right_machine(scene, kube):
    cluster_api.define(kube)
    group = cluster_api.Group(kube, most=2, cpu="4", memory="16Gi")
    scene.pool(disruption={"consolidateAfter": "1s"})
    scene.stuck_pods("x", "y")
    scene.serve(cluster={"instanceTypes": None}, **group.provider)

    done = scene.service.cli("provision", "--cluster", "east", "--mode", "launch")
    assert (done.returncode, done.stdout.count("InsufficientCapacity")) == (1, 1), done.stderr
    assert "LAUNCH" in done.stdout
    assert group.replicas() == 2
    joins(kube, "old", group.first)
    joins(kube, "new", group.add_machine("new"))

    until(lambda: "Deleted" in scene.actions(), interval=0.5)
    assert (group.doomed(), group.replicas(), scene.nodes()) == (["new"], 1, [])


@pytest.fixture(scope="module")
def management(tmp_path_factory):
    with KubeApi(tmp_path_factory.mktemp("management")) as api:
        cluster_api.define(api)
        cluster_api.permit_the_worker(api)
        yield api


@pytest.fixture
def managed(scene, management, cleanup):
    """A group in a separate cluster, sized by its template alone, and one pod that needs it."""
    group = cluster_api.Group(management, most=5)
    group.proxy = cleanup(FaultyProxy(management))
    login = {"token": management.tokens["worker"]}
    write_kubeconfig(scene.folder / "management", group.proxy.url, login)
    scene.pool()
    scene.stuck_pods("x")
    scene.configure(cluster={"instanceTypes": None}, kubeconfig="management", **group.provider)
    return group


@pytest.mark.parametrize("taint", ["readiness.k8s.io/cni", "node.cluster.x-k8s.io/uninitialized"])
def test_a_node_that_is_still_held_back_buys_no_second_machine(scene, kube, managed, taint):
    steps = Stepper(scene)
    launch = steps.launch()
    assert (launch.status["capacity"]["cpu"], launch.labels["kubernetes.io/arch"]) == ("4", "arm64")
    joins(kube, scene.name, managed.add_machine("new"), taint)
    steps.sweep()

    assert (steps.launch(), managed.replicas()) == (None, 2)
    kube.patch(f"/api/v1/nodes/{scene.name}", {"spec": {"taints": None}})
    steps.sweep()
    steps.sweep()
    assert scene.nodes()[0]["metadata"]["labels"]["karpenter.sh/initialized"] == "true"


def test_a_create_that_arrives_after_a_late_time_out_is_undone(scene, managed):
    steps = Stepper(scene)

    def time_out_first(asked):
        if asked.method == "PATCH":
            managed.proxy.fault = lambda asked: False
            steps.age_launches()
            steps.sweep()
        return False

    managed.proxy.fault = time_out_first
    steps.launch()
    assert managed.replicas() == 2
    steps.sweep()
    assert managed.replicas() == 1

    steps.sweep()
    assert len(steps.launches.all()) == 1
    steps.age_launches()
    steps.sweep()
    assert steps.launches.all() == []


@pytest.mark.parametrize("holds_a_pod", [False, True])
def test_pods_do_not_wait_for_ever_for_a_node_that_cannot_be_labelled(
    scene, kube, managed, cleanup, holds_a_pod
):
    proxy, steps = scene.behind_a_proxy(cleanup), Stepper(scene)
    proxy.fault = lambda asked: asked.method == "PATCH" and Answer(422, {"message": "by policy"})
    steps.launch()
    joins(kube, scene.name, managed.add_machine("new"))
    if holds_a_pod:
        scene.pod("tolerant", on=scene.name)
    steps.sweep()
    assert steps.launch() is None

    steps.age_launches()
    steps.sweep()

    assert managed.doomed() == ([] if holds_a_pod else ["new"])
    assert steps.launch()


def test_a_time_out_takes_no_working_machine_after_someone_has_reset_the_replicas(scene, managed):
    steps = Stepper(scene)
    steps.launch()
    managed.change({"spec": {"replicas": 1}})

    steps.age_launches()
    steps.sweep()
    steps.sweep()

    assert (managed.replicas(), steps.launches.all()) == (1, [])


def test_a_machine_whose_removal_was_cut_short_does_not_go_in_anothers_place(scene, managed):
    steps = Stepper(scene)
    kept = steps.launch()
    managed.add_machine("kept")
    scene.stuck_pods("y")
    removed = steps.launch()
    managed.add_machine("removed")
    provider = steps.launcher().provider
    managed.proxy.fault = lambda asked: "machinedeployments/" in asked.path and Answer(503)
    with pytest.raises(base.RetryableError):
        provider.delete(kept.id)
    managed.proxy.fault = lambda asked: False

    provider.delete(removed.id)

    assert (managed.doomed(), managed.replicas()) == (["removed"], 2)


def test_a_broken_machine_deployment_spoils_no_other(scene, management, managed):
    cluster_api.Group(management, most="many", cluster=managed.cluster)
    garbled = cluster_api.Group(management, most=5, cluster=managed.cluster)
    garbled.change({"metadata": {"annotations": {"launch.fleetcrew.io/1a": "by hand"}}})

    assert Stepper(scene).launch().instance_type == managed.name
    assert managed.replicas() == 2

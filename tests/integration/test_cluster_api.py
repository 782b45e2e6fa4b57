"""Launches through Cluster API, and the instance types that it offers, on real API servers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.runs import provision
from tests.support import cluster_api, objects
from tests.support.cluster_api import CAPACITY
from tests.support.cluster_api_controllers import joins
from tests.support.cluster_api_scene import manage, management_cluster, planned
from tests.support.launching import POOL, UNSCHEDULABLE
from tests.support.provision import ZONE
from tests.support.stepping import Stepper
from tests.support.waiting import until
from tests.support.web import Answer

GI, MI = 2**30, 2**20


@pytest.fixture(scope="module")
def management(tmp_path_factory):
    with management_cluster(tmp_path_factory.mktemp("management")) as api:
        yield api


@pytest.fixture
def managed(scene, management, cleanup):
    return manage(scene, management, cleanup)


def offered(scene):
    [found] = Stepper(scene).launcher().provider.instance_types()
    return found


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
    assert (group.doomed(), group.replicas()) == (["new"], 1)
    [left_to_cluster_api] = scene.nodes()
    assert [t["key"] for t in left_to_cluster_api["spec"]["taints"]] == ["fleetcrew.io/removing"]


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


def test_a_broken_machine_deployment_spoils_no_other(scene, management, managed):
    cluster_api.Group(management, most="many", cluster=managed.cluster)
    garbled = cluster_api.Group(management, most=5, cluster=managed.cluster)
    garbled.change({"metadata": {"annotations": {"launch.fleetcrew.io/1a": "by hand"}}})

    assert Stepper(scene).launch().instance_type == managed.name
    assert managed.replicas() == 2


def test_annotations_are_laid_over_the_template(scene, managed):
    system = {"operatingSystem": "windows"}
    managed.change_template({"capacity": {"amd.com/gpu": "1"}, "nodeInfo": system})
    noted = {"cpu": "8", "memory": "32Gi", "gpu-count": "2"}
    noted["taints"] = "a=new:NoSchedule,karpenter.sh/unregistered:NoExecute"
    managed.annotate({CAPACITY + key: text for key, text in noted.items()})
    taints = [{"key": key, "effect": "NoSchedule", "propagation": "Always"} for key in "ab"]
    labels = {"node-role.kubernetes.io/gpu": "", "of-the-machine": "only"}
    template = {"metadata": {"labels": labels}, "spec": {"taints": taints}}
    managed.change({"spec": {"template": template}})

    found = offered(scene)

    assert (found.architecture, found.systems) == ("arm64", ["windows"])
    assert found.capacity() == {"cpu": 8000, "memory": 32 * GI, "amd.com/gpu": 2, "pods": 110}
    assert [(each.key, each.value) for each in found.own_taints()] == [("a", "new"), ("b", "")]
    assert found.labels == {"node-role.kubernetes.io/gpu": ""}


def test_annotations_serve_where_the_template_may_not_be_read(scene, managed):
    managed.annotate({f"{CAPACITY}cpu": "8", f"{CAPACITY}memory": "32Gi"})
    managed.proxy.fault = lambda asked: "templates/" in asked.path and Answer(403)

    assert offered(scene).capacity()["cpu"] == 8000


def test_a_type_has_no_more_room_than_its_nodes(scene, kube, managed):
    assert 14 * GI < offered(scene).allocatable()["memory"] < 15 * GI

    joins(kube, scene.name, managed.first, cpu="3500m", memory="13000Mi", pods="58")

    room = offered(scene).allocatable()
    assert (room["cpu"], room["memory"], room["pods"]) == (3500, 13000 * MI, 58)


def test_the_old_nodes_of_a_rollout_do_not_size_the_new(scene, kube, managed):
    joins(kube, scene.name, managed.first, cpu="2", memory="8Gi")
    managed.add_machine("new", machine_set="v1.34.0")

    assert offered(scene).allocatable()["cpu"] == 3900


def test_a_group_without_a_failure_domain_is_in_no_zone(scene, kube, managed):
    steps = Stepper(scene)
    plan = provision.run(ProvisionRequest(cluster="east"), steps.launcher().job.context)
    assert [ZONE in node.labels for node in plan.nodes] == [False]

    steps.launch()
    managed.controllers.settle()
    steps.sweep()

    assert ZONE not in scene.nodes()[0]["metadata"]["labels"]


def test_a_pod_that_spreads_over_zones_buys_no_machine_without_one(scene, kube, managed):
    kube.call("DELETE", "/api/v1/namespaces/default/pods?gracePeriodSeconds=0")
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spec = {"nodeSelector": {POOL: scene.name}, "topologySpreadConstraints": [spread]}
    kube.create(objects.pod("spread", spec=spec, cpu="1"))
    stuck = {"status": {"conditions": [UNSCHEDULABLE]}}
    kube.patch("/api/v1/namespaces/default/pods/spread/status", stuck)
    assert Stepper(scene).launch() is None

    managed.change({"spec": {"template": {"spec": {"failureDomain": "a"}}}})

    assert Stepper(scene).launch().labels[ZONE] == "a"


def test_an_empty_redis_adopts_a_launch_from_its_annotation(scene, managed):
    steps = Stepper(scene)
    launch = steps.launch()
    steps.launcher().job.redis.flushall()

    assert (steps.launch(), managed.replicas()) == (None, 2)
    managed.controllers.settle()
    steps.sweep()

    [adopted] = steps.launches.all()
    assert (adopted.id, adopted.labels, adopted.state) == (launch.id, launch.labels, "Initialized")


def test_many_launches_share_a_listing_of_the_machines(scene, management, cleanup):
    group = manage(scene, management, cleanup, most=100)
    ids = [f"{number:04x}" for number in range(30)]

    def listings_for(work):
        group.proxy.asked.clear()
        work(Stepper(scene).launcher().provider)
        return sum("/machines?" in asked.path for asked in group.proxy.asked)

    def create(provider):
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(provider.create, [planned(each, group) for each in ids]))

    def confirm(provider):
        provider.machines()
        for each in ids:
            provider.confirm(each)

    assert listings_for(create) == 1
    group.controllers.reconcile()
    assert listings_for(confirm) == 1
    assert sum(asked.method == "PATCH" for asked in group.proxy.asked) == 1
    # Removals list again every few seconds.
    assert listings_for(lambda provider: [provider.delete(each) for each in ids]) < len(ids) / 3
    assert (group.replicas(), len(group.doomed())) == (1, len(ids))

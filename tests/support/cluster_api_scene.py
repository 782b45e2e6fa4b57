"""A scene whose machines come from a management cluster."""

import contextlib
import time

from fleetcrew.jobs.launching.launch import Launch
from tests.support import cluster_api
from tests.support.cluster_api_controllers import Controllers
from tests.support.kube import KubeApi, write_kubeconfig
from tests.support.web import FaultyProxy


@contextlib.contextmanager
def management_cluster(folder):
    with KubeApi(folder) as api:
        cluster_api.define(api)
        cluster_api.permit_the_worker(api)
        yield api


def manage(scene, management, cleanup, *, most=5, version="v1beta2"):
    """A group that is sized by its template alone, and one pod that needs it."""
    group = cluster_api.Group(management, most=most, version=version)
    group.proxy = cleanup(FaultyProxy(management))
    group.controllers = Controllers(group, scene.kube)
    login = {"token": management.tokens["worker"]}
    write_kubeconfig(scene.folder / "management", group.proxy.url, login)
    scene.kube.call("DELETE", "/api/v1/nodes")  # those of earlier tests would be adopted
    scene.pool()
    scene.stuck_pods("x")
    scene.configure(cluster={"instanceTypes": None}, kubeconfig="management", **group.provider)
    return group


def planned(launch_id, group):
    """For a test that calls the provider itself."""
    empty = {name: {} for name in ("labels", "capacity", "allocatable", "limits")}
    return Launch(
        id=launch_id,
        state="Planned",
        pool="main",
        instance_type=group.name,
        taints=(),
        startup_taints=(),
        planned_at=time.time(),
        **empty,
    )

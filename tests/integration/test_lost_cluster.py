"""A drill moves a whole cluster's workloads into others, within what its token sees."""

import json
from collections import Counter

import pytest

import fleetcrew
from fleetcrew.client import Client
from tests.support import placing, processes
from tests.support.control_plane import ControlPlane, node_of
from tests.support.kube import KubeApi
from tests.support.placing import host, replica
from tests.support.provision import HOSTNAME
from tests.support.waiting import until

LOSE = {"cluster": "east", "lose": {"cluster": True}}
SPECS = {
    "web": {},
    "api": placing.apart(placing.term(HOSTNAME, "api")),
    "train": {"nodeSelector": {"gpu": "yes"}},
}
REPLICAS = {"web": 7, "api": 3, "train": 1}


def lost_objects():
    _, mount = placing.zonal_claim("data", "a")
    pods = [
        replica(f"{name}-{n}", f"e{n % 3}", SPECS[name], cpu="1")
        for name, count in REPLICAS.items()
        for n in range(count)
    ]
    return [*(host(f"e{n}") for n in range(3)), *pods, replica("db-0", "e0", mount, "StatefulSet")]


def save(folder, name, objects):
    (folder / f"{name}.json").write_text(json.dumps(objects))
    return {"name": name, "snapshot": str(folder / f"{name}.json"), "labels": {"site": name}}


def moves(result):
    [scenario] = result["scenarios"]
    return {(m["workload"].split("/")[2], m["cluster"]): m["replicas"] for m in scenario["moves"]}


def test_the_workloads_run_where_they_were_moved_on_paper(tmp_path, cleanup, monkeypatch):
    nodes = {
        "north": [host("n0"), host("n1")],
        "west": [host("w0", labels={"gpu": "yes"}, cpu="8")],
    }
    clusters, planes = [save(tmp_path, "east", lost_objects())], {}
    for name in nodes:
        (folder := tmp_path / name).mkdir()
        planes[name] = ControlPlane(kube := cleanup(KubeApi(folder)))
        kube.grant_printed_role()
        kube.create(*nodes[name])
        clusters.append({"name": name, "kubeconfig": str(kube.kubeconfig(folder / "kubeconfig"))})
    quota = {
        "apiVersion": "v1",
        **placing.named("ResourceQuota", "team", spec={"hard": {"pods": "7"}}),
    }
    quota["metadata"]["namespace"] = "default"
    planes["north"].kube.create(quota)
    (tmp_path / "settings.json").write_text(json.dumps({"clusters": clusters}))
    monkeypatch.setenv("FLEETCREW_CONFIG", str(tmp_path / "settings.json"))

    result = fleetcrew.run("drill", LOSE)

    [scenario] = result["scenarios"]
    assert [(each["workload"], each["reason"]) for each in scenario["stranded"]] == [
        ("default/StatefulSet/db", "VolumeUnavailable")
    ]
    assert {each["cluster"] for each in scenario["moves"]} == {"north", "west"}
    for cluster, plane in planes.items():
        wanted = Counter()
        for each in (move for move in scenario["moves"] if move["cluster"] == cluster):
            name = each["workload"].split("/")[2]
            wanted[name] = each["replicas"] - each["onNewNodes"]
            selector = {"selector": {"matchLabels": {"app": name}}}
            made = placing.app(wanted[name], SPECS[name], name=name, outer=selector, cpu="1")
            plane.kube.create(made | {"metadata": {"name": name, "namespace": "default"}})
        with plane.running():
            plane.wait_for(lambda state, wanted=wanted: list(wanted - bound(state)))
    assert scenario["rescheduled"] == 11


def bound(state):
    return Counter(pod["metadata"]["labels"]["app"] for pod in state.of("Pod") if node_of(pod))


@pytest.fixture
def saved(tmp_path):
    return [
        save(tmp_path, "east", lost_objects()),
        save(tmp_path, "north", [host(f"n{n}", cpu="2") for n in range(3)]),
        save(tmp_path, "west", [host("w0", labels={"gpu": "yes"}, cpu="32")]),
    ]


def test_room_is_promised_once_and_new_nodes_come_after_all_free_room(saved, tmp_path):
    (config := tmp_path / "settings.json").write_text(json.dumps({"clusters": saved}))

    def asked(*into):
        arguments = ("drill", "--config", config, "--cluster", "east", "-o", "json", *into)
        return json.loads(processes.fleetcrew(*arguments).stdout)

    everywhere, north = asked("--whole-cluster"), asked("--into-selector", "site=north")

    assert sum(n for (_, cluster), n in moves(everywhere).items() if cluster == "north") == 6
    assert (everywhere["scenarios"][0]["rescheduled"], everywhere["scenarios"][0]["newNodes"]) == (
        11,
        [],
    )
    [scenario] = north["scenarios"]
    assert (scenario["rescheduled"], scenario["onNewNodes"]) == (6, 4)
    assert [(each["cluster"], each["count"]) for each in scenario["newNodes"]] == [("north", 2)]
    assert scenario["stranded"][0]["reason"] == "NodeSelectorMismatch"
    assert moves(asked("--into", "west", "--into", "north"))["web", "west"] == 7


def test_a_token_neither_moves_into_other_clusters_nor_sees_such_moves(
    saved, tmp_path, make_service
):
    (tmp_path / "team").write_text("secret-of-the-team")
    token = {"name": "team", "tokenFile": "team", "scopes": ["plan"], "clusters": ["east", "north"]}
    schedule = {"name": "zones", "job": "drill", "everySeconds": 3600}
    service = make_service(clusters=saved, tokens=[token], schedules=[schedule])
    service.start_gateway()
    service.start_worker("-c", 1)
    team = Client(service.url, "secret-of-the-team")

    of_admin = service.client.submit("drill", LOSE)
    service.ended(of_admin)

    for request in (LOSE, LOSE | {"within": ["north", "west"]}, LOSE | {"into": {}}):
        assert {cluster for _, cluster in moves(team.run("drill", request))} == {"north"}
    with pytest.raises(fleetcrew.JobError, match="is not for 'west'"):
        team.run("drill", LOSE | {"into": ["west"]})
    hidden = service.http("GET", f"/v1/jobs/{of_admin['id']}", token="secret-of-the-team")
    assert hidden.status == 404
    gauge = 'fleetcrew_cluster_drill_verdict{cluster="%s",schedule="zones"}'
    until(lambda: {gauge % "east", gauge % "west"} <= service.metrics().keys())
    assert (service.metrics()[gauge % "east"], service.metrics()[gauge % "west"]) == (3, 0)


def test_a_cluster_that_is_down_is_read_from_its_last_mirror(saved, tmp_path, make_service):
    with KubeApi(tmp_path) as kube:
        kube.grant_printed_role()
        kube.create(*lost_objects())
        east = {"name": "east", "kubeconfig": str(kube.kubeconfig(tmp_path / "kubeconfig"))}
        service = make_service(clusters=[east, *saved[1:]])
        service.start_gateway()
        service.start_worker("-c", 1)
        before = service.client.run("drill", LOSE)
        service.start_watcher()
        fresh = 'fleetcrew_cluster_mirror_fresh{cluster="east"}'
        until(lambda: service.metrics().get(fresh))
    until(lambda: not service.metrics()[fresh])

    after = service.client.run("drill", LOSE)

    assert after["scenarios"] == before["scenarios"]
    assert after["observedAt"]
    assert "does not answer. Its mirror is used, which is" in after["warnings"][0]

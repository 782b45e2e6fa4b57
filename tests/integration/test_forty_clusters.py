"""Forty contexts: 37 of a real API server, and three that fail, each in its own way."""

import csv
import json
import socket

import pytest

from fleetcrew.stack.supervisor import free_port
from tests.support.objects import deployment, node, pod
from tests.support.processes import fleetcrew
from tests.support.service import Service
from tests.support.terminal import on_a_terminal
from tests.support.waiting import until
from tests.support.web import FaultyProxy

HEALTHY = [f"c{number:02}" for number in range(37)]
FAULTS = {"a-silent": "no answer from", "forbidden": "answered 403", "refused": "refused"}
PATIENCE = ("--request-timeout", "10s")

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def kubeconfig(kube):
    kube.grant_printed_role()
    kube.create(node("n1", cpu="8"), pod("web", on="n1", cpu="2"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        servers = dict.fromkeys([*HEALTHY, "forbidden"], kube.url) | {
            "a-silent": f"https://127.0.0.1:{silent.getsockname()[1]}",
            "refused": f"https://127.0.0.1:{free_port()}",
        }
        trust = {"certificate-authority": str(kube.ca_file)}
        users = {name: "stranger" if name == "forbidden" else "worker" for name in servers}
        config = {
            "clusters": [{"name": n, "cluster": {"server": s} | trust} for n, s in servers.items()],
            "users": [{"name": name, "user": {"token": t}} for name, t in kube.tokens.items()],
            "contexts": [{"name": n, "context": {"cluster": n, "user": users[n]}} for n in servers],
        }
        path = kube.folder / "forty.json"
        path.write_text(json.dumps(config))
        yield path


def test_the_first_command_gives_a_line_for_each_context_and_names_each_fault(kubeconfig):
    done = fleetcrew("status", "--all-clusters", *PATIENCE, KUBECONFIG=kubeconfig)

    heading, *lines = done.stdout.splitlines()
    rows = {line.split()[0]: line for line in lines}
    assert (done.returncode, len(lines), done.stdout.isascii()) == (1, 40, True)
    assert heading.split()[:5] == ["Cluster", "State", "Nodes", "CPU", "Free"]
    assert {tuple(rows[name].split()[1:5]) for name in HEALTHY} == {("Ready", "1/1", "25%", "6")}
    assert all(fault in rows[name] for name, fault in FAULTS.items())
    assert rows["refused"].split()[1:3] == ["NotReady", "-"]


def test_a_terminal_sees_the_others_finish_while_the_silent_one_is_awaited(kubeconfig, tmp_path):
    config, path = json.loads(kubeconfig.read_text()), tmp_path / "kubeconfig"
    [entry] = [each["cluster"] for each in config["clusters"] if each["name"] == "a-silent"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        entry["server"] = f"https://127.0.0.1:{silent.getsockname()[1]}"
        path.write_text(json.dumps(config))

        code, drawn = on_a_terminal(
            *("status", "--all-clusters", "--kubeconfig", path),
            watch=lambda drawn: "39/40" in drawn and silent.close(),
        )

    assert code == 1
    assert "39/40" in drawn
    assert "waiting for a-silent" in drawn
    assert "\x1b[31mNotReady" in drawn


def test_fit_ranks_the_clusters_that_answer_before_those_that_fail(kubeconfig):
    manifest = json.dumps(deployment(replicas=5, cpu="2")).encode()

    done = fleetcrew(
        *("fit", "-f", "-", "--all-clusters", "-o", "csv", *PATIENCE),
        stdin=manifest,
        KUBECONFIG=kubeconfig,
    )

    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["Cluster"] for row in rows] == [*HEALTHY, *FAULTS]
    assert {(row["Fit now"], row["Unplaced"]) for row in rows[:37]} == {("3", "2")}
    assert all(FAULTS[row["Cluster"]] in row["Message"] for row in rows[37:])


def test_through_the_api_a_silent_cluster_holds_up_no_other_and_no_call(kubeconfig, tmp_path):
    names = [*HEALTHY, *FAULTS]
    clusters = [{"name": name, "kubeconfig": str(kubeconfig), "context": name} for name in names]
    with Service(tmp_path, clusters=clusters, requestTimeoutSeconds=20) as service:
        service.start_gateway()
        service.start_worker("-Q", "estimate", "-c", 2)
        service.start_worker("-Q", "calls", "-c", 1)

        job = service.client.submit("estimate", {"clusterSelector": {}})

        def unfinished():
            listed = service.http("GET", "/v1/jobs").json()["jobs"]
            return len(listed) == 41 and {j["cluster"] for j in listed if not j["finishedAt"]}

        until(lambda: unfinished() == {None, "a-silent"})
        asked = {"uid": "1", "operation": "InterpretReplica", "object": deployment(replicas=3)}
        call = service.http("POST", f"/v1/hooks/karmada/{service.token}", json={"request": asked})
        assert call.json()["response"]["replicas"] == 3
        assert unfinished() == {None, "a-silent"}

        rows = {row["name"]: row for row in service.ended(job)["result"]["clusters"]}
    assert list(rows) == sorted(names)
    assert {rows[name]["result"]["maxReplicas"] for name in HEALTHY} == {109}
    assert all(fault in rows[name]["error"]["message"] for name, fault in FAULTS.items())


def test_a_cluster_that_goes_away_shows_its_fault_and_the_age_of_its_last_numbers(
    kube, kubeconfig, tmp_path, cleanup, make_service
):
    proxy = cleanup(FaultyProxy(kube))
    path = kube.kubeconfig(tmp_path / "flaky")
    path.write_text(path.read_text().replace(kube.url, proxy.url))
    service = make_service(clusters=[{"name": "flaky", "kubeconfig": str(path)}])
    service.start_gateway()
    service.start_worker()
    assert service.cli("status", "--all-clusters").returncode == 0

    proxy.fault = lambda asked: None
    done = service.cli("status", "--all-clusters")

    heading, row = (line.split() for line in done.stdout.splitlines())
    cells = dict(zip(heading, row, strict=False))
    assert (done.returncode, cells["State"], cells["CPU"]) == (1, "NotReady", "25%")
    assert (cells["Age"][-1], cells["Fault"]) == ("s", "ClusterNotReachable:")
